"""Digests that change whenever data, settings or code do, so that a saved result is never stale."""

import dis
import hashlib
import importlib
import os
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

import facedl

# Code that uses one of these names can depend on something that no digest of it covers.
_ESCAPES = {"eval", "exec", "globals", "__import__", "import_module", "open", "environ", "getenv"}
_CLASS_NOISE = {"__dict__", "__weakref__", "__slotnames__", "_abc_impl", "__dataclass_fields__"}


def fingerprint(value: Any) -> str | None:
    """A digest of `value` and of all the code and data it refers to; None if that cannot be told.

    Equal values can have different digests, which only costs a recomputation.
    """
    digest = hashlib.sha256()
    try:
        _Describer(SimpleNamespace(write=digest.update)).dump(value)
    except Exception:  # pickling runs users' code, which can raise anything
        return None
    return digest.hexdigest()


def array_digest(array: np.ndarray[Any, Any]) -> str:
    """A digest of an array's type, shape and values, whatever its layout in memory."""
    digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    for block in np.array_split(array, 1 + array.nbytes // 2**24):
        digest.update(block.tobytes())
    return digest.hexdigest()


@cache
def source_digest() -> str:
    """A digest of facedl's own code, which in a checkout changes without a new version."""
    digest = hashlib.sha256()
    for path in sorted(Path(facedl.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _installation(module_name: str | None) -> tuple[Any, ...] | None:
    """What identifies the installed package of a module; None for a user's own code."""
    name = (module_name or "").partition(".")[0]
    if name == "facedl":
        return name, source_digest()
    if name == "__main__" or (package := sys.modules.get(name)) is None:
        return None
    if (file := getattr(package, "__file__", None)) is None:
        return (name, sys.version) if name in sys.stdlib_module_names else None
    homes = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    if not any(map(Path(file).is_relative_to, homes)):
        return None
    return name, str(getattr(package, "__version__", "")), Path(file).stat().st_mtime_ns


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _function_parts(function: FunctionType) -> list[Any]:
    """Everything that a call depends on, besides its arguments."""
    parts: list[Any] = [function.__code__, function.__defaults__, function.__kwdefaults__]
    parts.append(vars(function))
    parts += [cell.cell_contents for cell in function.__closure__ or ()]
    for step in _instructions(function.__code__):
        if step.opcode in dis.hasname and step.argval in _ESCAPES:
            raise pickle.PicklingError(step.argval)
        if step.opname == "IMPORT_NAME":
            parts.append(importlib.import_module(step.argval))
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
            parts.append(function.__globals__[step.argval])
    return parts


class _Describer(pickle.Pickler):
    """Pickles users' functions and classes by content, where pickle would write their names."""

    def __init__(self, sink: Any) -> None:
        super().__init__(sink, protocol=4)
        self.fast = True  # no memo: the bytes then depend on values, not on which objects are one
        self._seen: dict[Any, int] = {}

    def persistent_id(self, value: Any) -> Any:
        if _names_a_file(value):
            raise pickle.PicklingError("a file can change unseen")
        return sorted(map(repr, value)) if _is_set_of_text(value) else None

    def reducer_override(self, value: Any) -> Any:
        parts = NotImplemented if value is tuple else self._describe(value)
        return NotImplemented if parts is NotImplemented else (tuple, tuple(parts))

    def _describe(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            if (installation := _installation(value.__name__)) is None:
                raise pickle.PicklingError("a user's module can hold anything")
            return value.__name__, installation
        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames, value.co_freevars, value.co_argcount
            return (
                value.co_code,
                value.co_consts,
                value.co_exceptiontable,
                value.co_flags,
                repr(names),
            )
        if isinstance(value, FunctionType | type):
            return self._describe_definition(value)
        if isinstance(value, staticmethod | classmethod):
            return type(value), value.__func__
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, MappingProxyType):
            return value.items()
        if isinstance(value, Dispatcher):  # its own pickle holds a random number
            return value.py_func, value.targetoptions
        if callable(value) and _pickles_as_a_name(value):
            if hasattr(value, "__wrapped__"):  # as `functools.cache` leaves it
                return type(value), value.__wrapped__
            home = getattr(value, "__module__", None) or type(value).__module__
            return value.__name__, sys.modules[home]
        return NotImplemented

    def _describe_definition(self, value: FunctionType | type) -> Any:
        is_class = isinstance(value, type)
        home = value.__module__ if isinstance(value, type) else value.__globals__.get("__name__")
        if value in self._seen:
            return [self._seen[value]]
        self._seen[value] = len(self._seen)
        if installation := _installation(home):
            # A library's decorator holds the function that it wraps in its closure.
            cells = () if is_class else getattr(value, "__closure__", None) or ()
            return home, value.__qualname__, installation, [cell.cell_contents for cell in cells]
        if isinstance(value, type):
            return value.__bases__, {k: v for k, v in vars(value).items() if k not in _CLASS_NOISE}
        return _function_parts(value)


def _pickles_as_a_name(value: Any) -> bool:
    return not isinstance(value, np.ufunc) and isinstance(value.__reduce_ex__(4), str)


def _names_a_file(value: Any) -> bool:
    if isinstance(value, str) and ("." in value or os.sep in value):
        return os.path.isfile(value)  # noqa: PTH113  (`Path.is_file` raises on a long text)
    return isinstance(value, PurePath)


def _is_set_of_text(value: Any) -> bool:
    """Whether `value` has an order that changes from one process to the next."""
    return type(value) in (set, frozenset) and all(type(item) is str for item in value)
