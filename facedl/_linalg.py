"""Dense algebra: tiles of single-threaded BLAS and LAPACK, spread by `parallel_map`.

Call it inside `threads`. Routines that numpy lacks are reached through ctypes, because scipy's own
wrappers hold the GIL. LAPACK sees a C-ordered matrix as its transpose, so every "lower" here is
"U" there.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

from facedl._threads import chunks, parallel_map
from facedl._validate import Array
from facedl.errors import ConvergenceError

_TILE = 384  # rows; smaller tiles spend too much of their time packing the other operand
_SERIAL_FLOPS = 2e7  # less than this is done before a thread has started


@cache
def routine_address(name: str) -> int:
    """The address of a BLAS or LAPACK routine in scipy's library."""
    capsule = ctypes.py_object((cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[name])
    api = ctypes.pythonapi
    signature = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))(
        capsule
    )
    if b", int *" not in signature:
        raise ImportError(f"facedl needs a scipy whose {name} takes 32-bit integers")
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(pointer(("PyCapsule_GetPointer", api))(capsule, signature))


def _call(name: str, dtype: np.dtype[Any], *arguments: bytes | int | float | Array) -> None:
    """Call a routine with every argument by reference. A matrix brings its leading dimension."""
    real = ctypes.c_float if dtype == np.float32 else ctypes.c_double
    pointers: list[Any] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            pointers.append(ctypes.c_void_p(argument.ctypes.data))
            if argument.ndim == 2:
                leading = max(argument.strides[0] // argument.itemsize, argument.shape[1], 1)
                pointers.append(ctypes.byref(ctypes.c_int(leading)))
        elif isinstance(argument, bytes):
            pointers.append(argument)
        else:
            scalar = ctypes.c_int(argument) if isinstance(argument, int) else real(argument)
            pointers.append(ctypes.byref(scalar))
    address = routine_address(("s" if dtype == np.float32 else "d") + name)
    ctypes.CFUNCTYPE(None)(address)(*pointers)


def _tiles(n: int, flops: float) -> list[slice]:
    return chunks(n, n if flops < _SERIAL_FLOPS else min(_TILE, (n + 1) // 2))


def matmul(a: Array, b: Array) -> Array:
    """``a @ b`` for two matrices, C-ordered."""
    out = np.empty((len(a), b.shape[1]), np.result_type(a, b))
    parallel_map(
        lambda part: np.matmul(a[part], b, out=out[part]), _tiles(len(a), 2 * len(a) * b.size)
    )
    return out


def gram(a: Array) -> Array:
    """``a @ a.T``, at half the cost of a general product."""
    out = np.empty((len(a), len(a)), a.dtype)
    parts = _tiles(len(a), len(a) * a.size)

    def fill(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        np.matmul(a[rows], a[columns].T, out=out[rows, columns])  # syrk on the diagonal
        if rows != columns:
            out[columns, rows] = out[rows, columns].T

    below = [(rows, columns) for i, rows in enumerate(parts) for columns in parts[:i]]
    parallel_map(fill, below + [(part, part) for part in parts])
    return out


def cholesky(matrix: Array, ridge: float = 0.0) -> Array:
    """The lower factor of a semidefinite ``matrix + ridge I``; above its diagonal is rubbish.

    Where rounding leaves the sum indefinite, the ridge grows tenfold until it is not.
    """
    n = len(matrix)
    floor = np.finfo(matrix.dtype).eps * float(matrix.diagonal().max() or 1)
    status = np.zeros(1, np.intc)
    for _ in range(12):
        factor = np.array(matrix, order="C")
        factor.flat[:: n + 1] += ridge
        _call("potrf", factor.dtype, b"U", n, factor, status)
        if not status[0] and np.isfinite(factor.diagonal()).all():
            return factor
        ridge = 10 * max(ridge, floor)
    raise ConvergenceError("a linear system overflowed: scale the data or the weights down")


def solve(matrix: Array, rows: Array, ridge: float = 0.0) -> Array:
    """``rows @ inv(matrix + ridge I)`` for a semidefinite matrix."""
    factor = cholesky(matrix, ridge)
    out = np.array(rows, factor.dtype, order="C")

    def substitute(part: slice) -> None:
        block = out[part]
        for transpose in (b"T", b"N"):
            _call(
                "trsm",
                out.dtype,
                b"L",
                b"U",
                transpose,
                b"N",
                *block.shape[::-1],
                1.0,
                factor,
                block,
            )

    parallel_map(substitute, _tiles(len(out), 2 * len(out) * factor.size))
    return out


def inverse(matrix: Array, ridge: float = 0.0) -> Array:
    """``inv(matrix + ridge I)`` for a semidefinite matrix."""
    factor = cholesky(matrix, ridge)
    _call("potri", factor.dtype, b"U", len(factor), factor, np.zeros(1, np.intc))
    return np.tril(factor) + np.tril(factor, -1).T


def eigh(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues of a symmetric matrix, ascending, and its eigenvectors as columns."""
    values, vectors = np.linalg.eigh(matrix)
    return values, vectors


def squared_norms(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows)


def unit_rows(rows: Array) -> Array:
    """`rows` scaled to unit length, C-ordered. A zero row stays zero."""
    norms = np.sqrt(squared_norms(rows))
    return np.divide(rows, np.where(norms > 0, norms, 1)[:, None], order="C")
