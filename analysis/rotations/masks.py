"""Many light masks of one period, held in arrays.

A *column* is what a mask has at one position of the words: bit k of the column is the mask's bit on word k. Only the
columns that are not zero are stored, so the work does not grow with the length of the words.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from analysis.finding import Unsupported
from analysis.structure.matching import hashed
from analysis.structure.wires import Ids

Mask = frozenset[int]  # one mask: word·period + position, for each of its bits
Terms = frozenset[tuple[int, int]]  # a sum of rotated words: each word, with its offset
Columns = NDArray[np.uint64]
Integer = TypeVar("Integer", bound=np.integer[Any])

MOST_WORDS = 64


def spans(counts: Ids) -> tuple[Ids, Ids]:
    """All pairs (i, j) with j < counts[i], in order."""
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) - (np.cumsum(counts) - counts)[which]


def _divided(numbers: Ids, divisor: int) -> tuple[Ids, Ids]:
    """As `np.divmod`, which is several times slower than a quotient alone."""
    quotients = numbers // divisor
    return quotients, numbers - quotients * divisor


def distinct(values: NDArray[Integer]) -> NDArray[Integer]:
    """In rising order. Asked for the values alone, NumPy hashes them, which is many times slower than sorting."""
    return np.unique(values, return_counts=True)[0]


def small_sets(words: int, most_bits: int, count: int) -> Columns:
    """The first `count` columns that are not zero, by their number of bits and then in dictionary order."""
    sets, following, found = np.zeros(1, np.uint64), np.zeros(1, np.intp), []
    for _ in range(min(words, most_bits)):
        needed = np.searchsorted(np.cumsum(words - following), count) + 1
        which, nth = (each[:count] for each in spans(words - following[:needed]))
        word = following[which] + nth
        sets, following = sets[which] | np.uint64(1) << word.astype(np.uint64), word + 1
        found.append(sets)
        count -= len(sets)
    return np.concatenate(found)


class LinearMap:
    """A fixed map of masks. A bit of word k at position t gives, for each term of `rows[k]`, one at t + offset."""

    def __init__(self, rows: Sequence[Terms]) -> None:
        if max(len(rows), *(word + 1 for row in rows for word, _ in row)) > MOST_WORDS:
            raise Unsupported(f"the search for hulls follows at most {MOST_WORDS} words through a layer")
        self.rows = rows
        self.offsets = np.array(sorted({offset for row in rows for _, offset in row}))
        self._tables = np.zeros((-(-len(rows) // 8), 256, len(self.offsets)), np.uint64)  # for each byte of a column
        for k, row in enumerate(rows):
            image = np.array([sum(1 << word for word, at in row if at == offset) for offset in self.offsets], np.uint64)
            self._tables[k // 8, np.arange(256) >> k % 8 & 1 == 1] ^= image

    def __call__(self, masks: "Masks") -> "Masks":
        images = np.zeros((len(masks.column), len(self.offsets)), np.uint64)
        for byte, table in enumerate(self._tables):
            images ^= table[(masks.column >> np.uint64(8 * byte)).astype(np.uint8)]
        if self.offsets.tolist() == [0]:  # A matrix across the words leaves each column in its place.
            return replace(masks, column=images[:, 0])._entries(images[:, 0] != 0)
        places = np.flatnonzero(images != 0)
        entry, offset = _divided(places, len(self.offsets))
        position = masks.position[entry] + self.offsets[offset]
        return Masks.summed(masks.period, len(masks), masks.owner[entry], position, images.ravel()[places])


@dataclass(frozen=True, eq=False)
class Masks:
    """Entry i says that mask `owner[i]` has `column[i]` at `position[i]`. They are sorted by owner and position."""

    period: int
    count: int
    owner: Ids
    position: Ids
    column: Columns

    @staticmethod
    def summed(period: int, count: int, owner: Ids, position: Ids, column: Columns) -> "Masks":
        """From entries in any order. Those at one position of one mask are added."""
        place = owner * period + _divided(position, period)[1]
        order = np.argsort(place, kind="stable")
        place, running = place[order], np.bitwise_xor.accumulate(column[order])
        is_last = np.ones(len(place), bool)
        is_last[:-1] = place[1:] != place[:-1]
        last = np.flatnonzero(is_last)
        sums = running[last]
        sums[1:] ^= sums[:-1].copy()
        kept = np.flatnonzero(sums != 0)
        return Masks(period, count, *_divided(place[last[kept]], period), sums[kept])

    @staticmethod
    def of(period: int, masks: Sequence[Mask]) -> "Masks":
        word, position = np.divmod(np.array([bit for mask in masks for bit in mask], np.intp), period)
        owner = spans(np.array([len(mask) for mask in masks], np.intp))[0]
        return Masks.summed(period, len(masks), owner, position, np.uint64(1) << word.astype(np.uint64))

    @staticmethod
    def joined(parts: Sequence["Masks"]) -> "Masks":
        starts = np.cumsum([0, *map(len, parts)])
        return Masks(
            parts[0].period,
            int(starts[-1]),
            np.concatenate([part.owner + start for part, start in zip(parts, starts, strict=False)]),
            np.concatenate([part.position for part in parts]),
            np.concatenate([part.column for part in parts]),
        )

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, rows: Ids) -> "Masks":
        owner, nth = spans(self.sizes[rows])
        entries = self.starts[rows][owner] + nth
        return Masks(self.period, len(rows), owner, self.position[entries], self.column[entries])

    @cached_property
    def sizes(self) -> Ids:
        """The number of columns of each mask."""
        return np.bincount(self.owner, minlength=self.count)

    @cached_property
    def starts(self) -> Ids:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def bits(self) -> Ids:
        return np.bincount(self.owner, np.bitwise_count(self.column), self.count).astype(np.intp)

    def on(self, words: Columns | np.uint64) -> "Masks":
        """Their part on a set of words, which is the same for all or given for each."""
        column = self.column & np.broadcast_to(words, self.count)[self.owner]
        return replace(self, column=column)._entries(column != 0)

    def plus(self, other: "Masks", shifts: Ids) -> "Masks":
        """Each with its counterpart added, after that is rotated."""
        owner, column = np.concatenate([self.owner, other.owner]), np.concatenate([self.column, other.column])
        position = np.concatenate([self.position, other.position + shifts[other.owner]])
        return Masks.summed(self.period, self.count, owner, position, column)

    def reduced(self, operation: np.ufunc, values: Columns) -> Columns:
        """For each mask, an operation over the values of its entries, starting from 0."""
        result = np.zeros(self.count, np.uint64)
        result[self.sizes > 0] = operation.reduceat(values, self.starts[self.sizes > 0])
        return result

    @cached_property
    def _following(self) -> Ids:
        """For each entry, its mask's next one, round the period."""
        following = np.arange(1, len(self.owner) + 1)
        following[(self.starts + self.sizes - 1)[self.sizes > 0]] = self.starts[self.sizes > 0]
        return following

    @cached_property
    def gaps(self) -> Ids:
        """For each entry, how many positions lie between it and the next."""
        return (self.position[self._following] - self.position - 1) % self.period

    def without_repeats(self, near: int) -> "Masks":
        """Without each column that comes again within so many positions. Both cross an affine layer alike."""
        if not near:
            return self
        return self._entries((self.gaps >= near) | (self.column != self.column[self._following]))

    def _entries(self, kept: NDArray[np.bool_]) -> "Masks":
        at = np.flatnonzero(kept)
        return replace(self, owner=self.owner[at], position=self.position[at], column=self.column[at])

    def neighbours(self, near: int) -> Ids:
        """For each mask, the number of its columns that have another within so many positions after them."""
        return np.bincount(self.owner[self.gaps < near], minlength=self.count)

    def keys(self) -> Columns:
        """Hashes that ignore a rotation of the whole mask. Their high bits tell only which columns it has."""
        own, position = hashed(self.column), self.position.astype(np.uint64)
        low = np.uint64(2**40 - 1)
        anchor = self.reduced(np.maximum, hashed(own + self.gaps.astype(np.uint64)) & ~low | position) & low
        relative = (self.position - anchor.astype(np.intp)[self.owner]) % self.period
        return self.reduced(np.add, own) & ~low | self.reduced(np.add, hashed(own + relative.astype(np.uint64))) & low

    def listed(self) -> list[list[tuple[int, int]]]:
        """For each mask, its positions with their columns."""
        entries = list(zip(self.position.tolist(), self.column.tolist(), strict=True))
        return [entries[at : at + size] for at, size in zip(self.starts.tolist(), self.sizes.tolist(), strict=True)]


def as_mask(columns: Iterable[tuple[int, int]], period: int) -> Mask:
    return frozenset(k * period + t for t, column in columns for k in range(column.bit_length()) if column >> k & 1)
