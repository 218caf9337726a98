"""How much of the key an attacker needs to reach the end of a distinguisher through the rounds outside it.

Each side of a distinguisher is seen from within: an *inner* state lies towards the distinguisher, and an *outer* one
towards the plaintext or the ciphertext. A key element must be known only where it enters a product. Elsewhere it passes
linearly, and merges with a key further in, or drops out of the distinguisher's sum, difference or sign.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, cycle, islice, pairwise, repeat, takewhile
from typing import NamedTuple

import numpy as np

from analysis.block_ciphers.key_ranks import bits_to_guess
from analysis.block_ciphers.keyed import SPARE, keyed_layers
from analysis.finding import Unsupported
from analysis.structure.cipher import CipherStructure, structure_of
from analysis.structure.counting import log2_monomials
from analysis.structure.matching import matching
from analysis.structure.sbox import Sbox
from analysis.structure.window import Window
from analysis.structure.wires import Flags, Ids
from ciphers.design import Block, Design, Direction
from ciphers.model.domain import Domain, Values
from ciphers.model.linalg import from_digits, solve

_MOST_DEGREE = 2**12  # Linearization is not counted beyond it.
_MATCHED_LAYERS = 7


class Reads(NamedTuple):
    """For each result of a map, a row that flags the arguments which it reads at all, and those in its products."""

    at_all: Flags
    in_products: Flags


class Step(NamedTuple):
    """An affine layer, and the non-linear layer beyond it."""

    affine: Window
    sbox: Sbox
    renumbering: Ids | None = None  # For each element of the step before, its number here, if that is another.


class Peeled(NamedTuple):
    """What it takes to cross some outer layers, for each of several ends."""

    key_bits: Values
    log2_monomials: Values  # of the key, in one element of the end
    differing_bits: Values  # of the outer state, which a difference at the end may reach


@dataclass(frozen=True, eq=False)
class Side:
    """The layers after, or else before, the first `cut` non-linear layers of a direction."""

    design: Design
    direction: Direction
    cut: int
    after: bool

    @cached_property
    def structure(self) -> CipherStructure:
        structure = structure_of(self.design, self.direction)
        if len(structure) < 2 or not structure.is_spn or not all(layer.is_square for layer in structure.affine):
            raise Unsupported("it is not a series of two or more layers that each replace the whole block")
        if any(layer.drawn_nodes for layer in structure.layers):
            raise Unsupported("the key or the nonce changes its layers by more than a sum")
        return structure

    @property
    def layers_a_round(self) -> float:
        return len(self.structure) / (self.design.rounds or len(self.structure))

    def outwards(self, window: Window) -> tuple[Values, Values]:
        """The matrix of an affine window from its inner to its outer state, and its inverse. They act on digits."""
        forward, backward = _both_ways(window, self.design)
        return (forward, backward) if self.after else (backward, forward)

    @cached_property
    def steps(self) -> list[Step]:
        """From the distinguisher outwards. Past the cipher's end, its outermost round is repeated."""
        structure, count = self.structure, len(self.structure)
        period = min(math.ceil(self.layers_a_round), count - 1)
        own = range(self.cut, count) if self.after else range(self.cut, 0, -1)
        last = range(count - period, count) if self.after else range(period, 0, -1)
        steps, repeated = (
            [Step(structure.affine[i], structure.sboxes[i if self.after else i - 1]) for i in places]
            for places in (own, last)
        )
        if (renumbering := _renumbering(structure, period, self.after)) is None:
            return steps
        repeated[0] = repeated[0]._replace(renumbering=renumbering)
        return [*steps, *islice(cycle(repeated), count - len(steps))]

    def across(self, step: Step) -> tuple[Values, Values]:
        """What `outwards` gives for the affine layer of a step, in the numbering of the step before."""
        outward, inward = self.outwards(step.affine)
        if step.renumbering is None:
            return outward, inward
        digits = np.arange(len(outward)).reshape(self.structure.state, -1)[step.renumbering].ravel()
        return outward[:, digits], inward[digits]

    def carry(self, vectors: Values, edge: Window, masks: bool) -> Values:
        """Rows of digits on the text beyond `edge`, as they are at the first non-linear layer of this side.

        `edge` is the affine window between that text and the distinguisher's own outermost non-linear layer.
        """
        prime = Domain(self.structure.field.p)
        if not self.steps:
            return vectors.astype(prime.dtype)
        (to_text, from_text), (outward, inward) = self.outwards(edge), self.across(self.steps[0])
        first, second = (to_text.T, inward.T) if masks else (from_text, outward)
        return prime.apply(second, prime.apply(first, vectors.astype(prime.dtype)))

    def elements(self, digits: Values) -> Flags:
        """For rows of digits, which elements are not zero."""
        return np.asarray(digits.reshape(len(digits), self.structure.state, -1).any(axis=2))

    def peel(self, needed: Flags, differing: Flags) -> Iterator[Peeled]:
        """For one, two and more layers. A row has the elements whose values are `needed`, and those that differ.

        A pair of texts is checked by the values that meet its difference in a product, layer by layer.
        """
        field, degree = self.structure.field, 1
        guessed, monomials = np.zeros(len(needed)), np.zeros(len(needed))
        schedule = chain(_bits_by_schedule(self.design, self.after == (self.direction == "encrypt")), repeat(math.inf))
        for count, (step, by_schedule) in enumerate(zip(self.steps, schedule, strict=False)):
            if count:
                outward, inward = (self.elements(self.elements(each).T).T for each in self.across(step))
                needed, differing = _reached(needed, inward), _reached(differing, outward.T)
            to_outer, to_inner = _reads(step.sbox) if self.after else _reads(step.sbox)[::-1]
            needed = needed | _reached(_reached(differing, to_outer.in_products.T), to_outer.in_products)
            keys = np.count_nonzero(_reached(needed, to_inner.in_products), axis=1)
            least, most = self._inverse_degrees
            degree *= most if count else least
            guessed = guessed + keys * math.log2(field.size)
            monomials = monomials + [_log2_monomials(size, degree, field.size) for size in keys.tolist()]
            needed, differing = _reached(needed, to_inner.at_all), _reached(differing, to_outer.at_all.T)
            yield Peeled(np.minimum(guessed, by_schedule), monomials, differing.sum(axis=1) * math.log2(field.size))

    @cached_property
    def _inverse_degrees(self) -> tuple[int, int]:
        """The least and the largest degree above 1 in the layers of the opposite direction, if that is written out."""
        with suppress(Unsupported):
            if self.design.decryptable:
                opposite = structure_of(self.design, "decrypt" if self.direction == "encrypt" else "encrypt")
                degrees = {int(degree) for layer in set(opposite.nonlinear) for degree in layer.degrees} - {0, 1}
                return min(degrees, default=2), max(degrees, default=2)
        return _MOST_DEGREE + 1, _MOST_DEGREE + 1


