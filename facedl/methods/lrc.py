"""Linear regression classification (Naseem, Togneri and Bennamoun 2010)."""

from typing import Unpack

from numpy.typing import ArrayLike

from facedl._validate import check_real
from facedl.methods._training import Common, training
from facedl.model.coders import RidgeCoder
from facedl.model.model import Model
from facedl.model.scorers import ResidualScorer


def fit_lrc(
    Y: ArrayLike, labels: ArrayLike, *, lam: float = 1e-4, **common: Unpack[Common]
) -> Model:
    """Fit a probe by least squares on each class's samples, and take the least residual.

    The small ridge `lam` keeps that defined for duplicate samples, and for a class with more
    samples than features. See `fit_drla` for `Y`, `labels` and the common options.
    """
    with training("lrc", Y, labels, **common) as task:
        coder = RidgeCoder(*task.by_class(), check_real("lam", lam, positive=True), by_class=True)
        return task.model(coder, ResidualScorer(), lam=lam)
