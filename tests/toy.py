"""A tiny method and tiny data, for the tests of evaluation."""

import numpy as np

from facedl.io.dataset import Dataset


def rows(Y):
    return (Y.T if Y.ndim == 2 else Y.reshape(len(Y), -1)).astype(float)


class NearestMean:
    def __init__(self, Y, labels, n_features=None):
        self.classes = np.unique(labels)
        self.means = np.array([rows(Y)[labels == c, :n_features].mean(0) for c in self.classes])

    def scores(self, H):
        probes = rows(H)[:, : self.means.shape[1]]
        return -((probes - self.means[:, None]) ** 2).sum(axis=2)

    def predict(self, H):
        return self.classes[self.scores(H).argmax(axis=0)]


def nearest_mean(Y, labels, n_atoms=None):
    """With `n_atoms`, it looks at that many features only."""
    return NearestMean(Y, labels, n_atoms)


def blobs(labels="abcdef", n_images=10, size=(6, 5), seed=0):
    """Noisy copies of one random image a label, interleaved. Nearest mean gets about 80%."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(128, 14, (len(labels), *size))
    images = rng.normal(centres, 30, (n_images, *centres.shape)).clip(1, 255).astype(np.uint8)
    return Dataset.from_arrays(images.reshape(-1, *size), list(labels) * n_images)
