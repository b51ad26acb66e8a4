"""Face recognition by dictionary learning.

Samples are columns, ``(n_features, n_samples)``, or a stack of images,
``(n_samples, height, width)``. Names load on first use, so importing the package is cheap.
"""

import importlib
from typing import TYPE_CHECKING, Any

from facedl.errors import FacedlError
from facedl.methods import METHODS

if TYPE_CHECKING:
    pass

__version__ = "0.1.0"

_SUBMODULES = ("datasets", "errors", "evaluation", "io", "methods", "plot", "sklearn")
_HOMES = {
    "omp": "sparse.omp",
    "lasso": "sparse.lasso",
    "lcc": "sparse.lcc",
    "ksvd": "sparse.ksvd",
    "atom_laplacian": "sparse.graph",
    "Model": "model.model",
    "Dataset": "io.dataset",
    "load_dataset": "io.load",
    "evaluate": "evaluation.runner",
    "reproduce": "evaluation.reproduction",
    "enroll": "gallery.enrolment",
    "remove": "gallery.enrolment",
    "save": "io.model_file",
    "load": "io.model_file",
    "update": "io.model_file",
    "train": "io.training",
    "enroll_files": "io.training",
    "identify_files": "io.identification",
    "annotate": "io.annotation",
} | {method.function: f"methods.{method.module}" for method in METHODS.values()}

__all__ = ["FacedlError", *_HOMES]  # noqa: PLE0604


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES])
