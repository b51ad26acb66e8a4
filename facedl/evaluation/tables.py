"""Tables as text, Markdown, LaTeX and CSV. In each, whatever a cell says stays plain text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line's end, either would be read as an argument
    "*": "{*}",
    "±": r"$\pm$",
}


def printable(value: Any) -> str:
    """`value` on one line, with control characters spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


@dataclass(frozen=True)
class Table:
    """Formatted cells: names in the first column, figures in the others."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]

    def text(self) -> str:
        head, *body = ("  ".join(line).rstrip() for line in self._aligned(printable))
        lines = [printable(self.caption), "", head, "-" * cell_len(head), *body]
        return "\n".join([*lines, "", *map(printable, self.notes)] if self.notes else lines)

    def markdown(self) -> str:
        head, *body = self._aligned(_markdown)
        rule = ["-" * cell_len(head[0]), *("-" * (cell_len(cell) - 1) + ":" for cell in head[1:])]
        grid = "\n".join(f"| {' | '.join(line)} |" for line in (head, rule, *body))
        return "\n\n".join([_markdown(self.caption), grid, *map(_markdown, self.notes)]) + "\n"

    def latex(self) -> str:
        """A table that needs no package."""
        head, *body = (" & ".join(line) + r" \\" for line in self._aligned(_latex))
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex(' '.join([self.caption, *self.notes]))}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
            *(r"\hline", head, r"\hline", *body, r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def _aligned(self, escape: Any) -> list[list[str]]:
        lines = [[escape(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            for column, cell in enumerate(line):
                padding = " " * (widths[column] - cell_len(cell))
                line[column] = padding + cell if column else cell + padding
        return lines


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~#]", r"\\\g<0>", printable(text))


def _latex(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in printable(text))
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", escaped)


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    """Numbers and text as CSV. Text that a spreadsheet would run gets an apostrophe in front."""

    def field(value: Any) -> Any:
        if isinstance(value, float):
            return "" if math.isnan(value) else f"{value:.6g}"
        if isinstance(value, str):
            return re.sub(r"^(?=\s*[=+\-@])", "'", printable(value))
        return value

    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(field, row) for row in rows)
    return buffer.getvalue()
