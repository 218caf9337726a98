"""What follows from a study's candidates: their order, the front, which to measure and which to recommend."""

import itertools
from collections import defaultdict

from fhe_eval.rings.ring import ring
from search.designs.pareto import pareto_front
from search.designs.records import Candidate, Record


def by_space(candidates: list[Candidate]) -> list[list[Candidate]]:
    spaces = defaultdict(list)
    for candidate in candidates:
        spaces[candidate.space].append(candidate)
    return list(spaces.values())


def ranked(candidates: list[Candidate]) -> list[Candidate]:
    """Each plaintext space by predicted time per bit, with `rank` and `pareto` set. Measurements move neither."""

    def order(each: Candidate) -> tuple[object, ...]:
        return each.predicted_ms_per_bit, each.predicted_seconds, each.design, each.m, each.bits, each.c

    spaces = [sorted(space, key=order) for space in by_space(candidates)]
    for space in spaces:
        sound = [each for each in space if not each.unmet]
        points = [(e.predicted_ms_per_bit, e.predicted_seconds, -(e.margin_rounds or 0)) for e in sound]
        for rank, each in enumerate(space, 1):
            each.rank, each.pareto = rank, False
        for each, on_front in zip(sound, pareto_front(points), strict=True):
            each.pareto = on_front
    spaces.sort(key=lambda space: (all(each.baseline or each.compared for each in space), order(space[0])))
    return [each for space in spaces for each in space]


def best_of_each_design(space: list[Candidate]) -> list[Candidate]:
    best: dict[str, Candidate] = {}
    for each in space:
        best.setdefault(each.design, each)
    return list(best.values())


def to_measure(candidates: list[Candidate], count: int) -> list[Candidate]:
    """The baseline, the best `count` and the compared designs. Spaces take turns, and a design repeats only last."""
    if not count:
        return []
    spaces = by_space([each for each in candidates if not (each.unmet or each.baseline or each.compared)])
    turns = [*itertools.zip_longest(*map(best_of_each_design, spaces)), *itertools.zip_longest(*spaces)]
    chosen = list(dict.fromkeys(each for turn in turns for each in turn if each))[:count]
    compared = [each for each in candidates if each.compared and not each.baseline]
    return [*(each for each in candidates if each.baseline), *chosen, *compared]


def conclude(candidates: list[Candidate]) -> None:
    """Set `recommended`, and the speed-ups over the baseline in its own space. Like is compared only with like."""
    baseline = next((each for each in candidates if each.baseline), None)
    for space in by_space(candidates):
        sound = [each for each in space if not (each.unmet or each.error)]
        times = {each: each.measured.ms_per_bit for each in sound if each.measured}
        searched = any(not each.baseline for each in space)
        best = next(iter(sorted(times, key=times.__getitem__) or sound), None) if searched else None
        for each in space:
            each.recommended = each is best
            if baseline and baseline.space == each.space:
                each.predicted_speedup = baseline.predicted_ms_per_bit / each.predicted_ms_per_bit
                if each.measured and baseline.measured:
                    each.measured_speedup = each.measured.speedup_over(baseline.measured)


def ring_records(candidates: list[Candidate]) -> list[Record]:
    times = defaultdict(list)
    for each in candidates:
        times[each.m, each.p].append(each.predicted_ms_per_bit)
    return [
        {"m": on.m, "p": on.p, "phi": on.phi, "d": on.d, "slots": on.slots}
        | {"candidates": len(times[on.m, on.p]), "best_ms_per_bit": min(times[on.m, on.p])}
        for on in itertools.starmap(ring, sorted(times))
    ]
