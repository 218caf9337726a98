"""Linear layers made of column parity mixers and word rotations, as Fasta's are.

Words of s bits are polynomials modulo X^s + 1. A mixer adds θ·u to each of the b words, where u is their sum. Its
matrix I + θJ has determinant 1 + bθ, so it is singular exactly when b is odd and 1 + θ shares a factor with X^s + 1.
For even b it is its own inverse. Bit k of a θ stands for a rotation by k.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from analysis.structure.stages import Part
from ciphers.model.circuit import Amount, Op

Options = tuple[int, ...]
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
                for tap in sorted({tap for theta in thetas for tap in _taps(theta)}):
                    rows = each[np.array([theta >> tap & 1 for theta in thetas], bool)[drawn]]
                    added[rows] ^= doubled[rows, tap : tap + s]
                state ^= added
        columns = np.ascontiguousarray(state.transpose(1, 0, 2))[..., None].view(np.uint8)
        return np.unpackbits(columns, axis=-1, count=b, bitorder="little")


def _taps(theta: int) -> list[int]:
    return [k for k in range(theta.bit_length()) if theta >> k & 1]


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
            return SingularMixer(mixer, _taps(theta), [int(cofactor[-i % s]) for i in range(s)])
    return None


@lru_cache(maxsize=4096)
def mixer_layer(stage: Part) -> MixerLayer | None:
    """The stage as mixers and rotations, or None if it is anything else."""
    graph = stage.circuit.nodes
    s, b = graph[stage.inputs[0]].length, len(stage.inputs)
    if stage.domain.size != 2 or not 2 <= b <= MOST_WORDS or any(graph[i].length != s for i in stage.inputs):
        return None
    state = set(stage.state_nodes) | set(stage.inputs)
    thetas: list[Options] = []
    shifts: list[list[Options]] = [[(0,)] * b]
    choices: list[str] = []  # the last one belongs to the open mixer, once that has drawn
    drawing = False
    # A value is a set of words, as a bit mask, plus θ times the parity, with one θ for each option.
    values: dict[int, tuple[int, Options]] = {i: (1 << k, (0,)) for k, i in enumerate(stage.inputs)}
    mixed: dict[int, tuple[int, Options]] = {}
    for i in stage.state_nodes:
        node = graph[i]
        operands = [j for j in node.operands if j in state]
        if node.op not in (Op.ADD, Op.SUBTRACT, Op.ROTATE) or not all(j in values for j in operands):
            return None
        words, theta = values[operands[0]]
        if node.op is Op.ROTATE:
            drawn = isinstance(node.attribute, Amount)
            options = node.held(Amount).options if drawn else (node.held(int),)
            if drawn and not (drawing and not words and choices[-1] == node.held(Amount).choice):
                if drawing:
                    return None
                choices.append(node.held(Amount).choice)
                drawing = not words
            if words:
                k = words.bit_length() - 1
                if words != 1 << k or any(theta) or mixed or shifts[-1][k] != (0,):
                    return None
                shifts[-1][k] = options
                values = {j: value for j, value in values.items() if not value[0] & words and not any(value[1])}
            else:
                theta = tuple((t << r | t >> (s - r)) & (2**s - 1) for t, r in _pairs(theta, options))
        elif len(operands) == 2:
            words ^= values[operands[1]][0]
            theta = tuple(t ^ other for t, other in _pairs(theta, values[operands[1]][1]))
            if words == 2**b - 1:
                words, theta = 0, tuple(t ^ 1 for t in theta)
        values[i] = words, theta
        if words.bit_count() == 1 and any(theta):
            mixed[words] = i, theta
            if len(mixed) == b and all(other == theta for _, other in mixed.values()):
                thetas.append(theta)
                shifts.append([(0,)] * b)
                values, mixed, drawing = {j: (word, (0,)) for word, (j, _) in mixed.items()}, {}, False
    complete = [values.get(i) for i in stage.outputs] == [(1 << k, (0,)) for k in range(b)]
    if not (complete and thetas and len(set(choices)) == len(choices)):
        return None
    return MixerLayer(s, tuple(thetas), tuple(map(tuple, shifts)))


def _pairs(first: Options, second: Options) -> list[tuple[int, int]]:
    """Option by option; a single value stands for all."""
    return [(first[i % len(first)], second[i % len(second)]) for i in range(max(len(first), len(second)))]
