"""The checks on drawn layers, of either kind that can be examined: dense matrices, and networks of rotations."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from functools import lru_cache, wraps
from statistics import median_low

import numpy as np

from analysis.evidence import (
    Distinguisher,
    Flaw,
    Gap,
    RoundsNeeded,
    faults,
)
from analysis.finding import MOST_ROUNDS, Finding, Request, Unsupported, not_applicable
from analysis.keystream import dense
from analysis.keystream.batches import batch_size, constants_gap, counts_its_blocks
from analysis.keystream.key_paths import keeps_the_key
from analysis.rotations import bias
from analysis.rotations.crossing import MOST_BITS
from analysis.rotations.determinant import rank_of_draws
from analysis.rotations.hull import Hull, Hulls, Limits, find_hulls
from analysis.rotations.light_masks import lightest
from analysis.rotations.network import Network, rotation_layers
from analysis.rotations.sampler_tests import check_draws, real_draws
from analysis.rules.chi import LINEAR_TEST, light_masks, rounds_for_mask_weight
from analysis.rules.drawn_premises import check_form
from analysis.structure.cipher import CipherStructure, drawn_structure

Run = Callable[[Request], list[Finding]]

_FEW_LAYERS, _MANY_LAYERS = 7, 35
_CLEAR = 1.3  # weights this many times what the linear test asks for need no larger sample
# The search for hulls is a sample, and another seed or a wider search may find one that is cheaper by this much.
_LEAST_DOUBT, _DOUBT_A_LAYER = 10, 4  # In bits of time: at least, and for each inner affine layer.
_DATA_DOUBT = 4  # In bits of data.
_RARITY_ERROR = 0.5  # bits for each layer by which the estimate of a rarity is taken to be too high


def _on_rounds(name: str) -> Callable[[Callable[[CipherStructure, Request], list[Finding]]], Run]:
    def decorate(examine: Callable[[CipherStructure, Request], list[Finding]]) -> Run:
        @wraps(examine)
        def check(request: Request) -> list[Finding]:
            try:
                return examine(drawn_structure(request.design), request)
            except Unsupported as reason:
                return [not_applicable(name, str(reason))]

        return check

    return decorate


@_on_rounds("drawn-layers")
def drawn_layers(rounds: CipherStructure, request: Request) -> list[Finding]:
    """Whether every draw is invertible, and the sampler draws as the other checks assume."""
    if dense.is_dense(rounds):
        sample = dense.sample(rounds)
        how = "drawn uniformly" if sample.uniform else "which pass our tests of randomness on 3 blocks"
        note, flaw, gap = f"dense matrices, {how}", sample.singular, sample.doubt
    else:
        layers = rotation_layers(rounds)
        network, ranks = layers[0].network, [rank_of_draws(layer.network) for layer in layers]
        note = f"networks of {len(network.gates)} drawn rotations on {network.inputs} words of {network.word} bits"
        singular = next((j for j, each in enumerate(ranks, 1) if each.singular), None)
        flaw = None if singular is None else f"its affine layer {singular} is not invertible for some draws"
        if not keeps_the_key(rounds):
            flaw = "its first affine layer loses part of the key, for a real nonce"
        proved = ranks[:-1] if len(layers) > 1 and layers[-1].network.is_cut_from(layers[-2].network) else ranks
        gap = None if all(each.covers_all for each in proved) else "its layers may be singular for rare draws"
        try:
            check_draws(rounds)
        except Unsupported as reason:
            gap = str(reason)
    if (batch := batch_size(rounds)) > 1 and rounds.field.size == 2:
        note += f"; {batch} blocks share them, and differ in a constant on the whole state in every round"
        gap = gap or constants_gap(rounds)
    try:
        check_form(rounds, request.level)
    except Unsupported as reason:
        gap = gap or str(reason)
    if not flaw and counts_its_blocks(rounds):
        flaw = (
            "its blocks share their linear layers and differ only by a counter, which hands the attacker chosen "
            "differences and cubes: a sum over 2^k blocks loses k degrees"
        )
    value = False if flaw else None if gap else True
    return [Finding("drawn-layers", None, None, value, "estimate", flaw or gap or note).showing(*faults(flaw, gap))]


@lru_cache(maxsize=1024)
def _least_weight(network: Network, picked: tuple[int, ...]) -> int:
    return lightest(network, picked, random.Random(0))[0]


def _sampled_weights(rounds: CipherStructure, enough: float, request: Request) -> Iterator[list[int]]:
    """For each different network, in order of weight. More are drawn unless a few lie well to one side of `enough`."""
    draws = real_draws(rounds, _MANY_LAYERS * request.effort, request.seed)
    for network, names in {layer.network: layer.choices for layer in reversed(rotation_layers(rounds))}.items():
        each = (_least_weight(network, tuple(map(int, row))) for row in np.array([draws[name] for name in names]).T)
        weights = list(itertools.islice(each, _FEW_LAYERS * request.effort))
        yield sorted(weights if min(weights) >= _CLEAR * enough or max(weights) < enough else [*weights, *each])


@_on_rounds("mask-weight")
def mask_weight(rounds: CipherStructure, request: Request) -> list[Finding]:
    """The test is on the lower quartile: a search finds such layers at once, and it is steadier than the least."""
    r, details = len(rounds), dict[str, object]()
    if dense.is_dense(rounds):
        sample, usual = dense.sample(rounds), dense.mask_weight(rounds, -1)
        value = judged = min(usual, sample.lightest + 1)
        if value == usual:  # the round rule has the linear test for random matrices
            return [Finding("mask-weight", r, None, value, "estimate", "as for a random matrix of this size")]
        note = "in one row or column of a real matrix"
    else:
        enough = LINEAR_TEST * request.level / max(1, r // 2)
        weights = min(_sampled_weights(rounds, enough, request), key=median_low)
        value, judged = median_low(weights), weights[len(weights) // 4]
        details = {"weights": weights, "least": weights[0], "lower_quartile": judged, "most": weights[-1]}
        note = f"the median over {len(weights)} real layers, from {weights[0]} to {weights[-1]}; a search may find less"
    found = Finding("mask-weight", r, None, value, "bound", f"input and output together, {note}", details=details)
    if rounds.field.size > 2:
        return [found.showing(Flaw("a drawn layer leaves an element unmixed") if value <= 2 else None)]
    needed = rounds_for_mask_weight(judged, request.level)
    return [found.showing(RoundsNeeded(needed), Flaw(light_masks(judged, r, request.level)) if r < needed else None)]


_hulls = lru_cache(maxsize=4)(find_hulls)


def doubt(rounds: int) -> int:
    """The bits of time by which a hull on so many rounds must miss the level, before they count as clear of hulls."""
    return max(_LEAST_DOUBT, _DOUBT_A_LAYER * (rounds - 1))


def _in_doubt(hull: Hull, request: Request) -> bool:
    """Whether it counts as an attack, or misses by less than its estimate may err."""
    time = _as_finding(hull, request).log2_time or 0.0
    blocks = -hull.log2_capacity - math.log2(request.keys)
    return time < request.level + doubt(hull.rounds) and blocks <= request.log2_blocks + _DATA_DOUBT


def _log2_batch(request: Request) -> float:
    return min(request.log2_blocks, math.log2(batch_size(drawn_structure(request.design))))


def _found_hulls(rounds: CipherStructure, request: Request) -> Hulls:
    if max(layer.degree for layer in rounds.sboxes) > 2:
        raise Unsupported("its non-linear layers are not quadratic")
    pooled, shared = math.log2(request.keys), _log2_batch(request)
    limits = Limits(request.log2_blocks + pooled, request.level + pooled + shared + doubt(len(rounds)))
    return _hulls(rounds, limits, request.seed, request.effort)


def on_searched_nonces(finding: Finding, log2_capacity: float, log2_rarity: float, request: Request) -> Finding:
    """As a distinguisher of its rounds. All keys pool their samples, and share one search of nonces.

    Each nonce that the search finds gives a whole batch of blocks.
    """
    blocks = max(0.0, -log2_capacity - math.log2(request.keys))
    rarity = max(0.0, log2_rarity - _RARITY_ERROR * ((finding.rounds or 1) - 1))
    waited, time = blocks + rarity, max(blocks, rarity + max(0.0, blocks - _log2_batch(request)))
    if waited <= request.log2_blocks or request.attack_model == "known-plaintext":
        return finding.showing(Distinguisher(finding.rounds or 0, "known-plaintext", waited, time))
    return finding.showing(Distinguisher(finding.rounds or 0, "chosen-plaintext", blocks, time))


def _as_finding(hull: Hull, request: Request) -> Finding:
    signal = hull.log2_capacity + request.log2_blocks + math.log2(request.keys)
    note = (
        f"masks of period {hull.period} stay light for one nonce in 2^{hull.log2_rarity:.1f}; the best trail weighs "
        f"{hull.weight:g}, and the data limit gives a signal of 2^{signal:.1f}"
    )
    details = {
        "period": hull.period,
        "start_bits": len(hull.trail.start),
        "log2_capacity": hull.log2_capacity,
        "log2_rarity": hull.log2_rarity,
        "log2_signal": signal,
        "trail_weight": hull.weight,
        "choices": hull.trail.choices,
    }
    found = Finding("linear-hull", hull.rounds, None, hull.log2_capacity, "estimate", note, details=details)
    return on_searched_nonces(found, hull.log2_capacity, hull.log2_rarity, request)


def _best(hulls: list[Hull], request: Request) -> Hull | None:
    """The strongest hull whose nonces can be searched for; failing that, the one that is nearest to it."""
    times = {hull: _as_finding(hull, request).log2_time or 0.0 for hull in hulls}
    reached = [hull for hull in hulls if times[hull] < request.level]
    if reached:
        return max(
            reached, key=lambda hull: (request.affords(_as_finding(hull, request)), round(hull.log2_capacity, 2))
        )
    return min(hulls, key=times.__getitem__, default=None)


def _longest(hulls: list[Hull], request: Request) -> int:
    return max((hull.rounds for hull in hulls if request.affords(_as_finding(hull, request))), default=0)


def _cheapest_within_the_data(hulls: list[Hull], shown: Finding, request: Request) -> list[Finding]:
    """The hull that decides the margin in bits, if it is not the one that is shown, and that is no attack."""
    if request.rounds or (shown.reach and request.affords(shown)):
        return []
    findings = (_as_finding(hull, request) for hull in hulls)
    within = (each for each in findings if (each.log2_data or 0.0) <= request.log2_blocks)
    cheapest = min(within, key=lambda each: each.log2_time or 0.0, default=shown)
    return [] if cheapest == shown else [cheapest]


def longest_hull(rounds: CipherStructure, request: Request) -> Hull | None:
    """The best on the most of the design's own rounds for which one is near the limits."""
    hulls = [hull for hull in _found_hulls(rounds, request).found if hull.rounds <= (request.rounds or len(rounds))]
    most = max((hull.rounds for hull in hulls if hull.rounds <= len(rounds)), default=0)
    return _best([hull for hull in hulls if hull.rounds == most], request)


