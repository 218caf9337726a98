"""The mean capacity of light trails of one period, by carrying a population of them backwards through the rounds.

It starts from masks of any number of columns on the input of the last S-box layer, and then crosses an affine layer
and an S-box layer in turn. Every mask of up to 12 bits a period can be met, and every draw. The population's width
bounds the work, so the result depends on the seed and the width, and not on the machine.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from analysis.rotations.approximations import Approximations
from analysis.rotations.columns import column_matrix
from analysis.rotations.crossing import Level, Quotient
from analysis.rotations.masks import Columns, Mask, Masks, as_mask, distinct, small_sets
from analysis.rotations.network import Gate
from analysis.rotations.population import UNDRAWN, Floats, Population, sampled_options
from analysis.structure.wires import Flags
from ciphers.model.domain import GF2
from ciphers.model.linalg import invert, pack
from ciphers.sampling.apart import Apart

_ROOM = 4  # candidates that are made for each trail that is kept
_FIRST_COLUMNS = 32  # sets of words that are listed for each trail that is kept
_NEGLIGIBLE = 2.0**-12  # of the starts' promise: masks of more columns are not tried


def _first_columns(quotient: Quotient, most_bits: int, count: int) -> Columns:
    """The smallest sets of words, and those that a fixed matrix across the words takes to the smallest sets."""
    listed = small_sets(len(quotient.network.outputs), most_bits, count)
    if (matrix := column_matrix(quotient.entry)) is not None:
        before = np.zeros_like(listed)
        for word, row in enumerate(pack(invert(GF2, matrix))[:, 0]):
            before ^= (listed >> np.uint64(word) & np.uint64(1)) * row
        listed = distinct(np.r_[listed, before[np.bitwise_count(before) <= most_bits]])
    return listed


def starts(
    quotient: Quotient, last: Approximations, most_bits: int, width: int, rng: np.random.Generator
) -> Population:
    """Masks on the input of the last S-box layer, built column by column and chosen by how little they spread."""
    period, words = quotient.period, len(quotient.network.outputs)

    def promise(masks: Masks) -> Floats:
        ending = 4.0 ** ((1 - last.copies) * masks.bits)
        return np.asarray(quotient.promise(quotient.entry(masks), last.reach) * ending * (masks.bits <= most_bits))

    listed = _first_columns(quotient, most_bits, _FIRST_COLUMNS * width)
    columns = Masks(period, len(listed), np.arange(len(listed)), np.zeros(len(listed), np.intp), listed)
    rotations, worth = np.full(len(listed), float(period)), promise(columns)
    found = [Population.entering(columns, rotations, rotations, 1).thinned(worth, width, rng)]
    worths = [found[0].share * promise(found[0].masks)]
    anywhere = Level([Gate(0, tuple(range(period)), ())], quotient.entry, period, words)
    for size in range(2, min(period, most_bits) + 1):
        crowded = len(found[-1]) >= width and worths[-1].sum() <= _NEGLIGIBLE * worths[0].sum()
        if crowded or not len(found[-1]):
            break
        before, priority, one_group = found[-1], worths[-1], np.zeros(len(found[-1]), np.intp)
        counts, room = np.array([len(listed)]), _ROOM * width // max(1, size - 2)
        rows, column, factor = sampled_options(priority, one_group, counts, worth / worth.sum(), room // 2, rng)
        priority = (
            priority[rows] * worth[column] * factor * (before.masks.bits[rows] + columns.bits[column] <= most_bits)
        )
        rows, column, factor = rows[priority > 0], column[priority > 0], factor[priority > 0]
        grown, first = before.take(rows, factor * period / size), np.zeros_like(rows)  # any column can be the last one
        pair, position, chance = anywhere.draw(
            grown, columns[column], first, priority[priority > 0], last.reach, room // 2, rng
        )
        grown = grown.take(pair, chance)
        grown = replace(grown, masks=grown.masks.plus(columns[column[pair]], position))
        found.append(grown.thinned(promise(grown.masks) * (grown.masks.sizes == size), width, rng))
        worths.append(found[-1].share * promise(found[-1].masks))
    every = Population.joined(found)
    every = every.thinned(promise(every.masks), width, rng)
    if last.copies == 1:
        return every
    return every.correlated(np.array([last.ending(as_mask(each, period)) for each in every.masks.listed()]))


def allowed(trails: Population, names: Sequence[str], rules: Sequence[Apart]) -> Flags:
    """Whether the sampler's rules admit the options that each trail needs of the choices with these names."""
    picked, admitted = dict(zip(names, trails.picked.T, strict=True)), np.ones(len(trails), bool)
    for rule in rules:
        if all(amount.choice in picked for amount in rule.amounts):
            rotations = np.zeros((len(rule.words), len(trails)), np.int64)  # of each word in all steps, as one number
            for k, word in enumerate(rule.words):
                for amount in word:
                    rotations[k] *= 2 * rule.period + 1
                    if amount:
                        rotations[k] += (np.array(amount.options) % rule.period)[picked[amount.choice]]
                for amount in filter(None, word):
                    rotations[k, picked[amount.choice] == UNDRAWN] = -1 - k
            admitted &= np.diff(np.sort(rotations, axis=0), axis=0).all(axis=0)
    return admitted


