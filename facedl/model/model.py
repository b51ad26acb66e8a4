"""The one type that every method returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from facedl._parts import Part, read_only
from facedl._threads import chunks, parallel_map, threads
from facedl._validate import Array, Samples, as_samples, check_features, real_array
from facedl.errors import InputError
from facedl.features.base import FrontEnd
from facedl.model.base import Coder, Codes, Gallery, Scorer

Result = TypeVar("Result")

_BLOCK = 256  # probes that one thread holds at a time


@dataclass(frozen=True, eq=False, repr=False)
class Model(Part):
    """A fitted recogniser: a front end, a coder and a scorer. It never changes.

    Its methods take probes `H` as columns ``(n_features, n_probes)``, as a stack of images, or as
    a single vector or image, and work through them in blocks.
    """

    method: str  # a key of `facedl.methods.METHODS`
    options: dict[str, Any]  # the keywords that fit it again
    n_features: int  # of one input sample
    image_shape: tuple[int, int] | None  # None if it was fitted on plain vectors
    front_end: FrontEnd
    coder: Coder | None  # None if the scorer reads the features themselves
    scorer: Scorer
    gallery: Gallery
    history: dict[str, list[float]] = field(default_factory=dict)  # objective terms, by sweep
    metadata: dict[str, Any] = field(default_factory=dict)  # JSON values, saved with the model

    def __repr__(self) -> str:
        return (
            f"<facedl.Model {self.method}: {len(self.classes)} classes, "
            f"{len(self.gallery.targets)} samples>"
        )

    @property
    def classes(self) -> Array:
        """The labels, sorted, (n_classes,)."""
        return read_only(self.gallery.classes)

    @property
    def dictionary(self) -> Array:
        """The atoms as columns, (n_features, n_atoms)."""
        assert self.coder is not None
        return read_only(self.coder.atoms.T)

    def predict(self, H: ArrayLike, *, n_threads: int | None = None) -> Array:
        """The best label for each probe, (n_probes,). `identify` also refuses strangers."""
        best = self._map(lambda features: self._score(features).argmax(axis=1), H, n_threads)
        return self.gallery.classes[np.concatenate(best)]

    def scores(self, H: ArrayLike, *, n_threads: int | None = None) -> Array:
        """Scores, (n_classes, n_probes), in the order of `classes`; larger is better."""
        return np.concatenate(self._map(self._score, H, n_threads)).T

    def encode(self, H: ArrayLike, *, n_threads: int | None = None) -> Array:
        """The probes' codes, dense, (n_atoms, n_probes)."""

        def dense_codes(features: Array) -> Array:
            codes = self._encode(features)
            return codes.toarray() if scipy.sparse.issparse(codes) else codes

        return np.concatenate(self._map(dense_codes, H, n_threads)).T

    def check_samples(self, name: str, value: ArrayLike) -> Samples:
        """Read `value` as samples that this model can take."""
        array = real_array(name, value)
        if array.shape == self.image_shape and len(array) != self.n_features:
            array = array[None]
        samples = as_samples(name, array)
        if samples.image_shape is None or self.image_shape is None:
            check_features(samples, self.n_features, "the model")
            return Samples(samples.array, name, self.image_shape)
        if samples.image_shape != self.image_shape and not self.front_end.RESIZES:
            raise InputError(
                f"the images of {name} are {samples.image_shape} and the model's are "
                f"{self.image_shape}: resize them"
            )
        return samples

    def _encode(self, features: Array) -> Codes:
        return features if self.coder is None else self.coder.encode(features)

    def _score(self, features: Array) -> Array:
        return self.scorer.score(features, self._encode(features), self.coder)

    def _map(
        self, function: Callable[[Array], Result], H: ArrayLike, n_threads: int | None
    ) -> list[Result]:
        """Apply `function` to the features of each block of probes."""
        samples = self.check_samples("H", H)

        def run(part: slice) -> Result:
            features = self.front_end.transform(samples, part)
            refuse_blank(samples, part, features)
            return function(features)

        with threads(n_threads):
            return parallel_map(run, chunks(len(samples), _BLOCK) or [slice(0, 0)])


def refuse_blank(samples: Samples, part: slice, features: Array) -> None:
    """Raise for a sample that has nothing in it to recognise."""
    blank = ~features.any(axis=1)
    if blank.any():
        raise samples.error(part, blank, "is blank, so it shows nobody: leave it out")
