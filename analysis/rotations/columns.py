"""Layers that mix by dense matrices across the words.

A parity mixer passes two bits of a column unchanged, so its light masks stay light. A dense matrix has no such masks.
Those that cross its layer most easily are light in the middle of the layer, and heavy on the state at both its ends.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from operator import xor
from statistics import median_low

import numpy as np

from analysis.finding import Unsupported
from analysis.rotations.crossing import MOST_BITS, Quotient
from analysis.rotations.masks import LinearMap, Terms
from analysis.rotations.mixers import as_mixers
from analysis.rotations.network import Network, times
from ciphers.model.domain import GF2, Values
from ciphers.model.linalg import invert, is_invertible


def column_matrix(linear: LinearMap) -> Values | None:
    """The invertible matrix by which the map takes a column, as a row, to a column; if it does."""
    words = len(linear.rows)
    if len(linear.offsets) > 1 or max(word for row in linear.rows for word, _ in row) != words - 1:
        return None
    matrix = np.array([[(k, linear.offsets[0]) in row for k in range(words)] for row in linear.rows], np.uint8)
    return matrix if is_invertible(GF2, matrix) else None


def _spreads_pairs(linear: LinearMap) -> bool:
    return median_low([len(one ^ other) for one, other in itertools.combinations(linear.rows, 2)] or [0]) > 2


@lru_cache(maxsize=256)
def _levels(network: Network) -> Quotient | None:
    try:
        return Quotient(network, network.word)
    except Unsupported:  # The search for hulls refuses it too.
        return None


def fixed_maps(network: Network) -> list[LinearMap]:
    """The maps before, between and after its steps of rotations, as they act on masks."""
    return [quotient.entry, *(level.onward for level in quotient.levels)] if (quotient := _levels(network)) else []


@lru_cache(maxsize=256)
def _with_matrices(network: Network) -> Quotient | None:
    """The network level by level, if one of its fixed maps takes most pairs of bits in a column to more bits."""
    return _levels(network) if any(map(_spreads_pairs, fixed_maps(network))) else None


def _mixes_along_words(network: Network) -> bool:
    """Whether a fixed map other than a parity mixer sums several rotations of one word."""
    if len(network.outputs) < network.inputs or as_mixers(network):
        return False
    return any(len({word for word, _ in row}) < len(row) for each in fixed_maps(network) for row in each.rows)


def heavy_masks_gap(networks: Collection[Network]) -> str | None:
    """Why the search for hulls cannot clear these layers: their best masks may outweigh those that it follows."""
    if wide := [each.inputs for each in networks if each.inputs > MOST_BITS and _with_matrices(each)]:
        return (
            f"its layers mix {max(wide)} words by matrices, so their best hulls have masks of over {MOST_BITS} bits, "
            "which no search follows and no bound covers"
        )
    if any(map(_mixes_along_words, networks)):
        return (
            "its layers sum several rotations of one word, in steps that we do not recognise as parity mixers. A mask "
            "may then be light at both ends of a layer and heavy inside it, where no search follows it"
        )
    return None


@lru_cache(maxsize=256)
def _inverse(rows: tuple[Terms, ...], s: int) -> list[Terms] | None:
    """The rows of the inverse of a fixed map, if it has one."""
    if max(word for row in rows for word, _ in row) != len(rows) - 1:
        return None
    positions, matrix = np.arange(s), np.zeros((len(rows), s, len(rows), s), np.uint8)
    for k, row in enumerate(rows):
        for word, offset in row:
            matrix[k, positions, word, (positions + offset) % s] = 1
    if not is_invertible(GF2, square := matrix.reshape(len(rows) * s, -1)):
        return None
    return [frozenset(divmod(bit, s) for bit in np.flatnonzero(row).tolist()) for row in invert(GF2, square)[::s]]


def through_one_bit(network: Network, picked: Sequence[int]) -> Iterator[list[int]]:
    """For one draw, the masks on the output words that are a single bit at some step of rotations inside the layer."""
    if (quotient := _with_matrices(network)) is None:
        return
    s, linear = network.word, quotient.entry
    outputs = [[int(k == j) for k in range(len(linear.rows))] for j in range(len(linear.rows))]
    for level in quotient.levels:
        if (inverse := _inverse(tuple(linear.rows), s)) is None:
            return
        outputs = [_combined(outputs, row, s) for row in inverse]
        yield from outputs
        amounts = [gate.amounts[picked[gate.choice]] for gate in level.gates]
        outputs[: len(amounts)] = [_combined(outputs, {(k, -amount % s)}, s) for k, amount in enumerate(amounts)]
        linear = level.onward


def _combined(masks: list[list[int]], terms: Iterable[tuple[int, int]], s: int) -> list[int]:
    """The sum of these masks, each rotated by its offset."""
    rotated = ([times(word, [offset], s) for word in masks[k]] for k, offset in terms)
    return [reduce(xor, words) for words in zip(*rotated, strict=True)]
