"""Information-set decoding, for the trails with few active S-boxes among the solutions of some parity checks.

An *inner* S-box of a window of rounds has six columns in the checks, for the bits that enter and leave it. An *edge*
S-box lies in the window's first or last round, and has three. A trial picks some S-boxes at random, and eliminates
their columns. It then finds every solution that has at most three more active S-boxes: it eliminates one of them, and
looks for a collision between the values of the other two.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, combinations, pairwise

import numpy as np

from analysis.finding import Unsupported
from ciphers.model.domain import GF2, Values
from ciphers.model.linalg import as_integers, echelon, pack, set_bits, unpack

_KEPT = 32  # So many checks are left after a trial's elimination, and they fill one machine word.
_OUTSIDE = 3
_BATCH = 128
_LEAST_SHARE = 0.002
_MOST_RELATIONS = 20
_WORK_OF_A_COLLISION = 100_000
# A three-bit S-box like LowMC's joins an input to an output if their inner product is 1, in suitable bases.
_INPUTS, _OUTPUTS = np.array([(a, b) for a in range(8) for b in range(8) if (a & b).bit_count() % 2]).T

Suspects = tuple[list[int], set[frozenset[int]]]  # The S-boxes that a trial picked, and others that may depend on them.


@dataclass(frozen=True)
class Decoder:
    """The S-boxes are numbered with the inner ones first, and so are their columns."""

    checks: int
    inner: int
    edge: int

    @property
    def is_possible(self) -> bool:
        return self.checks >= _KEPT

    @cached_property
    def picks(self) -> dict[tuple[int, int], float]:
        """The share of the trials that pick so many inner S-boxes, and so many at the edges."""
        columns, shares = self.checks - _KEPT, dict[tuple[int, int], float]()
        part = columns / (6 * self.inner + 3 * self.edge)
        for edge in range(self.edge + 1):
            inner = min(self.inner, max(0, columns - 3 * edge) // 6)
            pick = inner, min(self.edge, (columns - 6 * inner) // 3)
            chance = math.comb(self.edge, edge) * part**edge * (1 - part) ** (self.edge - edge)
            shares[pick] = shares.get(pick, 0.0) + chance
        return {pick: share for pick, share in shares.items() if share > _LEAST_SHARE}

    @property
    def work(self) -> float:
        """Of one trial, roughly in operations on machine words."""
        picked = max(self.picks, key=self.picks.__getitem__)
        inner, edge = self.inner - picked[0], self.edge - picked[1]
        values = len(_INPUTS) * inner + 7 * edge
        collisions = (inner * 2**6 + edge * 2**3) * values**2 / 6 / 2**_KEPT
        elimination = self.checks**2 * (6 * self.inner + 3 * self.edge) / 256
        return float((inner + edge) * values / 2 + elimination + collisions * _WORK_OF_A_COLLISION)

    def chance(self, active: int) -> float:
        """That one trial finds a given solution with so many active S-boxes, wherever these are."""
        splits = range(max(0, active - self.edge), min(active, self.inner) + 1)
        return min((self._chance(inner, active - inner) for inner in splits), default=1.0)

    def _chance(self, inner: int, edge: int) -> float:
        return sum(
            share * _left_out(i, inner, pick[0], self.inner) * _left_out(j, edge, pick[1], self.edge)
            for pick, share in self.picks.items()
            for i in range(min(inner, _OUTSIDE) + 1)
            for j in range(min(edge, _OUTSIDE - i) + 1)
        )

    def solutions(self, checks: Values, trials: int, rng: np.random.Generator) -> Iterator[list[int]]:
        """The solutions that the trials find and the S-boxes allow, each as the columns at which it is 1."""
        count = checks.shape[1]
        # Each column carries its own number in its lowest bits, so a sum that cancels names its terms.
        tagged = [column << count | 1 << i for i, column in enumerate(as_integers(checks.T))]
        ends = [*range(0, 6 * self.inner, 6), *range(6 * self.inner, count + 1, 3)]
        of_box = [tagged[start:stop] for start, stop in pairwise(ends)]
        for picked, choices in self._suspects(checks, trials, rng):
            shared = echelon(column for box in picked for column in of_box[box]).values()
            for boxes in choices:
                basis = echelon(chain(shared, *(of_box[box] for box in boxes)))
                relations = [vector for length, vector in basis.items() if length <= count]
                yield from (list(set_bits(each)) for each in _spanned(relations) if self._is_allowed(each))

    @cached_property
    def _first_bits(self) -> int:
        return sum(1 << 6 * box for box in range(self.inner))

    def _is_allowed(self, solution: int) -> bool:
        either, both = solution | solution >> 3, solution & solution >> 3
        active, joined = either | either >> 1 | either >> 2, both ^ both >> 1 ^ both >> 2
        return not (active ^ joined) & self._first_bits

    def _suspects(self, checks: Values, trials: int, rng: np.random.Generator) -> Iterator[Suspects]:
        mixing = np.tril(GF2.random(rng, (self.checks, self.checks)), -1) | np.eye(self.checks, dtype=np.uint8)
        rows = pack(GF2.apply(checks.T, mixing))  # Only the last checks are kept, so these must not be sparse.
        for (inner, edge), share in self.picks.items():
            count = math.ceil(share * trials)
            for done in range(0, count, _BATCH):
                yield from self._batch(rows, min(_BATCH, count - done), inner, edge, rng)

    def _batch(self, rows: Values, trials: int, inner: int, edge: int, rng: np.random.Generator) -> Iterator[Suspects]:
        inners, edges = (rng.permuted(np.tile(np.arange(n), (trials, 1)), axis=1) for n in (self.inner, self.edge))
        picked = np.hstack([inners[:, :inner], self.inner + edges[:, :edge]]).tolist()
        others = np.hstack([inners[:, inner:], self.inner + edges[:, edge:]]).tolist()
        left, independent = _eliminated(rows, self._columns(inners[:, :inner], edges[:, :edge]))
        words = pack(unpack(left, 6 * self.inner + 3 * self.edge).swapaxes(1, 2))[..., 0].astype(np.uint32)
        words = np.take_along_axis(words, self._columns(inners[:, inner:], edges[:, edge:]), axis=1)
        choices = [set[frozenset[int]]() if alone else {frozenset[int]()} for alone in independent]
        for trial, places in _triples(words, self.inner - inner):
            choices[trial].add(frozenset(others[trial][place] for place in places))
        return (each for each in zip(picked, choices, strict=True) if each[1])

    def _columns(self, inners: Values, edges: Values) -> Values:
        parts = 6 * inners[..., None] + np.arange(6), 6 * self.inner + 3 * edges[..., None] + np.arange(3)
        return np.hstack([part.reshape(len(part), -1) for part in parts])


def _spanned(relations: list[int]) -> list[int]:
    """All their sums, but for the empty one."""
    if len(relations) > _MOST_RELATIONS:
        raise Unsupported("a few of its S-boxes are tied by more relations than random matrices would give")
    sums = [0]
    for relation in relations:
        sums += [each ^ relation for each in sums]
    return sums[1:]


@lru_cache(maxsize=2**16)
def _left_out(count: int, active: int, picked: int, among: int) -> float:
    """The chance that exactly `count` of the active S-boxes are not picked."""
    return math.comb(among - picked, count) * math.comb(picked, active - count) / math.comb(among, active)


def _eliminated(rows: Values, columns: Values) -> tuple[Values, Values]:
    """For each row of `columns`, sums of the packed checks that are zero there, and whether it is independent."""
    trials, independent = np.arange(len(columns)), np.ones(len(columns), bool)
    sums = np.tile(rows.T, (len(columns), 1, 1))
    for done, column in enumerate(columns.T):
        rest = sums[:, :, done:]
        bits = rest[trials, column // 64] >> (column % 64).astype(np.uint64)[:, None] & np.uint64(1)
        independent &= bits.any(axis=1)
        place = bits.argmax(axis=1)
        rest ^= rest[trials, :, place][:, :, None] & -bits[:, None]
        rest[trials, :, place] = rest[:, :, 0]
    return sums[:, :, -_KEPT:].swapaxes(1, 2), independent


def _triples(words: Values, inner: int) -> Iterator[tuple[int, list[int]]]:
    """Each trial with up to three of its S-boxes whose values can sum to zero. A word is a column of the checks."""
    trials, place = len(words), 0
    while words.shape[1]:
        size, inner, reduced = 6 if inner else 3, max(0, inner - 1), words.copy()
        for i in range(size):
            pivot, rest = reduced[:, i : i + 1], reduced[:, i + 1 :]
            rest ^= pivot * ((rest & (pivot & -pivot)) != 0)
        yield from ((trial, [place]) for trial in np.flatnonzero(~reduced[:, :size].all(axis=1)).tolist())
        words = words[:, size:]
        sums = _sums(reduced[:, size:].reshape(trials, words.shape[1] // 3, 3))
        both = sums[:, _INPUTS, : 2 * inner : 2] ^ sums[:, _OUTPUTS, 1 : 2 * inner : 2]
        zero = np.zeros(trials, words.dtype)  # A value that collides with it needs no third S-box.
        values = np.hstack([part.reshape(trials, -1) for part in (both, sums[:, 1:, 2 * inner :], zero)])
        later = np.arange(place + 1, place + 1 + sums.shape[2] - inner)
        owners = np.concatenate([np.tile(later[:inner], len(_INPUTS)), np.tile(later[inner:], 7), [place]])
        ordered = np.sort(values)
        equal = ordered[:, 1:] == ordered[:, :-1]
        for trial in np.flatnonzero(equal.any(axis=1)).tolist():
            for value in set(ordered[trial, 1:][equal[trial]].tolist()):
                yield from ((trial, [place, *two]) for two in combinations(owners[values[trial] == value].tolist(), 2))
        place += 1


def _sums(triples: Values) -> Values:
    """From (trial, triple, 3) to (trial, 8, triple): the sums of all subsets of each triple."""
    sums = np.zeros((len(triples), 8, triples.shape[1]), triples.dtype)
    for i in range(3):
        sums[:, 2**i : 2 ** (i + 1)] = sums[:, : 2**i] ^ triples[:, None, :, i]
    return sums
