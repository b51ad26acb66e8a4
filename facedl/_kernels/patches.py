"""Loops of the patch dictionary: sliding correlation, fused pooling, and warping.

The correlations keep four windows by `LANES` filters in registers. LLVM will not find that form in
scalar loops, so they are written on a vector type, which it maps to whatever SIMD the CPU has.
An image is flat here: a window is its first index plus a list of `offsets`.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from facedl._kernels._jit import Function, helper, kernel
from facedl._validate import Array

LANES = 32

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    """`LANES` float32 values in registers."""


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _VECTOR)


_lanes = _Lanes("facedl.lanes")


def _compiled_as(emit: Callable[..., Any]) -> Callable[[Function], Function]:
    """Give kernels the instructions of `emit` for a function, whose body says what they do."""

    def register(function: Function) -> Function:
        type_callable(function)(lambda context: wraps(function)(lambda *operands: _lanes))
        lower_builtin(function, types.VarArg(types.Any))(emit)
        return function

    return register


def _address(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, operands[0])
    if context.enable_boundscheck:
        for index in (operands[1], builder.add(operands[1], operands[1].type(LANES - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [operands[1]]), _VECTOR.as_pointer())


def _emit_load(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    return builder.load(_address(context, builder, signature, operands), align=4)


def _emit_store(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    builder.store(operands[2], _address(context, builder, signature, operands), align=4)
    return operands[2]


def _emit_spread(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    value = context.cast(builder, operands[0], signature.args[0], types.float32)
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _emit_fma(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    a, b, c = operands
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])


def _emit_positive(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    zero = _VECTOR(None)
    return builder.select(builder.fcmp_ordered(">", operands[0], zero), operands[0], zero)


@_compiled_as(_emit_load)
def _load(array: Array, index: int) -> Array:
    return array.reshape(-1)[index : index + LANES]


@_compiled_as(_emit_store)
def _store(array: Array, index: int, lanes: Array) -> Array:
    array.reshape(-1)[index : index + LANES] = lanes
    return lanes


@_compiled_as(_emit_spread)
def _spread(value: Any) -> Array:
    return np.full(LANES, value, np.float32)


@_compiled_as(_emit_fma)
def _fma(a: Array, b: Array, c: Array) -> Array:
    return a * b + c


@_compiled_as(_emit_positive)
def _positive(lanes: Array) -> Array:
    return np.maximum(lanes, 0)


@helper
def _tile(
    images: Array, n: int, starts: Array, tile: int, offsets: Array, filters: Array, block: int
) -> tuple[Array, Array, Array, Array]:
    """The products of a tile's four windows of image `n` with one block of filters."""
    s0, s1, s2, s3 = starts[tile, 0], starts[tile, 1], starts[tile, 2], starts[tile, 3]
    r0 = r1 = r2 = r3 = _spread(0)
    for j in range(len(offsets)):
        row = _load(filters, (block * len(offsets) + j) * LANES)
        r0 = _fma(_spread(images[n, s0 + offsets[j]]), row, r0)
        r1 = _fma(_spread(images[n, s1 + offsets[j]]), row, r1)
        r2 = _fma(_spread(images[n, s2 + offsets[j]]), row, r2)
        r3 = _fma(_spread(images[n, s3 + offsets[j]]), row, r3)
    return r0, r1, r2, r3


@kernel
def correlate(images: Array, starts: Array, offsets: Array, filters: Array, out: Array) -> None:
    """The product of every window with every filter.

    Args:
        images: (n, pixels).
        starts: (tiles, 4), unsigned, which spares a test for negative indices.
        offsets: (window,), unsigned.
        filters: (blocks, window, LANES).
        out: (n, 4 tiles, blocks LANES).
    """
    width = out.shape[2]
    for n in range(len(images)):
        for block in range(len(filters)):
            for tile in range(len(starts)):
                r0, r1, r2, r3 = _tile(images, n, starts, tile, offsets, filters, block)
                first = (n * out.shape[1] + 4 * tile) * width + block * LANES
                _store(out, first, r0)
                _store(out, first + width, r1)
                _store(out, first + 2 * width, r2)
                _store(out, first + 3 * width, r3)


