"""The table of methods, which `facedl`, the commands, `evaluate` and the estimators all read."""

import importlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from facedl.errors import InputError

if TYPE_CHECKING:
    from facedl.model.model import Model


@dataclass(frozen=True)
class Method:
    """Where a method's fit function lives. It is imported on first use."""

    title: str  # as tables print it; without its hyphens, it also names the estimator
    module: str
    function: str
    needs_images: bool = False  # refuses flat vectors without an `image_shape`

    @property
    def fit(self) -> "Callable[..., Model]":
        return getattr(importlib.import_module(f"{__name__}.{self.module}"), self.function)

    @property
    def defaults(self) -> dict[str, Any]:
        """Every option that the fit takes, with its default."""
        from facedl.methods._training import training

        passes_on = inspect.getfullargspec(self.fit).varkw is not None  # the common options
        return {
            name: parameter.default
            for function in ((training, self.fit) if passes_on else (self.fit,))
            for name, parameter in inspect.signature(function).parameters.items()
            if parameter.kind is parameter.KEYWORD_ONLY
        }


METHODS = {
    "recommended": Method("Recommended", "recommended", "fit"),
    "drla": Method("DRLA", "drla", "fit_drla"),
    "lcle": Method("LCLE-DL", "drla", "fit_lcle"),
    "msdl-lcc": Method("MSDL-LCC", "msdl", "fit_msdl_lcc", needs_images=True),
    "mfi-dl": Method("MFI-DL", "msdl", "fit_mfi_dl", needs_images=True),
    "ksvd": Method("K-SVD", "ksvd_family", "fit_ksvd"),
    "dksvd": Method("D-KSVD", "ksvd_family", "fit_dksvd"),
    "lcksvd1": Method("LC-KSVD1", "ksvd_family", "fit_lcksvd1"),
    "lcksvd2": Method("LC-KSVD2", "ksvd_family", "fit_lcksvd2"),
    "src": Method("SRC", "src", "fit_src"),
    "crc": Method("CRC", "crc", "fit_crc"),
    "lrc": Method("LRC", "lrc", "fit_lrc"),
    "llc": Method("LLC", "llc", "fit_llc"),
}


def find_method(name: str) -> str:
    """The table's key for `name`, which may be a key or a title, in any case and hyphenation."""

    def plain(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower()))

    for key, method in METHODS.items():
        if plain(str(name)) in (plain(key), plain(method.title)):
            return key
    raise InputError(f"there is no method {name!r}: choose from {', '.join(METHODS)}")
