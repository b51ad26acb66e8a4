"""The commands that name people: ``train``, ``identify``, ``enroll``, ``remove`` and ``info``."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import facedl
from facedl.cli.common import (
    FAILED,
    Json,
    MethodOptions,
    Scheduler,
    Seed,
    Threads,
    cluster,
    note,
    parse_options,
    print_json,
    print_table,
    reads_data,
    report_error,
    say,
    show_progress,
)
from facedl.errors import FacedlError, InputError
from facedl.methods import METHODS, find_method

if TYPE_CHECKING:
    from facedl.model.model import Model
    from facedl.photos.intake import Report

_BOX = "{2}x{3} at {0},{1}"

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from facedl train.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="A person, as facedl info lists them.")]
Photos = Annotated[
    list[Path], typer.Argument(metavar="PHOTO...", help="Image files, or folders of them.")
]
Kind = Annotated[
    str | None,
    typer.Option(metavar="photos|crops", help="What the images are. Default: found by looking."),
]


@reads_data
def train(
    data: Annotated[
        Path, typer.Argument(help="One folder a person, or any data set that facedl reads.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="File to write.")],
    method: Annotated[str, typer.Option(help=f"One of {', '.join(METHODS)}.")] = "recommended",
    option: MethodOptions = None,
    kind: Kind = None,
    as_json: Json = False,
    seed: Seed = 0,
    n_threads: Threads = None,
    *,
    reader: dict[str, Any],
) -> None:
    """Learn people from their photos or face crops."""
    from facedl.storage.model_file import check_destination

    method = find_method(method)
    options = parse_options(option, [method])
    damage_is_expected = reader.pop("skip_damaged", False)
    check_destination(output)
    report = facedl.train(
        data,
        method,
        options=options,
        kind=kind,
        seed=seed,
        n_threads=n_threads,
        progress=show_progress(),
        **reader,
    )
    _warn_of_loss(output, report)
    facedl.save(report.model, output)
    summary = _summary(report.model, output)
    _show_remarks(report)
    if as_json:
        print_json(summary | _details(report))
    else:
        say(f"Saw {summary['input']}: {_counts(summary)}. Saved {output}")
        if report.crowded:
            say(f"Photos with several faces: {len(report.crowded)}; --json lists the ones taken.")
        if summary["loo_accuracy"] is not None:
            say(f"Leave-one-out accuracy: {summary['loo_accuracy']:.1%}")
        _show_suspects(report)
    if report.unreadable and not damage_is_expected:
        raise typer.Exit(FAILED)


def identify(
    model: ModelFile,
    photos: Photos,
    false_accept_rate: Annotated[
        float, typer.Option(metavar="RATE", help="The share of strangers that may get a name.")
    ] = 0.01,
    annotate: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Save copies with the names drawn in.")
    ] = None,
    kind: Kind = None,
    as_json: Json = False,
    n_threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Name every face in the photos; a stranger is "unknown"."""
    from facedl.photos.readers import as_files

    loaded = facedl.load(model)
    files, skipped = as_files(photos)
    _show_skipped(skipped)
    with cluster(scheduler) as executor:
        results = facedl.identify_files(
            loaded,
            files,
            false_accept_rate=false_accept_rate,
            kind=kind,
            executor=executor,
            n_threads=n_threads,
            progress=show_progress(),
        )
    faces = [(result.file, face) for result in results for face in result.faces]
    if as_json:
        print_json([{"file": file} | asdict(face) for file, face in faces])
    elif faces:
        rows = (
            (
                file,
                face.best if face.accepted else "unknown",
                f"{face.score:.3f}",
                "" if face.accepted or face.best is None else face.best,
                _BOX.format(*face.box),
            )
            for file, face in faces
        )
        print_table(("file", "name", "score", "nearest", "box"), rows, right=["score"])
    for result in results:
        if result.error:
            report_error(result.error)
        elif not result.faces:
            note(f"no face found in {result.file}")
        elif annotate:
            note(f"wrote {facedl.annotate(result, annotate)}")
    if any(result.error for result in results):
        raise typer.Exit(FAILED)


