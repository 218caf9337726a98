"""Linear approximations of a quadratic layer over GF(2), for light masks of one period.

An output mask selects a quadratic function, which is a sum of small functions on separate variables. Each has its own
Walsh spectrum, and the correlations multiply. They are computed on the whole state, so the layer need not commute with
rotations; only input masks that have the period too are kept.
"""

import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, lru_cache, reduce
from typing import NamedTuple

import numpy as np

from analysis.rotations.masks import Mask as Mask
from analysis.structure.gates import connected
from analysis.structure.polynomials import Monomial
from analysis.structure.sbox import Sbox
from analysis.structure.wires import Ids
from ciphers.model.domain import Values
from ciphers.model.linalg import set_bits

Spectrum = list[tuple[Mask, float]]  # masks, with their correlations
Function = tuple[tuple[int, ...], tuple[int, ...]]  # The bits that it reads, and its monomials as sets of their places.

_MOST_VARIABLES = 10  # in one connected function
KEPT = 32  # input masks of an output mask
_KEPT_MIDWAY = 8  # times as many, while some factors are still to come
_PATTERN_BITS = 3
_MOST_OUTPUT_MASKS = 64


class Factor(NamedTuple):
    """The correlations of the input masks of a function, and all the bits that those masks have."""

    correlations: dict[Mask, float]
    bits: Mask


_TOO_HEAVY = [Factor({}, frozenset())]


def rotated(mask: Mask, shift: int, period: int) -> Mask:
    return frozenset(bit - bit % period + (bit + shift) % period for bit in mask)


