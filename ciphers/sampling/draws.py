"""What is read from a stream of bits, and how it becomes a design's public values."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ciphers.model.domain import Domain, Values
from ciphers.model.linalg import multiplication_matrices
from ciphers.sampling.apart import Apart
from ciphers.sampling.parts import Part
from fhe_common.errors import InputError

_TRIALS = 256  # rules that reject this many random numbers in a row are refused


@dataclass(frozen=True)
class Companion(Part):
    """A vector u of t elements gives the matrix with G[0] = u and G[i][j] = u[j]·G[i-1][t-1] + G[i-1][j-1]."""

    def matrices(self, vectors: Values, modulus: int) -> Values:
        blocks, t = vectors.shape
        wide, field = modulus > 2**32, Domain(modulus)
        matrices = np.empty((t, t, blocks), dtype=np.uint64 if wide else np.uint32)
        matrices[0] = row = u = np.ascontiguousarray(vectors.T, dtype=np.uint64)
        for i in range(1, t):
            previous, row = row, field.multiply(u, row[-1]) if wide else u * row[-1]
            row[1:] += previous[:-1]
            row -= row // modulus * modulus  # numpy divides by a constant faster than it takes remainders
            matrices[i] = row
        return matrices.transpose(2, 0, 1)


@dataclass(frozen=True)
class Multiplication(Part):
    """A vector a of t coefficients gives the matrix of x -> a·x modulo Y^t - wrap."""

    wrap: int

    def matrices(self, vectors: Values, modulus: int) -> Values:
        return multiplication_matrices(vectors, self.wrap, modulus)


@dataclass(frozen=True)
class Uniform(Part):
    """Numbers below `bound`, a matrix row by row.

    Each is read as `width` bits, of which the low `kept_bits` count: by default as many as the bound needs. A number
    that is too large is skipped, and with `non_zero` so is zero. A matrix is drawn again, whole, until it is
    `invertible_over` a domain. With `expand`, the vector that is read stands for a square matrix modulo `bound`.
    """

    name: str
    shape: tuple[int, ...]
    bound: int
    width: int = 1
    non_zero: bool = False
    invertible_over: Domain | None = None
    expand: Companion | Multiplication | None = None
    kept_bits: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "kept_bits", max(1, self.kept_bits, (self.bound - 1).bit_length()))
        if self.bound <= self.non_zero or not self.kept_bits <= self.width <= 64 or min(self.shape, default=1) < 1:
            raise InputError(f"{self.name!r} needs a positive shape and bound, and a width of {self.kept_bits} to 64")
        if self.invertible_over and (self.shape != self.shape[:1] * 2 or self.bound != self.invertible_over.size):
            raise InputError(f"only a square matrix over the whole domain can be drawn invertible, not {self.name!r}")
        if self.invertible_over and self.non_zero:
            raise InputError(f"{self.name!r} can be drawn invertible or without zeros, not both")
        if self.expand and (len(self.shape) != 1 or self.bound > 2**60):
            raise InputError(f"only a vector of numbers below 2^60 can be expanded to a matrix, not {self.name!r}")

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def bounds(self) -> dict[str, int]:
        return {self.name: self.bound}

    def values(self, entries: Values) -> Values:
        """From the entries that were read, (blocks, count)."""
        if self.expand:
            return self.expand.matrices(entries, self.bound)
        return entries.reshape(-1, *self.shape).astype(np.uint8 if self.bound == 2 else np.uint64, copy=False)


@dataclass(frozen=True)
class Digit(Part):
    """A digit below `radix`. It adds `weight` times its value to the choice of this name."""

    name: str
    radix: int
    weight: int = 1


@dataclass(frozen=True)
class Digits(Part):
    """Choices from one number of `width` bits, read in mixed radix, the lowest digit first.

    A choice is the sum of weight·digit over the digits of its name. What is left of the number is dropped. The
    next number is read in its place if its choices break a rule in `apart` or, with `exact`, if anything is left.
    """

    width: int
    digits: tuple[Digit, ...]
    exact: bool = False
    apart: tuple[Apart, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width < 0 or not all(0 < digit.radix < 2**31 and digit.weight > 0 for digit in self.digits):
            raise InputError(
                "digits need a width that is not negative, radices from 1 to 2^31 - 1 and positive weights"
            )
        if not (self.exact or self.apart):
            return
        bounds, trials = self.bounds(), random.Random(0)
        for amount in (amount for rule in self.apart for amount in rule.amounts):
            if bounds.get(amount.choice) != len(amount.options):
                raise InputError(f"a rule needs {amount.choice!r} among its digits, with {len(amount.options)} values")
        if not any(self.accepts(trials.getrandbits(self.width)) for _ in range(_TRIALS)):
            raise InputError("almost every draw of rotations would be rejected; take longer words, or fewer of them")

    def renamed(self, names: Mapping[str, str]) -> "Digits":
        digits = tuple(replace(digit, name=names[digit.name]) for digit in self.digits)
        return replace(self, digits=digits, apart=tuple(rule.renamed(names) for rule in self.apart))

    def accepts(self, number: int) -> bool:
        if self.exact and number >= math.prod(digit.radix for digit in self.digits):
            return False
        choices = self.choices(number) if self.apart else {}
        return not any(rule.broken_by(choices) for rule in self.apart)

    def choices(self, number: int) -> dict[str, int]:
        chosen: dict[str, int] = {}
        for digit in self.digits:
            number, value = divmod(number, digit.radix)
            chosen[digit.name] = chosen.get(digit.name, 0) + digit.weight * value
        return chosen

    def bounds(self) -> dict[str, int]:
        largest = self.choices(-1)  # all of whose digits are the largest
        return {name: value + 1 for name, value in largest.items()}


@dataclass(frozen=True)
class Counter(Part):
    """A word that needs no XOF: the nonce plus the block number, modulo 2^bits, the highest element first."""

    name: str
    bits: int
    element_bits: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.element_bits <= 64 or self.bits < 1 or self.bits % self.element_bits:
            raise InputError(f"the counter {self.name!r} needs whole elements, of 1 to 64 bits each")

    @property
    def length(self) -> int:
        return self.bits // self.element_bits

    def values(self, numbers: Sequence[int]) -> Values:
        joined = b"".join((number % 2**self.bits).to_bytes(-(-self.bits // 8)) for number in numbers)
        bits = np.unpackbits(np.frombuffer(joined, dtype=np.uint8)).reshape(len(numbers), -1)[:, -self.bits :]
        if self.element_bits == 1:
            return bits
        weights = 1 << np.arange(self.element_bits, dtype=np.uint64)[::-1]
        elements: Values = bits.reshape(len(numbers), self.length, -1) @ weights
        return elements


Draw = Uniform | Digits
