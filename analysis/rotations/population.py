"""A weighted sample of trails, and the ways to keep it small without changing its expected total.

Each trail has a *share*: its squared correlation times the chance of the draws that it needs, summed over all the
trails that it stands for. A trail that is kept with chance q has its share divided by q. So the sum of the shares is
exact as long as everything fits, and an unbiased estimate after that. A poor choice of priorities only adds noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from analysis.rotations.masks import Masks, distinct, spans
from analysis.structure.matching import hashed
from analysis.structure.wires import Ids

Floats = NDArray[np.float64]

UNDRAWN = -1

# A priority is a guess, and may be wrong by many bits. Chances that follow its root keep more of the trails that it
# underrates, where chances in proportion would spend the whole width on its few favourites.
_TRUST = 0.5
_LISTED = 32  # pairs of a trail and an option that are listed, for each that is kept


@dataclass(frozen=True, eq=False)
class Population:
    masks: Masks  # where each trail has got to
    share: Floats
    capacity: Floats  # of the one trail, with its rotations
    origin: Ids  # its place in the population that entered this affine layer
    picked: NDArray[np.int32]  # for each choice of this layer, the option that the trail needs, or UNDRAWN

    @staticmethod
    def entering(masks: Masks, share: Floats, capacity: Floats, choices: int = 0) -> "Population":
        origin = np.arange(len(masks))
        return Population(masks, share, capacity, origin, np.full((len(masks), choices), UNDRAWN, np.int32))

    @staticmethod
    def joined(parts: Sequence["Population"]) -> "Population":
        fields = ("share", "capacity", "origin", "picked")
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in fields)
        return Population(Masks.joined([part.masks for part in parts]), *arrays)

    def __len__(self) -> int:
        return len(self.share)

    def take(self, rows: Ids, factor: Floats | float = 1.0) -> "Population":
        share = self.share[rows] * factor
        return Population(self.masks[rows], share, self.capacity[rows], self.origin[rows], self.picked[rows])

    def where(self, wanted: NDArray[np.bool_]) -> "Population":
        return self.take(np.flatnonzero(wanted))

    def correlated(self, squares: Floats) -> "Population":
        """After approximations with these squared correlations."""
        return replace(self, share=self.share * squares, capacity=self.capacity * squares)

    def thinned(self, promise: Floats, width: int, rng: np.random.Generator) -> "Population":
        """At most `width` trails. `promise` guesses what each will still be worth, and is equal for equal masks.

        Trails of one capacity that have reached one mask are merged first, and a random one stands for the others.
        """
        rows = np.flatnonzero(self.share * promise > 0)
        strength = hashed(self.capacity[rows].view(np.uint64)) >> np.uint64(24)
        keys = self.masks.keys()[rows] ^ strength
        order = np.argsort(keys)
        rows, keys = rows[order], keys[order]
        new = keys != np.roll(keys, 1)
        new[:1] = True
        first, group = np.flatnonzero(new), np.cumsum(new) - 1
        totals = np.add.reduceat(self.share[rows], first)
        kept, factor = sampled(totals * promise[rows[first]], width, rng)
        drawn = np.searchsorted(np.cumsum(self.share[rows] / totals[group]), kept + rng.random(len(kept)))
        chosen = rows[np.minimum(drawn, len(rows) - 1)]
        return replace(self.take(chosen), share=totals[kept] * factor)


def sampled(priority: Floats, width: int, rng: np.random.Generator) -> tuple[Ids, Floats]:
    """About `width` places, each with the inverse of the chance that it had.

    The highest priorities are kept for certain, and the others with a chance that rises with the priority, evenly
    spread along their order.
    """
    if np.count_nonzero(priority) <= width:
        return np.flatnonzero(priority), np.ones(np.count_nonzero(priority))
    priority = priority**_TRUST
    rising = np.sort(priority)
    thresholds = np.cumsum(rising)[-width:] / np.arange(1, width + 1)
    chance = np.minimum(1.0, priority / thresholds.min())
    kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + rng.random()), prepend=0))
    return kept, 1 / chance[kept]


def sampled_options(
    priority: Floats, group: Ids, counts: Ids, worth: Floats, room: int, rng: np.random.Generator
) -> tuple[Ids, Ids, Floats]:
    """Pairs of a trail and one option of its group, with the inverse of each pair's chance. All, if there is room.

    `worth` lists the options group by group, `counts` to a group. It sums to 1 in each.
    """
    first = np.cumsum(counts) - counts
    if counts[group].sum() <= _LISTED * room:
        trail, nth = spans(counts[group])
        option = first[group[trail]] + nth
        kept, factor = sampled(priority[trail] * worth[option], room, rng)
        return trail[kept], option[kept], factor
    priority = priority**_TRUST
    points = priority * (room / priority.sum())
    trail, nth = spans(np.ceil(points).astype(np.intp))
    along = (nth + rng.random(len(points))[trail]) / points[trail]
    trail, along = trail[along < 1], along[along < 1]
    option = np.minimum(np.searchsorted(np.cumsum(worth), group[trail] + along), (first + counts - 1)[group[trail]])
    trail, option = np.divmod(distinct(trail * len(worth) + option), len(worth))
    return trail, option, 1 / np.minimum(1.0, points[trail] * worth[option])


def spread_options(priority: Floats, counts: Ids, room: int, rng: np.random.Generator) -> tuple[Ids, Ids, Ids]:
    """Evenly spaced ones of each trail's equally likely options: the trails, the options, and how many each trail got.

    Each trail gets one at least, and all if there is room.
    """
    tries = counts
    if counts.sum() > room:
        tries = np.clip(priority * (room / priority.sum()), 1, counts).astype(np.intp)
    trail, nth = spans(tries)
    return trail, (nth * counts[trail] + rng.integers(counts)[trail]) // tries[trail], tries