class Approximations:
    def __init__(
        self, layer: Sbox, inputs: Ids, outputs: Ids, period: int, spread: Callable[[int], int], kept: int = KEPT
    ) -> None:
        """`inputs` and `outputs` are the places of x and y, word by word.

        `spread` gives the set of bits that one bit of an input mask becomes in the linear layer before.
        """
        self._spread, self._row, self._kept = cache(spread), cache(self._as_row), kept
        self.layer, self.period, self.copies = layer, period, inputs.shape[1] // period
        self._lifted = outputs.reshape(len(outputs), -1, period).swapaxes(1, 2).reshape(-1, self.copies).tolist()
        self._input_of, self._output_of = (self._folded(words) for words in (inputs, outputs))
        self._first_input = inputs[:, :period].ravel().tolist()
        self._readers: dict[int, list[int]] = defaultdict(list)
        for i, output in enumerate(layer.polynomials):
            for variable in {v for monomial in output for v in monomial}:
                self._readers[variable].append(i)
        self._factors: dict[Mask, list[Factor]] = {}
        self._patterns: dict[int, list[tuple[Mask, Mask]]] = {}
        self._inputs: dict[Mask, Spectrum] = {}
        self._outputs: dict[Mask, Spectrum] = {}

    def _folded(self, words: Ids) -> list[int]:
        folded = np.empty(words.size, np.intp)
        folded[words] = np.arange(len(words))[:, None] * self.period + np.arange(words.shape[1]) % self.period
        return list(folded.tolist())

    def capacity(self, output: Mask) -> float:
        """The sum of the squared correlations of all input masks."""
        return math.prod(sum(c * c for c in factor.correlations.values()) for factor in self.factors(output))

    def inputs(self, output: Mask) -> Spectrum:
        """The input masks of an output mask that spread least. A heavy one can be light after a mixer."""
        if output not in self._inputs:
            rows, correlations = self._rows([frozenset()]), np.ones(1)
            for factor in self.factors(output):
                own, width = self._rows(factor.correlations), self._widths[0]
                weights = np.bitwise_count(rows[:, None, :width] ^ own[:, :width]).sum(axis=2, dtype=np.uint16)
                lightest = np.argsort(weights, axis=None, kind="stable")[: _KEPT_MIDWAY * self._kept]
                earlier, added = np.unravel_index(lightest, weights.shape)
                rows = rows[earlier] ^ own[added]
                correlations = correlations[earlier] * np.array([*factor.correlations.values()])[added]
            masks = (int.from_bytes(row, "little") for row in rows[: self._kept, self._widths[0] :].copy())
            self._inputs[output] = list(zip(map(frozenset, map(set_bits, masks)), correlations.tolist(), strict=False))
        return self._inputs[output]

    @cached_property
    def _widths(self) -> tuple[int, int]:
        """The machine words that a mask's spread takes, and those that it takes itself."""
        bits = len(self._first_input)
        return -(-max(map(self._spread, range(bits))).bit_length() // 64), -(-bits // 64)

    def _rows(self, masks: Iterable[Mask]) -> Values:
        """For each mask, its spread and then itself, in machine words."""
        return np.frombuffer(b"".join(map(self._row, masks)), "<u8").reshape(-1, sum(self._widths))

    def _as_row(self, mask: Mask) -> bytes:
        spread, own = reduce(operator.xor, map(self._spread, mask), 0), sum(1 << bit for bit in mask)
        return (spread | own << 64 * self._widths[0]).to_bytes(8 * sum(self._widths), "little")

    @cached_property
    def reach(self) -> int:
        """The furthest that two outputs lie apart, if they read a common input."""
        positions = {v: {self._output_of[i] % self.period for i in readers} for v, readers in self._readers.items()}
        gaps = {(t - u) % self.period for alike in positions.values() for t in alike for u in alike}
        return max((min(gap, self.period - gap) for gap in gaps), default=0)

    def ending(self, mask: Mask) -> float:
        """The sum of the squared correlations of an input mask's output masks. Over all masks it is 1 (Parseval)."""
        if self.copies == 1:
            return 1.0
        bits, total = sorted(mask), 1.0
        readers = [[self._output_of[i] for i in self._readers[self._first_input[bit]]] for bit in bits]
        for group in connected(enumerate(readers)):
            part = rotated(frozenset(bits[i] for i in group), -bits[min(group)], self.period)
            total *= sum(c * c for _, c in self.outputs(part))
        return total

    def outputs(self, mask: Mask) -> Spectrum:
        """The output masks of an input mask that are made of small patterns."""
        if mask not in self._outputs:
            tried = dict.fromkeys(itertools.islice(self._covers(mask), _MOST_OUTPUT_MASKS))
            found = ((output, self._correlation(mask, output)) for output in tried)
            self._outputs[mask] = [each for each in found if each[1]]
        return self._outputs[mask]

    def near(self, mask: Mask) -> list[int]:
        """The rotations, up to their sign, that take a bit of an input mask to one that a pattern joins with it."""
        bit, period = min(mask), self.period
        others = {other for own, _ in self._patterns_at(bit) for other in own if other // period == bit // period}
        return sorted({min((other - bit) % period, (bit - other) % period) for other in others} - {0})

    def factors(self, output: Mask) -> list[Factor]:
        """Spectra on separate variables, whose product is that of the output mask. One is empty if it is too heavy."""
        if output not in self._factors:
            self._factors[output] = self._factorise(output)
        return self._factors[output]

    def _factorise(self, output: Mask) -> list[Factor]:
        terms: set[Monomial] = set()
        for bit in output:
            for place in self._lifted[bit]:
                terms ^= self.layer.polynomials[place].keys()
        products = sorted(term for term in terms if len(term) == 2)
        linear = {term[0] for term in terms if len(term) == 1}
        copies: dict[Mask, list[Function]] = defaultdict(list)
        for group in connected(enumerate(products)):
            variables = sorted({v for i in group for v in products[i]})
            folded = [self._input_of[v] for v in variables]
            if len(variables) > _MOST_VARIABLES or len(set(folded)) < len(folded):
                return _TOO_HEAVY
            own = [*(products[i] for i in group), *((v,) for v in variables if v in linear)]
            monomials = tuple(sum(1 << variables.index(v) for v in term) for term in own)
            copies[frozenset(folded)].append((tuple(folded), monomials))
            linear.difference_update(variables)
        rest = frozenset(self._input_of[v] for v in linear)
        if len(rest) * self.copies != len(linear) or any(len(each) != self.copies for each in copies.values()):
            return _TOO_HEAVY
        return [Factor({rest: -1.0 if () in terms else 1.0}, rest), *(_joint(tuple(each)) for each in copies.values())]

    def _correlation(self, mask: Mask, output: Mask) -> float:
        correlation = 1.0
        for factor in self.factors(output):
            own = mask & factor.bits
            correlation *= factor.correlations.get(own, 0.0)
            mask -= own
        return 0.0 if mask else correlation

    def _covers(self, mask: Mask) -> Iterator[Mask]:
        """Sums of patterns whose input masks make up this one."""
        if not mask:
            yield mask
            return
        for own, output in self._patterns_at(min(mask)):
            if own <= mask:
                yield from (output ^ rest for rest in self._covers(mask - own))

    def _patterns_at(self, bit: int) -> list[tuple[Mask, Mask]]:
        """The input and output masks of the approximations of weight 0 or 1 that have this input bit.

        They are listed at one position of each word, and rotated from there. `outputs` checks what is built of them.
        """
        if bit not in self._patterns:
            period, listed = self.period, bit - bit % self.period + self.period // 4
            if bit == listed:
                sets = grown = {frozenset([i]) for i in self._readers[self._first_input[bit]]}
                for _ in range(_PATTERN_BITS - 1):
                    grown = {each | {i} for each in grown for i in self._neighbours(each)}
                    sets = sets | grown
                outputs = sorted({frozenset(self._output_of[i] for i in each) for each in sets}, key=sorted)
                light = [each for each in outputs if math.prod(len(f.correlations) for f in self.factors(each)) <= 4]
                found = [(own, output) for output in light for own, _ in self.inputs(output) if bit in own]
            else:
                shift, there = bit - listed, self._patterns_at(listed)
                found = [(rotated(own, shift, period), rotated(output, shift, period)) for own, output in there]
            self._patterns[bit] = found
        return self._patterns[bit]

    def _neighbours(self, outputs: frozenset[int]) -> set[int]:
        read = {v for i in outputs for monomial in self.layer.polynomials[i] for v in monomial}
        return {i for variable in read for i in self._readers[variable]} - outputs


@lru_cache(maxsize=16384)
def _joint(copies: tuple[Function, ...]) -> Factor:
    """The masks that all copies of a function share, one in each period of the state."""
    spectra = {
        (folded, monomials): {frozenset(folded[i] for i in bits): c for bits, c in _walsh(len(folded), monomials)}
        for folded, monomials in dict.fromkeys(copies)
    }
    each = [spectra[copy] for copy in copies]
    shared = {mask: c for mask in each[0] if (c := math.prod(copy.get(mask, 0.0) for copy in each))}
    return Factor(shared, frozenset[int]().union(*shared))


@lru_cache(maxsize=4096)
def _walsh(variables: int, terms: tuple[int, ...]) -> list[tuple[list[int], float]]:
    """The masks with which a sum of monomials is correlated."""
    x = np.arange(2**variables)
    spectrum = 1.0 - 2 * np.bitwise_xor.reduce([x & term == term for term in terms])
    for bit in range(variables):
        low, high = spectrum.reshape(-1, 2, 1 << bit).swapaxes(0, 1)
        spectrum = np.stack([low + high, low - high], axis=1).ravel() / 2
    return [
        ([i for i in range(variables) if u >> i & 1], float(spectrum[u])) for u in np.flatnonzero(spectrum).tolist()
    ]
