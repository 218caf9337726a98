"""Linear layers made of column parity mixers and word rotations, as Fasta's are.

Words of s bits are polynomials modulo X^s + 1. A mixer adds θ·u to each of the b words, where u is their sum. Its
matrix I + θJ has determinant 1 + bθ, so it is singular exactly when b is odd and 1 + θ shares a factor with X^s + 1.
For even b it is its own inverse. Bit k of a θ stands for a rotation by k.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import xor

import numpy as np
from numpy.typing import NDArray

from analysis.finding import Unsupported
from analysis.rotations.network import Form, Network, rotation_layers
from analysis.structure.cipher import CipherStructure
from ciphers.model.linalg import set_bits

Options = tuple[int, ...]
Terms = frozenset[tuple[int, int]]  # A word as a sum of atoms of a network, each with its rotation.
MOST_WORDS = 64  # a column of the matrix is held in one machine word


@dataclass(frozen=True)
class MixerLayer:
    """All options are drawn independently and uniformly."""

    word: int
    thetas: tuple[Options, ...]  # for each mixer
    shifts: tuple[tuple[Options, ...], ...]  # for each word: before each mixer, and after the last
    apart: tuple[int, ...] = ()  # periods modulo which the sampler never rotates two words alike in all steps

    @property
    def words(self) -> int:
        return len(self.shifts[0])

    @property
    def known_branch(self) -> int:
        """The weight, input and output together, of masks that every drawn layer has.

        Rotations fix the all-ones word, so it passes alone if every θ has even weight, and else in a pair of words.
        A mask passes a mixer unchanged if its words sum to zero. For t mixers that is t linear conditions, and with
        more than t words Cramer's rule solves them by t + 1 determinants of t! terms each.
        """
        alone = all(theta.bit_count() % 2 == 0 for options in self.thetas for theta in options)
        weight, mixers = self.word * (1 if alone else 2), len(self.thetas)
        return 2 * (min(weight, math.factorial(mixers + 1)) if self.words > mixers else weight)

    def first_rows(self, rng: np.random.Generator, count: int) -> NDArray[np.uint8]:
        """`count` drawn matrices: entry [n, k, i, j] says whether bit i of output word k depends on bit 0 of word j."""
        s, b, each = self.word, self.words, np.arange(count)
        dtype = np.min_scalar_type(2**b - 1).newbyteorder("<")

        def rotated(x: NDArray[np.unsignedinteger], amounts: NDArray[np.intp]) -> NDArray[np.unsignedinteger]:
            return np.lib.stride_tricks.sliding_window_view(np.hstack([x, x]), s, axis=1)[np.arange(len(x)), amounts]

        state = np.zeros((b, count, s), dtype)
        state[:, :, 0] = np.array([1 << j for j in range(b)], dtype)[:, None]
        for shifts, thetas in zip(self.shifts, (*self.thetas, ()), strict=True):
            if set(shifts) != {(0,)}:
                amounts = np.concatenate([np.take(k, rng.integers(len(k), size=count)) for k in shifts])
                state = rotated(state.reshape(-1, s), amounts).reshape(b, count, s)
            if thetas:
                parity, drawn = np.bitwise_xor.reduce(state), rng.integers(len(thetas), size=count)
                added, doubled = np.zeros_like(parity), np.hstack([parity, parity])
                for tap in sorted({tap for theta in thetas for tap in set_bits(theta)}):
                    rows = each[np.array([theta >> tap & 1 for theta in thetas], bool)[drawn]]
                    added[rows] ^= doubled[rows, tap : tap + s]
                state ^= added
        columns = np.ascontiguousarray(state.transpose(1, 0, 2))[..., None].view(np.uint8)
        return np.unpackbits(columns, axis=-1, count=b, bitorder="little")


def alike_chances(steps: Iterable[Sequence[Options]], period: int) -> NDArray[np.float64]:
    """Entry [j, k], for j < k, is the chance that words j and k are rotated alike modulo the period in every step."""
    chances = []
    for step in steps:
        amounts = sorted({amount % period for options in step for amount in options})
        places = (np.searchsorted(amounts, [amount % period for amount in options]) for options in step)
        spread = np.array([np.bincount(each, minlength=len(amounts)) / len(each) for each in places])
        chances.append(spread @ spread.T)
    return np.asarray(np.triu(np.prod(chances, axis=0), 1))


@dataclass(frozen=True)
class SingularMixer:
    mixer: int
    taps: list[int]
    kernel_word: list[int]  # with this in every word, the mixer gives zero


@lru_cache(maxsize=4096)
def singular_mixer(layer: MixerLayer) -> SingularMixer | None:
    """A mixer that the layer can draw and that is not invertible, if there is one."""
    from flint import nmod_poly

    if layer.words % 2 == 0:
        return None
    s = layer.word
    modulus = nmod_poly([0, 1], 2) ** s + 1
    where = {theta: mixer for mixer, options in reversed(list(enumerate(layer.thetas))) for theta in options}
    for theta, mixer in where.items():
        common = modulus.gcd(nmod_poly([theta >> k & 1 for k in range(theta.bit_length())], 2) + 1)
        if common.degree() > 0:
            cofactor = modulus // common
            return SingularMixer(mixer, list(set_bits(theta)), [int(cofactor[-i % s]) for i in range(s)])
    return None


@lru_cache(maxsize=4096)
def as_mixers(network: Network) -> MixerLayer | None:
    """The network as mixers with rotations of the words between them, or None if it is anything else.

    Where a word starts is an accident of the spelling. The first gate shows where the input words may start.
    """
    if not 2 <= network.inputs <= MOST_WORDS or len(network.outputs) != network.inputs:
        return None
    starts = sorted({0, *(at for _, at in _terms(network.gates[0].form))})
    return next(filter(None, (_followed(network, start) for start in starts)), None)


def _followed(network: Network, start: int) -> MixerLayer | None:
    """The words are followed through the network as sums of its atoms.

    A gate that rotates their parity is a tap of the next mixer, and a gate that rotates one of them is a rotation
    between two mixers.
    """
    s, b = network.word, network.inputs
    left = {atom: _terms(gate.form) for atom, gate in enumerate(network.gates, b)}
    outputs, words = [_terms(form) for form in network.outputs], [frozenset({(k, start)}) for k in range(b)]
    thetas, shifts, choices = list[Options](), list[tuple[Options, ...]](), list[int]()
    while True:
        step = []
        for k, word in enumerate(words):
            atom = next((atom for atom, form in left.items() if form == word), None)
            step.append((0,) if atom is None else network.gates[atom - b].amounts)
            if atom is not None:
                choices.append(network.gates[atom - b].choice)
                words[k] = frozenset({(atom, 0)})
                del left[atom]
        shifts.append(tuple(step))
        if not left and _up_to_rotation(words, s) == _up_to_rotation(outputs, s):
            break
        parity = reduce(xor, words)
        taps = {atom: network.gates[atom - b] for atom, form in left.items() if form == parity}
        left = {atom: form for atom, form in left.items() if atom not in taps}
        drawn = frozenset((atom, 0) for atom in taps)
        # With two words, another θ would do as well and swap them. The order of trial keeps them in place.
        mixed = [next(iter(left.values()))] if left else (_rotations(outputs[0], [k], s) for k in range(s))
        tried = (_fixed_theta(each ^ drawn, words[::-1] if left else words, s) for each in mixed)
        fixed = next((each for each in tried if each is not None), None)
        if fixed is None or not (fixed or taps) or len(own := {gate.choice for gate in taps.values()}) > 1:
            return None
        choices += own
        amounts = zip(*(gate.amounts for gate in taps.values()), strict=True) if taps else [()]
        thetas.append(tuple(reduce(xor, (1 << k for k in (*fixed, *each)), 0) for each in amounts))
        words = [word ^ _rotations(parity, fixed, s) ^ drawn for word in words]
    return MixerLayer(s, tuple(thetas), tuple(shifts)) if thetas and len(set(choices)) == len(choices) else None


def _terms(form: Form) -> Terms:
    return frozenset((atom, offset) for atom, offsets in form for offset in offsets)


def _rotations(terms: Terms, amounts: list[int], s: int) -> Terms:
    """The sum of a word's rotations by these amounts."""
    return reduce(xor, (frozenset((atom, (at + k) % s) for atom, at in terms) for k in amounts), frozenset())


def _up_to_rotation(words: list[Terms], s: int) -> set[tuple[tuple[int, int], ...]]:
    """Each word in the least of its rotations that put a term of its newest atom at position 0."""

    def least(terms: Terms) -> tuple[tuple[int, int], ...]:
        newest = max(terms, default=(0, 0))[0]
        return min((tuple(sorted(_rotations(terms, [-at], s))) for atom, at in terms if atom == newest), default=())

    return set(map(least, words))


def _fixed_theta(mixed: Terms, words: list[Terms], s: int) -> list[int] | None:
    """The rotations of the words' parity that, added to one of the words, give `mixed`."""
    parity = reduce(xor, words)
    newest, start = max(parity, default=(0, 0))
    for added in (mixed ^ word for word in words):
        amounts = [(at - start) % s for atom, at in added if atom == newest]
        if _rotations(parity, amounts, s) == added:
            return amounts
    return None


def mixers_of(structure: CipherStructure) -> MixerLayer | None:
    """The one family of mixer layers that all affine layers after the first belong to, if there is one."""
    try:
        layer, *others = {as_mixers(each.network) for each in rotation_layers(structure)} or {None}
    except Unsupported:
        return None
    return None if others else layer
