"""The real faces in FACEDL_DATA, and how each set is split."""

import os
from pathlib import Path

import facedl

DATA = Path(os.environ.get("FACEDL_DATA", Path(__file__).parents[2] / "shared" / "data"))
STANDARD = {  # path, size, training images a person, of which the first in file order
    "Yale B": ("YaleB_32x32.mat", None, 20, 5),
    "AR": ("AR", (50, 40), 8, 0),
    "PIE": ("PIE", None, 10, 5),
    "LFW": ("LFW86_32x32.npz", None, 8, 5),
}


def load_sets(sets):
    """``(data, n_train, first)`` by title, for each of `sets` that the folder has."""
    return {
        title: (facedl.load_dataset(DATA / path, size=size), n_train, first)
        for title, (path, size, n_train, first) in sets.items()
        if (DATA / path).exists()
    }


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(first, *others):
    print_row(first, *others)
    print("|---|" + "--:|" * len(others))
