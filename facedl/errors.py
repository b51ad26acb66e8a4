"""The errors that facedl raises. Each says in one line what is wrong and what to do."""


class FacedlError(Exception):
    """Base class of every error that facedl raises on purpose."""


class InputError(FacedlError, ValueError):
    """An argument has the wrong shape, type or value."""


class LimitError(InputError):
    """The input is past a size limit, or the work would not fit in memory."""


class DataError(FacedlError, ValueError):
    """An image or a data set is missing, damaged or ambiguous."""


class ModelFileError(FacedlError, ValueError):
    """A model file cannot be read or written."""


class ConvergenceError(FacedlError, ArithmeticError):
    """A solver could not reach its answer at the working precision."""


class MissingExtraError(FacedlError, ImportError):
    """A feature needs an optional dependency that is not installed."""
