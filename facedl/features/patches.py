"""The patch dictionary: small atoms, matched all over the image and pooled in cells."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from PIL import Image

from facedl._kernels.patches import pool_responses
from facedl._linalg import eigh, unit_rows
from facedl._threads import chunks, parallel_map
from facedl._validate import Array, Samples
from facedl.features.base import FrontEnd

_SIZE, _SIDE, _ATOMS, _GRIDS = 32, 5, 224, (1, 2, 4, 6)


def _working_images(samples: Samples, part: slice) -> Array:
    assert samples.image_shape is not None
    rows = samples.rows(part)
    rows = rows - rows.min(axis=1, keepdims=True)
    rows /= np.maximum(rows.max(axis=1, keepdims=True), 1e-300)
    images = rows.astype(np.float32).reshape(-1, *samples.image_shape)
    resized = [Image.fromarray(x).resize((_SIZE, _SIZE), Image.Resampling.BICUBIC) for x in images]
    return np.array(resized, np.float32).reshape(-1, _SIZE, _SIZE)


@dataclass(frozen=True, eq=False)
class PatchFeatures(FrontEnd):
    """The strongest response of each atom in each cell, as bytes."""

    RESIZES = True
    AXES: ClassVar = {
        "atoms": ("float32", "patch atoms", "patch pixels"),
        "whitener": ("float32", "patch pixels", "patch pixels"),
    }
    atoms: Array
    whitener: Array
    mirror: bool

    def n_outputs(self, n_inputs: int) -> int:
        return 2 * len(self.atoms) * sum(grid**2 for grid in _GRIDS)

    def transform(self, samples: Samples, part: slice = slice(None)) -> Array:
        images = _working_images(samples, part)
        out = np.empty((len(images), self.n_outputs(0)), np.uint8)
        atoms, whitener = self.atoms.T.copy(), self.whitener.copy()
        n = _SIZE - _SIDE + 1
        cells = ((np.arange(n) + 0.5) * 12 / n).astype(np.int64)

        def pool(image: Array) -> Array:
            fine = np.zeros((12, 12, 2, len(self.atoms)), np.float32)
            pool_responses(image.copy(), _SIDE, whitener, atoms, cells, cells, fine)
            grids = [fine.reshape(g, 12 // g, g, 12 // g, -1).max(axis=(1, 3)) for g in _GRIDS]
            return np.maximum(np.concatenate(grids, axis=None) - 0.25, 0)

        def encode(block: slice) -> None:
            for i in range(block.start, block.stop):
                twin = images[i, :, ::-1] if self.mirror else images[i]
                out[i] = np.rint(170 * (pool(images[i]) + pool(twin)))

        parallel_map(encode, chunks(len(images), 16))
        return out


def learn_patches(samples: Samples, *, seed: int, mirror: bool = True) -> PatchFeatures:
    """Learn the whitening and the atoms from patches of the training images."""
    rng = np.random.default_rng(seed)
    images = _working_images(samples, slice(None, None, -(-len(samples) // 500)))
    windows = np.lib.stride_tricks.sliding_window_view(images, (_SIDE, _SIDE), axis=(1, 2))
    patches = windows[tuple(rng.integers(n, size=20_000) for n in windows.shape[:3])]
    patches = patches.reshape(len(patches), -1).astype(np.float64)
    patches = unit_rows(patches - patches.mean(axis=1, keepdims=True)) * _SIDE
    values, vectors = eigh(patches.T @ patches / len(patches))
    whitener = (vectors / np.sqrt(values + 0.1)) @ vectors.T
    whitener -= whitener.mean(axis=0)
    white = unit_rows(patches @ whitener).astype(np.float32)
    atoms = white[:_ATOMS].copy()  # exemplars, until K-SVD refines them
    return PatchFeatures(atoms, whitener.astype(np.float32), mirror)