@lru_cache(maxsize=16)
def _renumbering(structure: CipherStructure, period: int, at_end: bool) -> Ids | None:
    """For each element beyond the outermost non-linear layer, its like `period` layers further in.

    The elements are matched by their links to the next few layers, or where those differ, by the S-boxes alone. They
    are first sorted by their values on some texts, so that no choice depends on how the circuit numbers them.
    """
    windows = structure.layers[1:-1][:: -1 if at_end else 1][: 2 * period + _MATCHED_LAYERS]
    states = [window.targets if at_end else window.given for window in windows]
    states.append(windows[-1].given if at_end else windows[-1].targets)
    design, rng = structure.design, np.random.default_rng(0)
    key, texts = (word.domain.random(rng, (SPARE, word.length)) for word in (design.key, design.plaintext))
    values = structure.wires.values(np.concatenate(states), key, texts, design.draw([Block(0, 0)]))
    orders = [np.lexsort(each.astype(np.uint64)) for each in np.split(values, len(states), axis=1)]
    links = [
        (_links(window, design).T if at_end else _links(window, design))[np.ix_(inner, outer)]
        for window, (outer, inner) in zip(windows, pairwise(orders), strict=True)
    ]
    for depth in (len(links) - 2 * period, 1):
        if (found := matching(links[:depth], links[2 * period :][:depth])) is not None:
            return np.asarray(orders[2 * period][found][np.argsort(orders[0])])
    return None


