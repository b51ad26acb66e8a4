"""The base of everything that a model is made of."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Part:
    """An immutable record of arrays, plain values and other parts.

    Its fields are all that is saved or pickled; what can be derived is a `cached_property`.
    `AXES` gives each array field's dtypes and the names of its axes, such as
    ``{"atoms": ("float32|float64", "atoms", "features")}``. An axis has one length throughout a
    model, which is what lets a model file be checked before it is read. Rules on values go in
    ``__post_init__`` and raise `InputError`.
    """

    AXES: ClassVar[dict[str, tuple[str, ...]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view that a user cannot change the model through."""
    view = array.view()
    view.flags.writeable = False
    return view
