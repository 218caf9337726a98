"""The lightest masks that can be found around one drawn layer: upper bounds on the weight of (a, L^T a).

Plain information-set decoding is hopeless at these sizes. Two things make the search work. Masks of period p form a
code of length 2bp, small enough to decode. And light masks tend to be zero on the internal wires that would spread
them, such as a mixer's parity: the code can be shortened on those, or they can be solved for by Cramer's rule.
Dense matrices across the words have no such wires. There the light masks are a single bit in the middle of the layer.
"""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from statistics import median_low

import numpy as np

from analysis.rotations.columns import through_one_bit
from analysis.rotations.network import Network, times
from ciphers.model.domain import Values
from ciphers.model.linalg import set_bits
from fhe_common.numbers import divisors

Rows = list[list[int]]  # as Network.transposed gives them

_MOST_CONDITIONS = 6  # t conditions give determinants of t! terms
_MOST_DIMENSION = 512
_FEWEST_COPIES = 6  # of a period in a word. Modulo a longer period, a sampler may keep the words apart.
_WORD_SETS = 126
_CODES = 8  # shortened in different ways, for one period
_MOST_PAIRS = 500_000  # of rows, over all the information sets of a code
_ROWS_AT_ONCE = 32  # whose sums with all later rows stay in the cache
_DIMENSION_A_SET = 4  # a code gets one more information set for so many dimensions


def weight(network: Network, rows: Rows, mask: Sequence[int]) -> int:
    """Of a mask on the output words, together with the mask that it gives on the input words."""
    terms = [(row, list(set_bits(word))) for row, word in zip(rows, mask, strict=True) if word]
    total = sum(word.bit_count() for word in mask)
    for atom in range(network.inputs):
        word = 0
        for row, powers in terms:
            word ^= times(row[atom], powers, network.word)
        total += word.bit_count()
    return total


def lightest(
    network: Network, picked: Sequence[int], rng: random.Random, thorough: bool = True
) -> tuple[int, list[int]]:
    """The least weight found for one draw, and its mask on the output words."""
    rows, b = network.transposed(picked), len(network.outputs)
    conditions = _spreading_wires(network, rows)
    masks = [[int(k == j) for k in range(b)] for j in range(b)]
    masks += _by_determinants(network, conditions, rng, _WORD_SETS if thorough else 3)
    masks += through_one_bit(network, picked)
    short = (period for period in divisors(network.word) if period * _FEWEST_COPIES <= network.word)
    masks += (_best_pair(network, rows, period) for period in short if b * period <= _MOST_DIMENSION)
    best = min((weight(network, rows, mask), mask) for mask in masks if any(mask))
    for period in divisors(network.word) if thorough else [1]:
        if b * period <= _MOST_DIMENSION and network.word // period < best[0]:
            decoded = _by_decoding(network, rows, conditions, period, rng)
            best = min([best, *((weight(network, rows, mask), mask) for mask in decoded)])
    return best


@lru_cache(maxsize=4096)
def usual_weight(network: Network) -> int:
    """A quick upper bound that most draws meet."""
    rng = random.Random(0)
    draws = ([rng.randrange(count) for count in network.options] for _ in range(3))
    return median_low(lightest(network, picked, rng, thorough=False)[0] for picked in draws)


def _spreading_wires(network: Network, rows: Rows) -> list[list[int]]:
    """The masks, as linear in the output words, of the levels of gates that few conditions switch off."""
    levels = [list(dict.fromkeys(tuple(row[atom] for row in rows) for atom in level)) for level in network.levels]
    return [list(wire) for level in levels if 2 * len(level) < max(3, len(rows) - 1) for wire in level if any(wire)]


