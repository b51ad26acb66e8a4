"""Measure the figures of docs/gallery.md on the faces in FACEDL_DATA.

    python bench/strangers.py half|households|few|growth|non-faces [--method drla] [--seed 0]

Sets that the folder lacks are left out.
"""

import argparse

import numpy as np
from sets import DATA, STANDARD, load_sets, print_header, print_row

import facedl
from facedl.evaluation.splits import draw_split
from facedl.methods import METHODS

SETS = STANDARD | {"ORL": ("orl", None, 5, 0)}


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
    sets = load_sets(SETS)
    print_header("Enrolled", *sets)
    for row, (photos, measure) in rows.items():
        cells = []
        for data, *protocol in sets.values():
            split = protocol if photos is None else (photos, 0)
            seeds = range(first_seed, first_seed + runs)
            shares = np.mean([measure(Trial(data, *split, seed, method)) for seed in seeds], axis=0)
            cells.append(" / ".join(f"{100 * share:.1f}" for share in shares))
        print_row(row, *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--method", default="recommended", choices=METHODS)
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    options = parser.parse_args()
    print_table(options.table, options.method, options.seed)