def _clusters(
    columns: list[tuple[int, int]], sboxes: Approximations
) -> Iterator[tuple[tuple[tuple[int, int], ...], int]]:
    """The runs of columns that share no product with the others: each moved to position 0, and where it was."""
    period, count = sboxes.period, len(columns)
    cuts = [i for i in range(count) if (columns[i][0] - columns[i - 1][0]) % period > sboxes.reach] or [0]
    for first, end in itertools.pairwise([*cuts, cuts[0] + count]):
        start = columns[first][0]
        yield tuple(((t - start) % period, column) for t, column in (columns * 2)[first:end]), start


class SboxStep:
    """An S-box layer, as it acts on the masks that a population has on its output."""

    def __init__(self, sboxes: Approximations, trails: Population) -> None:
        self.sboxes, self.trails = sboxes, trails
        numbers: dict[tuple[tuple[int, int], ...], int] = {}
        found = [
            (i, numbers.setdefault(cluster, len(numbers)), start)
            for i, columns in enumerate(trails.masks.listed())
            for cluster, start in _clusters(columns, sboxes)
        ]
        self._owner, self._cluster, self._start = np.array(found, np.intp).reshape(-1, 3).T
        self._outputs: list[Mask] = [as_mask(cluster, sboxes.period) for cluster in numbers]

    def _product(self, of_cluster: Floats) -> Floats:
        product = np.ones(len(self.trails))
        np.multiply.at(product, self._owner, of_cluster[self._cluster])
        return product

    def capacities(self) -> Floats:
        """For each trail, the sum of the squared correlations of all input masks. It is 0 if they cannot be listed."""
        return self._product(np.array([self.sboxes.capacity(output) for output in self._outputs]))

    def cross(self, onward: Quotient, width: int, rng: np.random.Generator) -> Population:
        """To the input masks, cluster by cluster, with a favour for those that spread little in the next layer."""
        spectra = [self.sboxes.inputs(output) or [(frozenset(), 0.0)] for output in self._outputs]
        counts = np.array([len(spectrum) for spectrum in spectra], np.intp)
        inputs = Masks.of(onward.period, [mask for spectrum in spectra for mask, _ in spectrum])
        squares = np.array([c * c for spectrum in spectra for _, c in spectrum])
        worth = squares * onward.promise(onward.entry(inputs), self.sboxes.reach) + math.ulp(1) ** 8
        totals = np.add.reduceat(worth, np.cumsum(counts) - counts)
        worth /= np.repeat(totals, counts)

        clusters = np.bincount(self._owner, minlength=len(self.trails))
        source, priority = np.arange(len(self.trails)), self.trails.share * self._product(totals)
        trails, done = replace(self.trails, masks=self.trails.masks.on(np.uint64(0))), []
        for nth in range(clusters.max()):
            at = (np.cumsum(clusters) - clusters)[source] + nth
            rows, option, factor = sampled_options(priority, self._cluster[at], counts, worth, _ROOM * width, rng)
            trails = trails.take(rows, factor).correlated(squares[option])
            trails = replace(trails, masks=trails.masks.plus(inputs[option], self._start[at[rows]]))
            more = clusters[source[rows]] > nth + 1
            done.append(trails.where(~more))
            trails, source, priority = (
                trails.where(more),
                source[rows][more],
                (priority[rows] * worth[option] * factor)[more],
            )
        return Population.joined(done)
