"""Measure the figures of docs/gallery.md on the faces in FACEDL_DATA.

    python bench/strangers.py half|households|few|growth|non-faces|scale [--method drla] [--seed 0]

Sets that the folder lacks are left out. `scale` needs no data.
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

import facedl
from facedl.datasets import make_faces
from facedl.evaluation.splits import draw_split
from facedl.methods import METHODS

DATA = Path(os.environ.get("FACEDL_DATA", Path(__file__).parents[2] / "shared" / "data"))
SETS = {  # path, size, training images a person, of which the first in file order
    "Yale B": ("YaleB_32x32.mat", None, 20, 5),
    "AR": ("AR", (50, 40), 8, 0),
    "PIE": ("PIE", None, 10, 5),
    "LFW": ("LFW86_32x32.npz", None, 8, 5),
    "ORL": ("orl", None, 5, 0),
}


class Trial:
    """One split of a set, with its people in a random order."""

    def __init__(self, data, n_train, first, seed, method):
        self.images, self.labels, self.seed, self.method = data.images, data.labels, seed, method
        self.train, self.test = draw_split(data.labels, n_train, first, seed)
        self.rng = np.random.default_rng([seed, 1])
        self.people = self.rng.permutation(np.unique(data.labels))

    def photos(self, people):
        index = self.train[np.isin(self.labels[self.train], people)]
        return self.images[index], self.labels[index]

    def fit(self, people):
        return METHODS[self.method].fit(*self.photos(people), seed=self.seed)

    def probes(self, people, limit):
        index = self.rng.permutation(self.test[np.isin(self.labels[self.test], people)])[:limit]
        return self.images[index], self.labels[index]

    def rates(self, n_people, limit):
        """Own probes accepted under the right name, and strangers' probes accepted."""
        model = self.fit(self.people[:n_people])
        images, truth = self.probes(self.people[:n_people], limit)
        own = model.identify(images)
        strangers = model.identify(self.probes(self.people[n_people:], limit)[0])
        return np.mean(own.accepted & (own.labels == truth)), strangers.accepted.mean()

    def half(self):
        return self.rates(len(self.people) // 2, 1000)

    def growth(self, n_first):
        """Accuracy after the people past `n_first` joined one at a time, and of a fresh fit."""
        model = self.fit(self.people[:n_first])
        for person in self.people[n_first:]:
            model = facedl.enroll(model, *self.photos(person))
        images, truth = self.probes(self.people, 1000)
        return [np.mean(each.predict(images) == truth) for each in (model, self.fit(self.people))]

    def non_faces(self, n_people):
        model = self.fit(self.people[:n_people])
        names = "coil20_columns.mat", "usps_struct.mat"
        stacks = [facedl.load_dataset(DATA / "layouts" / name).images for name in names]
        stacks += [self.rng.random((50, side, side)) for side in (2, 4, 8, 16, 32)]
        return [np.concatenate([model.identify(stack).accepted for stack in stacks]).mean()]


TABLES = {  # runs, and for each row: training images a person if not the set's own, and a measure
    "half": (10, {"Half": (None, Trial.half)}),
    "households": (40, {str(n): (None, lambda t, n=n: t.rates(n, 200)) for n in (1, 2, 3)}),
    "few": (
        10,
        {
            f"{n} × {photos}": (photos, lambda t, n=n: t.rates(n, 200))
            for photos in (1, 2, 3)
            for n in (1, 3, 19)
        },
    ),
    "growth": (
        3,
        {
            "All but ten": (None, lambda t: t.growth(-10)),
            "One person": (None, lambda t: t.growth(1)),
        },
    ),
    "non-faces": (2, {str(n): (None, lambda t, n=n: t.non_faces(n)) for n in (1, 3, 38)}),
}


def print_table(name, method, first_seed):
    runs, rows = TABLES[name]
    sets = {
        title: (facedl.load_dataset(DATA / path, size=size), n_train, first)
        for title, (path, size, n_train, first) in SETS.items()
        if (DATA / path).exists()
    }
    print("| Enrolled |", " | ".join(sets), "|\n" + "|---" * (len(sets) + 1) + "|")
    for row, (photos, measure) in rows.items():
        cells = []
        for data, *protocol in sets.values():
            split = protocol if photos is None else (photos, 0)
            seeds = range(first_seed, first_seed + runs)
            shares = np.mean([measure(Trial(data, *split, seed, method)) for seed in seeds], axis=0)
            cells.append(" / ".join(f"{100 * share:.1f}" for share in shares))
        print(f"| {row} |", " | ".join(cells), "|", flush=True)


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


def print_scale(n_people, n_photos):
    faces = make_faces(n_people + 1, n_photos + 1).images.reshape(-1, n_photos + 1, 32, 32)
    facedl.fit(faces[0], [0] * len(faces[0]))  # loads the compiled kernels
    labels = np.repeat(np.arange(n_people), n_photos)
    model, fit = timed(facedl.fit, np.vstack(faces[:-1, 1:]), labels)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # kB on Linux
    with tempfile.TemporaryDirectory() as folder:
        facedl.save(model, path := Path(folder) / "people.facedl")
        size, model = path.stat().st_size / 1e6, facedl.load(path)
    enrol = timed(facedl.enroll, model, faces[-1, 1:], n_people)[1]
    first, *later = (1e3 * timed(model.identify, faces[0, 0])[1] for _ in range(6))
    print(
        f"| {n_people:,} × {n_photos} | {fit:.2f} | {peak:.1f} | {size:.0f} | {enrol:.3f} | "
        f"{first:.0f}, {np.median(later):.0f} |",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", choices=[*TABLES, "scale"])
    parser.add_argument("--method", default="recommended", choices=METHODS)
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    options = parser.parse_args()
    if options.table == "scale":
        print("| People × photos | Fit, s | Peak, GB | File, MB | Enroll, s | Identify, ms |")
        print("|---" * 6 + "|")
        for shape in (100, 8), (1000, 5), (10_000, 5):
            print_scale(*shape)
    else:
        print_table(options.table, options.method, options.seed)
