"""The S-boxes of a layer: the smallest groups of elements that it mixes."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from analysis.structure.gates import joined, scalarise
from analysis.structure.linear_algebra import ones
from analysis.structure.propagation import BitRules, Measure, Rules, Support, propagate
from analysis.structure.stages import Part
from analysis.structure.traced_boxes import Function, connected, to_digits
from ciphers.components.nonlinear import chi
from ciphers.model.clear import evaluate
from ciphers.model.domain import Domain, Values
from ciphers.model.trace import trace

MOST_WIDTH = 2**14  # finding the groups takes memory that grows with its square
_PROBES = 64
_MOST_COMPARED = 2**10


def _by_word(part: Part, values: Measure) -> dict[int, Measure]:
    edges = np.cumsum([part.circuit.nodes[i].length for i in part.inputs])[:-1]
    return dict(zip(part.inputs, np.split(values, edges), strict=True))


def through(part: Part, start: Measure, rules: Rules) -> Measure:
    """A measure of a part's input, carried to its output."""
    known = propagate(part.circuit, _by_word(part, start), rules, part.nodes)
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

    def elements(self, numbers: Values) -> Values:
        """The inputs with these numbers. The first element is the most significant digit."""
        return to_digits(numbers, self.domain.size, len(self.inputs))[:, ::-1].astype(self.domain.dtype)

    def table(self) -> Values:
        """The number of the output, for each number of an input."""
        places, rows = self.domain.size ** np.arange(len(self.outputs))[::-1], []
        for numbers in np.array_split(np.arange(self.size), 1 + self.size * self.layer.width // 2**20):
            x = np.zeros((len(numbers), self.layer.width), self.domain.dtype)
            x[:, self.inputs] = self.elements(numbers)
            rows.append(self.layer(x)[:, self.outputs].astype(np.int64) @ places)
        return np.concatenate(rows)

    def function(self) -> Function:
        """Its gates, for a layer without drawn operations."""
        layer, first = self.layer, len(self.inputs)
        chosen = _by_word(layer, np.isin(np.arange(layer.width), self.inputs))
        graph = scalarise(joined(layer.circuit, layer.outputs, layer.round), chosen)
        return Function(self.domain, first, tuple(graph.gates[first:]), tuple(graph.outputs[i] for i in self.outputs))


@lru_cache(maxsize=256)
def boxes(layer: Part) -> list[Box]:
    """All groups, by their first input. An element that the layer passes on is a group of its own."""
    supports = through(layer, np.array([1 << i for i in range(layer.width)], object), Support(0))
    last = {support: place for place, support in enumerate(supports)}  # equal supports are spelt out only once
    links = ((i, [~last[s], *(ones(s) if last[s] == i else ())]) for i, s in enumerate(supports) if s)
    found = [Box(layer, (*ones(np.bitwise_or.reduce(supports[group])),), tuple(group)) for group in connected(links)]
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