@_on_rounds("linear-hull")
def linear_hull(rounds: CipherStructure, request: Request) -> list[Finding]:
    if dense.is_dense(rounds):
        return [_dense_trails(rounds, request)]
    hulls, gap = _found_hulls(rounds, request)
    lengths = (
        [request.rounds] if request.rounds else dict.fromkeys([len(rounds), _longest(hulls, request) or len(rounds)])
    )
    found = []
    for length in lengths:
        best = _best([hull for hull in hulls if hull.rounds == length], request)
        note = f"no hull near the limits among masks of up to {MOST_BITS} bits a period"
        found.append(
            _as_finding(best, request) if best else Finding("linear-hull", length, None, None, "estimate", note)
        )
    found += _cheapest_within_the_data([hull for hull in hulls if hull.rounds == len(rounds)], found[0], request)
    margin, doubted = max(1, request.least_margin), [hull.rounds for hull in hulls if _in_doubt(hull, request)]
    # In a batch, sorting the blocks by a few public bits undoes an outer χ under masks too heavy for the search.
    needed = max(doubted, default=0) + max(margin, 2 if batch_size(rounds) > 1 else 1)
    if not gap and _longest(hulls, request) + margin <= len(rounds) < needed:
        reached = "all" if max(doubted) >= len(rounds) else max(doubted)
        gap = f"a hull on {reached} rounds misses the limit by less than its estimate may err"
        if max(doubted) + margin <= len(rounds):
            gap = f"a hull on {reached} rounds is near the limit, and in a batch a heavier mask may add a round to it"
    first = found[0].showing(
        Gap(gap) if gap else None, RoundsNeeded(needed) if doubted and needed > len(rounds) else None
    )
    return [first, *found[1:]]