def enroll(
    model: ModelFile,
    name: Name,
    photos: Photos,
    kind: Kind = None,
    as_json: Json = False,
    n_threads: Threads = None,
) -> None:
    """Add a new person, or more photos of a known one."""
    from facedl.gallery.names import find_label

    if Path(name).suffix and os.path.isfile(name):  # noqa: PTH113  (false for any odd name)
        raise InputError(f"{name} is a file: give the person's name before the photos")
    reports, is_new = [], False

    def add(old: "Model") -> "Model":
        nonlocal is_new
        label = find_label(old, name, new=True)
        is_new = label not in old.classes.tolist()
        _warn_of_refit(old)
        reports.append(
            facedl.enroll_files(
                old, label, photos, kind=kind, n_threads=n_threads, progress=show_progress()
            )
        )
        return reports[0].model

    summary = _summary(facedl.update(model, add), model)
    (report,) = reports
    _show_remarks(report)
    if as_json:
        print_json(summary | {"added": len(report.used)} | _details(report))
    else:
        added = _count(len(report.used), "image", "images")
        for file, box in report.crowded:
            say(f"{file} has several faces: took the one of {_BOX.format(*box)}")
        who = f"{name.strip()}, {'a new person' if is_new else 'who was known'}"
        say(f"Enrolled {added} of {who}. {model} now has {_counts(summary)}.")
        _show_suspects(report)
    if report.unreadable:
        raise typer.Exit(FAILED)


def remove(model: ModelFile, name: Name, as_json: Json = False) -> None:
    """Delete a person's name and images from the model."""
    from facedl.gallery.names import find_label

    def drop(old: "Model") -> "Model":
        label = find_label(old, name)
        _warn_of_refit(old)
        return facedl.remove(old, label, progress=show_progress())

    summary = _summary(facedl.update(model, drop), model)
    if as_json:
        print_json(summary)
    else:
        say(f"Removed {name}. {model} now has {_counts(summary)}.")


def info(model: ModelFile, as_json: Json = False) -> None:
    """Show how a model was made and who is in it."""
    summary = _summary(facedl.load(model), model)
    if as_json:
        print_json(summary)
        return
    shape = "x".join(map(str, summary["image_shape"] or [summary["n_features"]]))
    say(f"{model}: {_counts(summary)}, {summary['bytes'] / 1e6:.1f} MB")
    say(f"Method: {METHODS[summary['method']].title}")
    options = {key: "auto" if value is None else value for key, value in summary["options"].items()}
    say("Options: " + ", ".join(f"{key}={value}" for key, value in options.items()))
    say(f"Input: {summary['input']} (samples of {shape})")
    if summary["loo_accuracy"] is not None:
        say(f"Leave-one-out accuracy: {summary['loo_accuracy']:.1%}")
    say()
    rows = [(person["name"], person["images"]) for person in summary["people"]]
    print_table(("name", "images"), rows, right=["images"])


def _summary(model: "Model", path: Path) -> dict[str, Any]:
    from facedl.gallery.names import image_counts
    from facedl.photos.readers import input_kind

    return {
        "file": path,
        "bytes": path.stat().st_size,
        "method": model.method,
        "options": model.options,
        "input": input_kind(model),
        "image_shape": model.image_shape,
        "n_features": model.n_features,
        "loo_accuracy": model.loo_accuracy,
        "people": [{"name": name, "images": n} for name, n in image_counts(model).items()],
    }


def _details(report: "Report") -> dict[str, Any]:
    return {
        "skipped": [{"file": file, "reason": reason} for file, reason in report.skipped],
        "unreadable": [{"file": file, "error": error} for file, error in report.unreadable],
        "crowded": [{"file": file, "box": box} for file, box in report.crowded],
        "suspects": [suspect._asdict() for suspect in report.suspects],
        "warnings": report.warnings,
    }


def _count(n: int, one: str, several: str) -> str:
    return f"{n} {one if n == 1 else several}"


def _counts(summary: dict[str, Any]) -> str:
    n_images = sum(person["images"] for person in summary["people"])
    people = _count(len(summary["people"]), "person", "people")
    return f"{people}, {_count(n_images, 'image', 'images')}"


def _show_skipped(skipped: Iterable[tuple[Any, str]]) -> None:
    for file, reason in skipped:
        note(f"skipped {file}: {reason}")


def _show_remarks(report: "Report") -> None:
    _show_skipped(report.skipped)
    for _, error in report.unreadable:
        report_error(f"{error}; it was left out")
    for warning in report.warnings:
        note(f"warning: {warning}")


def _show_suspects(report: "Report") -> None:
    if report.suspects:
        say("These look mislabelled, or are hard to recognise:")
        print_table(("file", "filed under", "looks like"), report.suspects)


def _warn_of_loss(output: Path, report: "Report") -> None:
    with suppress(FacedlError):  # no earlier model
        earlier, now = facedl.load(output).classes.tolist(), set(report.model.classes.tolist())
        if lost := [str(label) for label in earlier if label not in now]:
            report.warnings.append(f"the model that this replaces also knew {', '.join(lost)}")


def _warn_of_refit(model: "Model") -> None:
    if model.refits:
        note(f"{METHODS[model.method].title} cannot be updated, so this is a full refit.")
