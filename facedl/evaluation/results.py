"""The result of a comparison, and the reports made from it."""

import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from facedl.errors import InputError, MissingExtraError
from facedl.evaluation import charts
from facedl.evaluation.entry import Difference, Entry
from facedl.evaluation.tables import Table, csv_text
from facedl.methods import METHODS, find_method

Key = str | tuple[str, int]

_MARK = "a facedl report"  # tells its charts from a user's own pictures of the same name


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The rows of a comparison. Print it for the table; ``result["drla"]`` is one row."""

    entries: list[Entry]
    caption: str
    notes: list[str]
    settings: dict[str, Any]  # the data, seeds, options and versions, as JSON values

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return self.table().text()

    def __getitem__(self, key: Key) -> Entry:
        """The row with a name, or in a sweep with a ``(name, n_atoms)``."""
        name, n_atoms = key if isinstance(key, tuple) else (key, None)
        if name not in {entry.name for entry in self}:
            try:
                name = METHODS[find_method(name)].title
            except InputError:
                name = ""
        found = [entry for entry in self if entry.name == name and n_atoms in (None, entry.n_atoms)]
        if len(found) != 1:
            keys = [e.name if e.n_atoms is None else (e.name, e.n_atoms) for e in self]
            raise InputError(f"{key!r} is not one row: choose from {', '.join(map(repr, keys))}")
        return found[0]

    def difference(self, first: Key, second: Key) -> Difference:
        """The accuracy of `first` less that of `second`, paired by run, with its 95% interval."""
        return self[first].difference(self[second])

    def records(self) -> list[dict[str, Any]]:
        """One dict of figures a row, as the CSV file has them. Rates are fractions."""
        records = []
        for entry in self:
            baseline = self._baseline(entry)
            gap = entry.difference(baseline) if baseline else Difference(*[math.nan] * 3)
            record = {
                "method": entry.name,
                "n_atoms": entry.n_atoms,
                "accuracy": entry.mean,
                "std": entry.std,
                "published": entry.published,
                "difference": gap.mean,
                "difference_low": gap.low,
                "difference_high": gap.high,
                "published_difference": entry.published_difference,
                "named": entry.named,
                "false_accepts": entry.false_accepts,
                "best_named": float(entry.open_set(self.settings["false_accept_rate"])),
                "fit_seconds": entry.fit_seconds,
                "predict_seconds": entry.predict_seconds,
            }
            records.append(record)
        return records

    def table(self) -> Table:
        """The table for reading, in per cent and without its empty columns."""
        versus = f"vs {self.entries[0].name}" + " (95% CI)" * (self.settings["runs"] > 1)
        rate = self.settings["false_accept_rate"]
        lines = [_format(record, versus, rate) for record in self.records()]
        header = [title for title in lines[0] if any(line[title] for line in lines)]
        rows = [[line[title] for title in header] for line in lines]
        return Table(self.caption, header, rows, self.notes)

    def save(self, folder: str | os.PathLike[str]) -> list[str]:
        """Write the tables, the record and the figures. Returns remarks on what was left out."""
        folder = Path(folder)
        self.save_tables(folder / "table")
        people = self.entries[0].classes.tolist()
        rows = zip(people, *(entry.by_person() for entry in self), strict=True)
        _write(folder / "people.csv", csv_text([["label", *(e.title for e in self)], *rows]))
        figures: dict[str, Any] = {}
        if len({entry.n_atoms for entry in self} - {None}) > 1:
            figures["atoms"] = charts.accuracy_by_atoms
        if any(len(entry.cumulative_match()) for entry in self):
            figures["cumulative-match"] = charts.cumulative_match
        if any(np.isfinite(entry.open_set(1)) for entry in self):
            figures["open-set"] = charts.open_set
        for name in {"atoms", "cumulative-match", "open-set"} - figures.keys():
            if (path := folder / f"{name}.png").is_file() and _MARK.encode() in path.read_bytes():
                path.unlink()  # it shows an earlier table
        return self.save_figures(folder, figures)

    def save_figures(self, folder: Path, figures: dict[str, Any]) -> list[str]:
        """Draw each chart to a PNG file of its name, or remark that matplotlib is missing."""
        try:
            for name, draw in figures.items():
                figure = draw(self, title=self.settings.get("database"))
                figure.savefig(folder / f"{name}.png", metadata={"Source": _MARK})
        except MissingExtraError as error:
            return [f"No figures were drawn: {error}."]
        return []

    def save_tables(self, stem: Path) -> None:
        """Write `stem` with the endings .csv, .md, .tex and .json."""
        table, records = self.table(), self.records()
        texts = {
            "csv": csv_text([list(records[0]), *(list(record.values()) for record in records)]),
            "md": table.markdown(),
            "tex": table.latex(),
            "json": self.to_json(),
        }
        for ending, text in texts.items():
            _write(stem.with_name(f"{stem.name}.{ending}"), text)

    def to_json(self) -> str:
        """The record: data, seeds, settings and versions, and each row's options and figures."""
        rows = [
            {name: value for name, value in record.items() if value == value}  # JSON has no NaN
            | {
                "options": {name: _plain(value) for name, value in entry.options.items()},
                "accuracies": entry.accuracies.tolist(),
                "cumulative_match": entry.cumulative_match()[:20].round(6).tolist(),
            }
            for entry, record in zip(self, self.records(), strict=True)
        ]
        record = {"caption": self.caption, "notes": self.notes, **self.settings, "rows": rows}
        return json.dumps(record, indent=1, default=_plain) + "\n"

    def _baseline(self, entry: Entry) -> Entry | None:
        """The first method at the atom count of `entry`, or else at its largest."""
        first = [other for other in self if other.name == self.entries[0].name]
        if entry in first:
            return None
        return max(first, key=lambda other: (other.n_atoms == entry.n_atoms, other.n_atoms or 0))


def _format(record: dict[str, Any], versus: str, rate: float) -> dict[str, str]:
    def percent(name: str, template: str = "{:.2f}") -> str:
        return "" if math.isnan(record[name]) else template.format(100 * record[name])

    interval = percent("difference_low", " ({:+z.2f}, ") + percent("difference_high", "{:+z.2f})")
    return {
        "Method": record["method"],
        "Atoms": str(record["n_atoms"] or ""),
        "Accuracy %": percent("accuracy") + percent("std", " ± {:.2f}"),
        "Published": percent("published", "{:.4g}"),
        versus: percent("difference", "{:+z.2f}") + interval,
        "Published gap": percent("published_difference", "{:+.4g}"),
        "Named %": percent("named"),
        "False accepts %": percent("false_accepts"),
        f"Best named at {100 * rate:g}%": percent("best_named"),
        "Fit s": f"{record['fit_seconds']:.3f}",
        "Probe ms": f"{1000 * record['predict_seconds']:.3f}",
    }


def _plain(value: Any) -> Any:
    """`value` as JSON can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    is_number = isinstance(value, int | float) and math.isfinite(value)
    return value if is_number or value is None or isinstance(value, str) else repr(value)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
