"""A check of a MATLAB 5 to 7 file's structure. SciPy's reader trusts it, and crashes if damaged.

Such a file is a 128-byte header and a series of elements: a type, a length and that many bytes.
"""

import math
import struct
import zlib
from collections.abc import Callable, Iterator

_MATRIX, _COMPRESSED = 14, 15  # types of element
_VALUES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION = 1, 2, 3, 4, 5, 16  # classes of matrix
_COMPLEX = 0x800


def unpack(content: bytes, check_size: Callable[[int], None]) -> bytes:
    """The same file, uncompressed and checked. `check_size` hears of its bytes beforehand."""
    order = "<" if content[126:128] == b"IM" else ">"
    parts: list[bytes | memoryview] = [content[:128]]
    n_bytes = 0
    for kind, body in _elements(memoryview(content)[128:], order, padded=False):
        if kind == _COMPRESSED:
            stream = zlib.decompressobj()
            kind, length = struct.unpack(order + "II", stream.decompress(body, 8))
            check_size(n_bytes + length)
            body = memoryview(stream.decompress(stream.unconsumed_tail, length + 8))[:length]
        _expect(kind == _MATRIX)
        _check_matrix(body, order)
        n_bytes += len(body)
        parts += [struct.pack(order + "II", kind, len(body)), body]
    return b"".join(parts)


def _expect(condition: bool) -> None:
    if not condition:
        raise ValueError("its elements do not fit together")


def _elements(
    data: memoryview, order: str, padded: bool = True
) -> Iterator[tuple[int, memoryview]]:
    position = 0
    while position < len(data):
        kind, length = struct.unpack_from(order + "II", data, position)
        start, end = position + 8, position + 8 + length + padded * (-length % 8)
        if kind >> 16:  # up to four bytes, packed into the tag
            kind, length, start, end = kind & 0xFFFF, kind >> 16, position + 4, position + 8
        _expect(start + length <= min(end, len(data)))
        yield kind, data[start : start + length]
        position = end


def _check_matrix(data: memoryview, order: str) -> None:
    """Its flags, dimensions and name are followed by the elements that its class calls for."""
    if not data:
        return
    elements = list(_elements(data, order))
    values = [body for kind, body in elements if kind in _VALUES]
    inner = [body for kind, body in elements[len(values) :] if kind == _MATRIX]
    _expect(len(values) + len(inner) == len(elements) and len(values) >= 3 and len(values[0]) == 8)
    (flags,) = struct.unpack_from(order + "I", values[0])
    kind = flags & 0xFF
    if kind < _FUNCTION:
        shape = struct.unpack(f"{order}{len(values[1]) // 4}I", values[1])
        size = math.prod(shape)
        if kind == _CELL:
            counts = (3, size)
        elif kind in (_STRUCT, _OBJECT):
            n_fields = len(values[-1]) // struct.unpack(order + "I", values[-2])[0]
            counts = (5 + (kind == _OBJECT), size * n_fields)
        else:
            counts = (4 + 2 * (kind == _SPARSE) + (kind != _CHAR and flags & _COMPLEX > 0), 0)
        _expect(len(shape) >= 2 and (len(values), len(inner)) == counts)
        _expect(kind == _SPARSE or size <= max(len(data), 2**16))
    for body in inner:
        _check_matrix(body, order)