def _by_determinants(network: Network, conditions: Rows, rng: random.Random, sets: int) -> Iterator[list[int]]:
    """t conditions on t + 1 words are solved by their t×t minors."""
    b = len(network.outputs)
    size = min(len(conditions), b - 1, _MOST_CONDITIONS)
    runs = [conditions[start : start + size] for start in range(len(conditions) - size + 1)] if size else []
    for run in runs:
        powers = [[list(set_bits(entry)) for entry in condition] for condition in run]

        @cache
        def minor(words: tuple[int, ...], powers: list[list[list[int]]] = powers) -> int:
            total = int(not words)
            for i, word in enumerate(words):
                total ^= times(minor(words[:i] + words[i + 1 :]), powers[len(words) - 1][word], network.word)
            return total

        count = max(1, sets // len(runs))
        every = math.comb(b, size + 1) <= count
        drawn = (tuple(sorted(rng.sample(range(b), size + 1))) for _ in range(count))
        for words in itertools.combinations(range(b), size + 1) if every else drawn:
            yield [minor(tuple(k for k in words if k != j)) if j in words else 0 for j in range(b)]


def _folded(polynomials: Rows, s: int, period: int) -> Values:
    """Row (k, t) is what the mask X^t on word k gives, modulo X^period + 1.

    A periodic mask is a folded one times the sum of X^(period·i), so it meets the layer as the folded one does.
    """
    b, data = len(polynomials), b"".join(entry.to_bytes(-(-s // 8), "little") for row in polynomials for entry in row)
    bits = np.unpackbits(np.frombuffer(data, np.uint8).reshape(b, -1, -(-s // 8)), -1, s, "little")
    folded = np.bitwise_xor.reduce(bits.reshape(b, -1, s // period, period), axis=2)
    turns = (np.arange(period) - np.arange(period)[:, None]) % period
    return np.reshape(folded[:, :, turns].transpose(0, 2, 1, 3), (b * period, -1))


def _repeated(bits: Values, s: int, period: int) -> list[int]:
    """The mask on whole words, from one period of each."""
    words = np.tile(bits.reshape(-1, period), s // period)
    return [int.from_bytes(np.packbits(word, bitorder="little").tobytes(), "little") for word in words]


def _best_pair(network: Network, rows: Rows, period: int) -> list[int]:
    """The lightest mask of two bits in a period. Among many words, two are often rotated alike modulo a short one."""
    images = _folded([row[: network.inputs] for row in rows], network.word, period)
    weights = np.count_nonzero(images[::period, None] ^ images, axis=2)
    weights[np.arange(len(rows)), np.arange(len(rows)) * period] = images.size
    word, other = divmod(int(np.argmin(weights)), len(images))
    return _repeated(np.isin(np.arange(len(images)), [word * period, other]), network.word, period)


def _by_decoding(network: Network, rows: Rows, conditions: Rows, period: int, rng: random.Random) -> list[list[int]]:
    """The best mask of a period by Lee and Brickell's method, on the whole code and on shortened ones in turn."""
    b, s = len(rows), network.word
    code = np.hstack([np.eye(b * period, dtype=np.uint8), _folded([row[: network.inputs] for row in rows], s, period)])
    generator, found = np.random.default_rng(rng.getrandbits(32)), []
    for attempt in range(min(_CODES, 2 + b * period // 16)):
        zero = conditions[: b - 1] if attempt else []
        idle = rng.sample(range(b), rng.randint(0, (b - len(zero)) // 2)) if attempt > 2 else []
        wires = zero + [[int(k == j) for k in range(b)] for j in idle]
        shortened = _folded([list(each) for each in zip(*wires, strict=True)], s, period) if wires else code[:, :0]
        order = generator.permutation(code.shape[1])
        if (word := _lee_brickell(shortened, code[:, order], generator)) is not None:
            found.append(word[np.argsort(order)])
    return [_repeated(min(found, key=np.count_nonzero)[: b * period], s, period)] if found else []


def _lee_brickell(zero: Values, code: Values, rng: np.random.Generator) -> Values | None:
    """The lightest sum of one or two rows of reduced bases of the words whose part in `zero` vanishes."""
    size = -(-code.shape[1] // 64) * 8
    packed = np.zeros((len(code), size), np.uint8)
    packed[:, : -(-code.shape[1] // 8)] = np.packbits(code, axis=1)
    pivots: dict[int, int] = {}
    for data in np.hstack([np.packbits(zero, axis=1), packed]):
        row = int.from_bytes(data.tobytes())
        while pivot := pivots.get(row.bit_length()):
            row ^= pivot
        pivots[row.bit_length()] = row
    basis, leading = dict[int, int](), 0  # each row under its highest bit, and the set of those bits
    for top in sorted(top for top in pivots if 0 < top <= 8 * size):
        row = pivots[top]
        while shared := row & leading:
            row ^= basis[shared.bit_length()]
        basis[top], leading = row, leading | 1 << top - 1
    if not basis:
        return None
    words = np.frombuffer(bytearray().join(row.to_bytes(size) for row in [0, *basis.values()]), np.uint8).reshape(
        -1, size
    )
    wide, found = words.view(np.uint64), []
    for _ in range(1 + min(len(basis) // _DIMENSION_A_SET, _MOST_PAIRS // len(basis) ** 2)):
        first, second = _lightest_pair(wide)
        found.append(np.unpackbits(words[first] ^ words[second])[: code.shape[1]])
        for row in rng.integers(1, len(words), 1 + len(basis) // 8).tolist():  # each moves one row's pivot
            (columns,) = np.unpackbits(words[row]).view(bool).nonzero()
            byte, bit = divmod(int(columns[rng.integers(len(columns))]), 8)
            pivot, (holders,) = wide[row].copy(), (words[:, byte] & (128 >> bit) != 0).nonzero()
            wide[holders] = wide.take(holders, axis=0) ^ pivot
            wide[row] = pivot
    return min(found, key=np.count_nonzero)


def _lightest_pair(rows: Values) -> tuple[int, int]:
    """The first two different packed rows whose sum has the least weight."""
    columns, lightest = np.ascontiguousarray(rows.T), []
    for start in range(0, len(rows) - 1, _ROWS_AT_ONCE):
        sums = columns[:, start : start + _ROWS_AT_ONCE, None] ^ columns[:, None, start:]
        weights = np.bitwise_count(sums).sum(axis=0, dtype=np.uint16)
        np.fill_diagonal(weights, np.iinfo(np.uint16).max)
        first, second = divmod(int(weights.argmin()), weights.shape[1])
        lightest.append((weights[first, second], start + first, start + second))
    return min(lightest)[1:]
