"""The S-boxes of a layer: the smallest groups of elements that it mixes."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from analysis.structure.propagation import BitRules, Measure, Rules, propagate
from analysis.structure.stages import Part
from ciphers.components.nonlinear import chi
from ciphers.model.clear import evaluate
from ciphers.model.domain import Domain, Values
from ciphers.model.trace import trace

MOST_WIDTH = 2**14  # finding the groups takes memory that grows with its square
_PROBES = 64
_MOST_COMPARED = 2**10


class _Support(Rules):
    """The inputs that an element depends on, as the bits of an integer."""

    join = np.bitwise_or

    def product(self, a: Measure, b: Measure) -> Measure:
        return a | b

    def power(self, a: Measure, exponent: int) -> Measure:
        return a

    def anything(self, a: Measure) -> Measure:
        return a


def through(part: Part, start: Measure, rules: Rules) -> Measure:
    """A measure of a part's input, carried to its output."""
    edges = np.cumsum([part.circuit.nodes[i].length for i in part.inputs])[:-1]
    known = propagate(part.circuit, dict(zip(part.inputs, np.split(start, edges), strict=True)), rules, part.nodes)
    blank = {i: np.zeros((part.circuit.nodes[i].length, *start.shape[1:]), start.dtype) for i in part.outputs}
    return np.concatenate([known.get(i, blank[i]) for i in part.outputs])


def output_degrees(part: Part) -> Measure:
    """A bound on the degree of each output element in the input elements."""
    return through(part, np.ones(part.width, object), Rules(part.width * (part.domain.size - 1)))


def is_affine(part: Part) -> bool:
    """Whether the part is affine over the prime field."""
    rules = BitRules(2) if part.domain.is_binary else Rules(2)
    return part.domain.r == 1 and bool(through(part, np.ones(part.width, np.int64), rules).max() <= 1)


@dataclass(frozen=True)
class Box:
    layer: Part
    inputs: tuple[int, ...]  # places in the layer's input
    outputs: tuple[int, ...]

    @property
    def domain(self) -> Domain:
        return self.layer.domain

    @property
    def size(self) -> int:
        """How many different inputs it has."""
        return int(self.domain.size ** len(self.inputs))

    def __call__(self, x: Values) -> Values:
        whole = np.zeros((len(x), self.layer.width), self.domain.dtype)
        whole[:, self.inputs] = x
        return self.layer(whole)[:, self.outputs]

    def elements(self, numbers: Values) -> Values:
        """The inputs with these numbers. The first element is the most significant digit."""
        q, places = np.uint64(self.domain.size), np.arange(len(self.inputs), dtype=np.uint64)[::-1]
        digits: Values = numbers.astype(np.uint64)[:, None] // q**places % q
        return digits.astype(self.domain.dtype)

    def table(self) -> Values:
        """The number of the output, for each number of an input."""
        places = self.domain.size ** np.arange(len(self.outputs))[::-1]
        batch = max(1, 2**20 // self.layer.width)
        numbers = (np.arange(first, min(first + batch, self.size)) for first in range(0, self.size, batch))
        return np.concatenate([self(self.elements(part)).astype(np.int64) @ places for part in numbers])


@lru_cache(maxsize=256)
def boxes(layer: Part) -> list[Box]:
    """All groups, by their first input. An element that the layer passes on is a group of its own."""
    supports = through(layer, np.array([1 << i for i in range(layer.width)], object), _Support(0))
    groups: list[tuple[int, list[int]]] = []
    for place, support in enumerate(supports):
        outputs = [place]
        for group in [group for group in groups if group[0] & support]:
            groups.remove(group)
            support, outputs = support | group[0], group[1] + outputs
        if support:
            groups.append((support, outputs))
    found = [
        Box(layer, tuple(i for i in range(support.bit_length()) if support >> i & 1), tuple(sorted(outputs)))
        for support, outputs in groups
    ]
    return sorted(found, key=lambda box: box.inputs)


@lru_cache(maxsize=256)
def sboxes(layer: Part) -> dict[Box, int]:
    """The different non-linear groups, each with its number of copies.

    Copies are told by their whole tables if they are small, and else by random inputs.
    """
    nonlinear = output_degrees(layer) > 1
    found = [box for box in boxes(layer) if nonlinear[list(box.outputs)].any()]
    probes = layer.domain.random(np.random.default_rng(0), (_PROBES, layer.width))
    widest = max(found, key=lambda box: len(box.inputs), default=None)
    if widest and widest.size <= _MOST_COMPARED:
        probes = widest.elements(np.arange(widest.size))
    x = np.zeros((len(probes), layer.width), layer.domain.dtype)
    for box in found:
        x[:, box.inputs] = probes[:, : len(box.inputs)]
    y = layer(x)
    copies: dict[tuple[int, bytes], list[Box]] = {}
    for box in found:
        copies.setdefault((len(box.inputs), y[:, box.outputs].tobytes()), []).append(box)
    return {same[0]: len(same) for same in copies.values()}


@lru_cache(maxsize=4096)
def chi_length(layer: Part) -> int | None:
    """s, if the layer applies χ to each of its words and all have s bits. It is compared with χ on random inputs."""
    (s, *others) = {layer.circuit.nodes[i].length for i in (*layer.inputs, *layer.outputs)}
    if others or layer.domain.size != 2 or layer.output_width != layer.width or layer.drawn_operations:
        return None
    x = layer.domain.random(np.random.default_rng(0), (_PROBES, layer.width))
    expected = evaluate(trace(lambda c: chi(c.key(s)), layer.domain), x.reshape(-1, s))
    return s if np.array_equal(layer(x).reshape(-1, s), expected) else None
