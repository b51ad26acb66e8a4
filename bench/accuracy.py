"""Print the accuracy tables of the docs, from the faces in FACEDL_DATA.

    python bench/accuracy.py methods|few|damaged|relearning|readings|mirror [--cache FOLDER]

Sets that the folder lacks are left out.
"""

import argparse
import warnings
from unittest.mock import patch

import numpy as np
from dictlearn.classification import DDLClassifier, SRCClassifier
from sets import STANDARD, load_sets, print_header, print_row
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

import facedl
from facedl.methods import drla

FEW = {
    "ORL, 1": ("orl", (56, 46), 1, 0),
    "ORL, 2": ("orl", (56, 46), 2, 0),
    "ORL, 3": ("orl", (56, 46), 3, 0),
    "AR, 2": ("AR", (50, 40), 2, 0),
    "LFW, 2": ("LFW86_32x32.npz", None, 2, 0),
    "Turns, 4": ("layouts/coil20_columns.mat", None, 4, 4),
}
CONDITIONS = {
    "Clean": {},
    "10% noise": {"noise": 0.1},
    "20% occlusion": {"occlusion": 0.2},
}


def on_unit_rows(classifier):
    return make_pipeline(Normalizer(), classifier)


def peers(n_samples, shrinkage="auto"):
    """dictlearn's D-KSVD gets facedl's label weight, and the start that serves it better."""
    sparsity = min(60, n_samples // 3)
    learned = DDLClassifier(
        n_samples, alpha=1e-3, n_nonzero_coefs=sparsity, init_method="trained", init_iter=2,
        max_iter=2,
    )  # fmt: skip
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage)
    return {
        "scikit-learn's shrinkage LDA": on_unit_rows(lda),
        "dictlearn's SRC": on_unit_rows(SRCClassifier(n_nonzero_coefs=sparsity)),
        "dictlearn's D-KSVD": on_unit_rows(learned),
    }


def evaluate(protocol, rows, **conditions):
    data, n_train, first = protocol
    return facedl.evaluate(
        data, rows, n_train=n_train, first=first, cache=options.cache, **conditions
    )


def print_accuracies(sets, own):
    cells = {}
    for protocol in sets.values():
        data, n_train, _ = protocol
        shrinkage = "auto" if n_train > 2 else 0.5  # from two images, "auto" finds none and fails
        others = peers(n_train * len(np.unique(data.labels)), shrinkage)
        if n_train == 1:  # LDA needs a person's spread
            del others["scikit-learn's shrinkage LDA"]
        result = evaluate(protocol, own | others)
        measured = {row.name: f"{100 * row.mean:.2f} ± {100 * row.std:.2f}" for row in result}
        for name in own | peers(3):
            cells.setdefault(name, []).append(measured.get(name, ""))
    print_header("Accuracy, %", *sets)
    for name, row in cells.items():
        print_row(name, *row)


def print_gains(sets, pairs):
    """For each ``(row, baseline, conditions)``, the baseline's accuracy and the paired gain."""
    print_header("Baseline, gain ± 95% margin", *sets)
    for title, (row, baseline, conditions) in pairs.items():
        cells = []
        for protocol in sets.values():
            with_it, without = evaluate(protocol, [row, baseline], **conditions)
            mean, _, high = 100 * np.array(with_it.difference(without))
            cells.append(f"{100 * without.mean:.1f}, {mean:+z.2f} ± {high - mean:.2f}")
        print_row(title, *cells)


def methods():
    own = {method.title: key for key, method in facedl.METHODS.items()}
    print_accuracies(load_sets(STANDARD), own)


def few():
    print_accuracies(load_sets(FEW), {"Recommended": "recommended", "SRC": "src"})


def damaged():
    sets = load_sets(STANDARD)
    print_header("Recommended / CRC, %", *sets)
    for title, added in CONDITIONS.items():
        if added:
            results = (evaluate(each, ["recommended", "crc"], **added) for each in sets.values())
            print_row(title, *(" / ".join(f"{100 * row.mean:.1f}" for row in r) for r in results))


def relearning():
    pairs = {
        title: ("drla", "lcle", added | {"corrupt": "train"}) for title, added in CONDITIONS.items()
    }
    print_gains(load_sets(STANDARD), pairs)


def fit_with_sparse_z(images, labels, seed):
    """DRLA whose second stage starts from OMP codes of the samples, and their reconstruction."""
    sweeps, seen = drla._sweeps, []

    def stage(samples, D, X, *settings):
        if seen:
            X = facedl.omp(D.T, seen[0].T, 80).T.toarray()
            samples = X @ D
        seen.append(samples)
        return sweeps(samples, D, X, *settings)

    with patch.object(drla, "_sweeps", stage):
        return facedl.fit_drla(images, labels, seed=seed)


def readings():
    """On two validation splits; the mean over the sets."""
    rows = {"Dense Z": "drla", "Sparse Z": fit_with_sparse_z, "k = 1": ("drla", {"k": 1})}
    sets = load_sets(STANDARD).values()
    print_header("Accuracy, %", *rows)
    for title, added in CONDITIONS.items():
        results = [evaluate(s, rows, runs=2, seed=100, corrupt="train", **added) for s in sets]
        means = np.mean([[row.mean for row in result] for result in results], axis=0)
        print_row(title, *(f"{100 * mean:.1f}" for mean in means))


def mirror():
    plain = "msdl-lcc", {"alpha": 0.0}
    pairs = {
        "α = 0.001": (("msdl-lcc", {"alpha": 1e-3}), plain, {}),
        "α = 0.05": ("msdl-lcc", plain, {}),
    }
    print_gains(load_sets(STANDARD), pairs)


if __name__ == "__main__":
    tables = {
        table.__name__: table for table in (methods, few, damaged, relearning, readings, mirror)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", choices=tables)
    parser.add_argument("--cache", help="keep finished cells in this folder, and resume from it")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The number of unique classes")  # with one image a person
    tables[options.table]()
