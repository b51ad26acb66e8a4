"""Face recognition by dictionary learning.

Samples are columns, ``(n_features, n_samples)``, or a stack of images,
``(n_samples, height, width)``. Names load on first use, so importing the package is cheap.
"""

import importlib
from typing import TYPE_CHECKING, Any

from facedl.errors import FacedlError
from facedl.methods import METHODS

if TYPE_CHECKING:  # for editors and type checkers; at run time, `__getattr__` finds these
    from facedl import datasets as datasets
    from facedl import plot as plot
    from facedl import sklearn as sklearn
    from facedl.evaluation.reproduction import reproduce as reproduce
    from facedl.evaluation.runner import evaluate as evaluate
    from facedl.gallery.enrolment import enroll as enroll
    from facedl.gallery.enrolment import remove as remove
    from facedl.io.dataset import Dataset as Dataset
    from facedl.io.load import load_dataset as load_dataset
    from facedl.methods.crc import fit_crc as fit_crc
    from facedl.methods.drla import fit_drla as fit_drla
    from facedl.methods.drla import fit_lcle as fit_lcle
    from facedl.methods.ksvd_family import fit_dksvd as fit_dksvd
    from facedl.methods.ksvd_family import fit_ksvd as fit_ksvd
    from facedl.methods.ksvd_family import fit_lcksvd1 as fit_lcksvd1
    from facedl.methods.ksvd_family import fit_lcksvd2 as fit_lcksvd2
    from facedl.methods.llc import fit_llc as fit_llc
    from facedl.methods.lrc import fit_lrc as fit_lrc
    from facedl.methods.msdl import fit_mfi_dl as fit_mfi_dl
    from facedl.methods.msdl import fit_msdl_lcc as fit_msdl_lcc
    from facedl.methods.recommended import fit as fit
    from facedl.methods.src import fit_src as fit_src
    from facedl.model.model import Model as Model
    from facedl.photos.annotation import annotate as annotate
    from facedl.photos.identification import identify_files as identify_files
    from facedl.photos.training import enroll_files as enroll_files
    from facedl.photos.training import train as train
    from facedl.sparse.graph import atom_laplacian as atom_laplacian
    from facedl.sparse.ksvd import ksvd as ksvd
    from facedl.sparse.lasso import lasso as lasso
    from facedl.sparse.lcc import lcc as lcc
    from facedl.sparse.omp import omp as omp
    from facedl.storage.model_file import load as load
    from facedl.storage.model_file import save as save
    from facedl.storage.model_file import update as update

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
    "save": "storage.model_file",
    "load": "storage.model_file",
    "update": "storage.model_file",
    "train": "photos.training",
    "enroll_files": "photos.training",
    "identify_files": "photos.identification",
    "annotate": "photos.annotation",
} | {method.function: f"methods.{method.module}" for method in METHODS.values()}

__all__ = ["METHODS", "FacedlError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES])
