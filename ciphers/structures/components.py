"""What a component is. A generator loads its key into b words of s bits, and then runs

    linear, non-linear, linear, ..., non-linear, linear, output.

A component declares its own drawn values on the tracer, under names that contain the number of its layer.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from ciphers.model.trace import Tracer, Word, concat
from ciphers.sampling.apart import Apart
from fhe_common.errors import InputError

_LOG2_KEYS = 16  # a truncation hides the level's bits, and enough more for this many keys


class Shape(NamedTuple):
    s: int  # the bits of a word
    b: int  # the words of the state
    mixers: int  # the mixing steps in a linear layer that has several
    key_words: int
    security: int


class NonlinearLayer(ABC):
    """A quadratic bijection of the state, the same in every round."""

    partial = False  # whether some bits pass it unchanged; a search then pairs it only with a matrix on the whole state

    @abstractmethod
    def apply(self, words: list[Word]) -> list[Word]: ...

    def check(self, shape: Shape) -> None:
        """Raises InputError for a shape that the layer cannot take."""
        return

    def inverse_degree(self, shape: Shape) -> int:
        """A search starts from the rounds that this suggests. Too high a guess costs time; the analysis decides."""
        return shape.s * shape.b


class LinearLayer(ABC):
    """A drawn linear bijection of the state. The generator adds a drawn constant after it."""

    mixers: tuple[int, ...] = (4,)  # the numbers of mixing steps that a search tries; none if it leaves the layer out
    network = True  # whether it only adds and rotates whole words, so that its operations are the same for every s

    @abstractmethod
    def apply(self, c: Tracer, words: list[Word], j: int, shape: Shape) -> list[Word]:
        """Layer number j."""

    def check(self, shape: Shape) -> None:
        """Raises InputError for a shape that the layer cannot take."""
        return

    def apart(self, j: int, shape: Shape) -> tuple[Apart, ...]:
        """The rules that the sampler keeps for layer j's rotations."""
        return ()

    def log2_layers(self, shape: Shape) -> float:
        """How many layers it draws from, or more. It only spares a search the shapes that have too few."""
        return math.inf


KeyLoading = Callable[[Tracer, list[Word], Shape], list[Word]]  # from the key's words to the state's
Output = Callable[[list[Word], list[Word], Shape], Word]  # from the state's words and the key's to the keystream


def rotated_key(c: Tracer, key: list[Word], shape: Shape) -> list[Word]:
    """Copies of the key, each rotated by one more bit."""
    return [key[k % len(key)].rot(k // len(key)) for k in range(shape.b)]


def padded_key(c: Tracer, key: list[Word], shape: Shape) -> list[Word]:
    """The key, and zeros."""
    return key + [c.constant([0] * shape.s) for _ in range(shape.b - len(key))]


def feed_forward(words: list[Word], key: list[Word], shape: Shape) -> Word:
    return concat(word + key[k % len(key)] for k, word in enumerate(words))


def truncate(words: list[Word], key: list[Word], shape: Shape) -> Word:
    """All but the last bits. Where there are several words, whole words are hidden."""
    unit = shape.s if shape.b > 1 else 1
    hidden = math.ceil((shape.security + _LOG2_KEYS) / unit) * unit
    if hidden >= shape.s * shape.b:
        raise InputError(f"truncation hides {hidden} bits, and the state has only {shape.s * shape.b}")
    return concat(words)[:-hidden]