def _links(window: Window, design: Design) -> Values:
    """For each output of a layer and each input, a number that says how the one reads the other."""
    if window.is_affine:
        matrix, degree = _both_ways(window, design)[0], window.field.degree
        return from_digits(window.field, matrix[:, ::degree].T).T
    links = np.zeros((len(window.targets), len(window.given)), np.uint64)
    for box in window.sbox.parts:
        links[np.ix_(box.outputs, box.inputs)] = _box_links(box.sbox)
    return links


@lru_cache(maxsize=256)
def _box_links(sbox: Sbox) -> Values:
    """A sum over the monomials of the output that hold the input, which tells their degrees apart."""
    links = np.full((len(sbox.outputs), sbox.width), (sbox.power_exponent or 1) % 2**63, np.uint64)
    with suppress(Unsupported):
        for output, terms in enumerate(sbox.polynomials):
            for term in terms:
                links[output, list(term)] += np.uint64(len(term) ** 5)
    return links


@lru_cache(maxsize=16)
def _bits_by_schedule(design: Design, at_ciphertext: bool) -> list[float]:
    """The bits that fix the outer one, two and more round keys, while these are fewer than the whole key."""
    with suppress(Unsupported):
        cipher, whole = keyed_layers(design, 0), design.key.length * math.log2(design.key.domain.size)
        order = range(len(cipher), 0, -1) if at_ciphertext else range(len(cipher))
        return list(takewhile(lambda bits: bits < whole - 1, bits_to_guess(cipher, order)))
    return []


def _log2_monomials(variables: int, degree: int, q: int) -> float:
    return log2_monomials(variables, degree, q) if degree <= _MOST_DEGREE else variables * math.log2(q)


def _reached(rows: Flags, links: Flags) -> Flags:
    return np.asarray(rows.astype(np.float32) @ links.astype(np.float32) > 0)


@lru_cache(maxsize=256)
def _both_ways(window: Window, design: Design) -> tuple[Values, Values]:
    prime = Domain(window.field.p)
    matrix = window.matrix(design.draw([Block(0, 0)])).astype(prime.dtype)
    inverse = solve(prime, matrix, np.eye(len(matrix), dtype=prime.dtype)) if window.is_square else None
    if inverse is None:
        raise Unsupported("one of its linear layers is not invertible")
    return matrix, inverse.astype(prime.dtype)


@lru_cache(maxsize=16)
def _reads(layer: Sbox) -> tuple[Reads, Reads]:
    """Of a non-linear layer, and of its inverse."""
    whole = np.zeros((2, 2, layer.width, layer.width), bool)
    for box in layer.parts:
        forward, backward = _box_reads(box.sbox)
        whole[0][:, np.array(box.outputs)[:, None], list(box.inputs)] = forward
        whole[1][:, np.array(box.inputs)[:, None], list(box.outputs)] = backward
    return Reads(*whole[0]), Reads(*whole[1])


@lru_cache(maxsize=256)
def _box_reads(sbox: Sbox) -> tuple[Flags, Flags]:
    """An input that an output adds to inputs that are known follows from these. Any other may read all outputs."""
    if sbox.width != len(sbox.outputs):
        raise Unsupported("one of its S-boxes is no bijection")
    forward, backward = np.ones((2, 2, sbox.width, sbox.width), bool)
    forward[1] = backward[1] = not sbox.is_affine
    with suppress(Unsupported):
        polynomials = sbox.polynomials
        forward[:] = False
        for output, terms in enumerate(polynomials):
            for term in terms:
                forward[: 1 + (len(term) > 1), output, list(term)] = True
        unknown = np.ones(sbox.width, bool)
        while len(ready := np.flatnonzero(((forward[0] & unknown).sum(axis=1) == 1) & ~(forward[1] & unknown).any(1))):
            at_all, in_products = forward[:, ready[0]]
            (solved,), known = np.flatnonzero(at_all & unknown), at_all & ~unknown
            backward[0, solved] = backward[0, known].any(axis=0) | (np.arange(sbox.width) == ready[0])
            backward[1, solved] = backward[1, known].any(axis=0) | backward[0, in_products].any(axis=0)
            unknown[solved] = False
    return forward, backward