def _dense_trails(rounds: CipherStructure, request: Request) -> Finding:
    if rounds.field.size == 2 and max(layer.degree for layer in rounds.sboxes) > 2:
        raise Unsupported("its non-linear layers are not quadratic")
    weight = dense.least_trail_weight(rounds, len(rounds), request.level)
    note = f"for random matrices, no one trail has more than this, but for one nonce in 2^{request.level:.0f}"
    found = Finding("linear-hull", len(rounds), None, -2.0 * weight, "bound", note, details={"trail_weight": weight})
    usable = min(request.level, request.log2_blocks + math.log2(request.keys)) / 2
    if weight > usable:
        return found
    longer = range(len(rounds) + 1, MOST_ROUNDS + 1)
    needed = next((r for r in longer if dense.least_trail_weight(rounds, r, request.level) > usable), None)
    return found.showing(
        Gap(f"trails of correlation 2^-{weight:.0f} are not ruled out"), RoundsNeeded(needed) if needed else None
    )


@_on_rounds("measured-bias")
def measured_bias(rounds: CipherStructure, request: Request) -> list[Finding]:
    """Of the kind of hull that reaches furthest."""
    if dense.is_dense(rounds):
        raise Unsupported("dense matrices leave no hull to measure")
    hulls = _found_hulls(rounds, request).found
    longest = _best([hull for hull in hulls if hull.rounds == max(2, _longest(hulls, request))], request)
    best = _best([hull for hull in hulls if longest and (hull.rounds, hull.period) == (2, longest.period)], request)
    run = bias.measure(best, request.seed) if best else None
    if best is None or run is None:
        raise Unsupported("no hull on two rounds is strong enough to be measured")
    note = (
        f"the score of {run.trails} trails of period {best.period} on 2^{run.log2_blocks} blocks of the real circuit, "
        f"under searched rotations; {run.predicted:.1f} was predicted, and chance gives 0 ± 1"
    )
    return [Finding("measured-bias", 2, None, run.measured, "estimate", note, details=vars(run))]
