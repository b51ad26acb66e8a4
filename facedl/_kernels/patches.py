"""Patch encoding: extraction, whitening, correlation and pooling, a row of patches at a time."""

import numpy as np

from facedl._kernels._jit import kernel
from facedl._validate import Array


@kernel
def pool_responses(
    image: Array, side: int, whitener: Array, atoms: Array, rows: Array, columns: Array, out: Array
) -> None:
    """Raise ``out[rows[y], columns[x]]`` to the responses of the patch at each (y, x)."""
    n_atoms = atoms.shape[1]
    patches = np.empty((len(columns), side * side), np.float32)
    for y in range(len(rows)):
        for x in range(len(columns)):
            for i in range(side):
                for j in range(side):
                    patches[x, i * side + j] = image[y + i, x + j]
        white = np.dot(patches, whitener)
        responses = np.dot(white, atoms)
        for x in range(len(columns)):
            energy = np.float32(1e-4)
            for j in range(side * side):
                energy += white[x, j] ** 2
            scale = np.float32(1) / np.sqrt(energy)
            cell = out[rows[y], columns[x]]
            for k in range(n_atoms):
                value = scale * responses[x, k]
                cell[0, k] = max(cell[0, k], value)
                cell[1, k] = max(cell[1, k], -value)