@helper
def _add_energy(total: Array, response: Array, scale: float, threshold: float) -> Array:
    excess = _positive(_fma(response, _spread(scale), _spread(-threshold)))
    return _fma(excess, excess, total)


@kernel
def pool(
    images: Array,
    starts: Array,
    offsets: Array,
    whitener: Array,
    filters: Array,
    floor: float,
    threshold: float,
    cells: Array,
    weights: Array,
    out: Array,
) -> None:
    """Add to `out` each filter's energy in each cell, holding no response beyond its tile.

    A patch p responds to a filter f with ``r = f·p / sqrt(|Wp|² + floor)``, and has the energies
    ``max(r − threshold, 0)²`` and ``max(−r − threshold, 0)²``.

    Args:
        images, starts, offsets, filters: as in `correlate`.
        whitener: W, as one block of filters.
        cells, weights: (tiles, 4), the cells that a tile belongs to, and how much.
        out: (n, cells, 2 signs, blocks LANES).
    """
    width = out.shape[3]
    white = np.empty((4, LANES), np.float32)
    scales = np.empty((len(starts), 4), np.float32)
    for n in range(len(images)):
        for tile in range(len(starts)):
            r0, r1, r2, r3 = _tile(images, n, starts, tile, offsets, whitener, 0)
            _store(white, 0, r0)
            _store(white, LANES, r1)
            _store(white, 2 * LANES, r2)
            _store(white, 3 * LANES, r3)
            for i in range(4):
                energy = np.float32(floor)
                for lane in range(LANES):
                    energy += white[i, lane] * white[i, lane]
                scales[tile, i] = np.float32(1) / np.sqrt(energy)
        for block in range(len(filters)):
            for tile in range(len(starts)):
                r0, r1, r2, r3 = _tile(images, n, starts, tile, offsets, filters, block)
                for side in range(2):
                    sign = np.float32(1 - 2 * side)
                    total = _add_energy(_spread(0), r0, sign * scales[tile, 0], threshold)
                    total = _add_energy(total, r1, sign * scales[tile, 1], threshold)
                    total = _add_energy(total, r2, sign * scales[tile, 2], threshold)
                    total = _add_energy(total, r3, sign * scales[tile, 3], threshold)
                    for i in range(4):
                        row = 2 * (n * out.shape[1] + cells[tile, i]) + side
                        index = row * width + block * LANES
                        _store(
                            out, index, _fma(total, _spread(weights[tile, i]), _load(out, index))
                        )


@helper
def _cubic(t: float) -> tuple[float, float, float, float]:
    """Catmull-Rom weights of the four pixels around a point `t` past the second."""
    return (
        ((1 - 0.5 * t) * t - 0.5) * t,
        (1.5 * t - 2.5) * t * t + 1,
        ((2 - 1.5 * t) * t + 0.5) * t,
        (0.5 * t - 0.5) * t * t,
    )


@kernel
def warp(images: Array, maps: Array, out: Array) -> None:
    """Set ``out[n, i, j]`` to square image n at ``maps[n] @ (i, j, 1)``, continuing its edges."""
    last = images.shape[1] - 1
    for n in range(len(images)):
        for i in range(out.shape[1]):
            for j in range(out.shape[2]):
                y = maps[n, 0, 0] * i + maps[n, 0, 1] * j + maps[n, 0, 2]
                x = maps[n, 1, 0] * i + maps[n, 1, 1] * j + maps[n, 1, 2]
                y = min(y, last) if y > 0 else 0.0  # NaN goes to 0 as well
                x = min(x, last) if x > 0 else 0.0
                top, left = int(y), int(x)
                down, across = _cubic(y - top), _cubic(x - left)
                total = 0.0
                for u in range(4):
                    row = np.uint64(min(max(top + u - 1, 0), last))
                    for v in range(4):
                        column = np.uint64(min(max(left + v - 1, 0), last))
                        total += down[u] * across[v] * images[n, row, column]
                out[n, i, j] = total
