"""What follows from a study's candidates: their order, the front, which to measure and which to recommend."""

import itertools
from collections import defaultdict

from explorer.study.results import Record
from fhe_eval.rings.ring import ring
from search.designs.pareto import pareto_front


def by_space(candidates: list[Record]) -> list[list[Record]]:
    spaces = defaultdict(list)
    for candidate in candidates:
        spaces[candidate["space"]].append(candidate)
    return list(spaces.values())


def ranked(candidates: list[Record]) -> list[Record]:
    """Each plaintext space by predicted time per bit, with `rank` and `pareto` set. Measurements move neither."""

    def order(each: Record) -> tuple[object, ...]:
        return each["predicted_ms_per_bit"], each["predicted_seconds"], *(each[k] for k in ("design", "m", "bits", "c"))

    spaces = [sorted(space, key=order) for space in by_space(candidates)]
    for space in spaces:
        sound = [each for each in space if not each["unmet"]]
        points = [(e["predicted_ms_per_bit"], e["predicted_seconds"], -(e["margin_rounds"] or 0)) for e in sound]
        for rank, each in enumerate(space, 1):
            each.update(rank=rank, pareto=False)
        for each, on_front in zip(sound, pareto_front(points), strict=True):
            each["pareto"] = on_front
    spaces.sort(key=lambda space: (all(each["baseline"] or each["compared"] for each in space), order(space[0])))
    return [each for space in spaces for each in space]


def best_of_each_design(space: list[Record]) -> list[Record]:
    best: dict[str, Record] = {}
    for each in space:
        best.setdefault(each["design"], each)
    return list(best.values())


def to_measure(candidates: list[Record], count: int) -> list[Record]:
    """The baseline, the best `count` and the compared designs. Spaces take turns, and a design repeats only last."""
    if not count:
        return []
    spaces = by_space([each for each in candidates if not (each["unmet"] or each["baseline"] or each["compared"])])
    chosen: dict[int, Record] = {}
    for queues in (list(map(best_of_each_design, spaces)), spaces):
        for each in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*queues))):
            if len(chosen) < count:
                chosen[id(each)] = each
    compared = [each for each in candidates if each["compared"] and not each["baseline"]]
    return [*(each for each in candidates if each["baseline"]), *chosen.values(), *compared]


def conclude(candidates: list[Record]) -> None:
    """Set `recommended`, and the speed-ups over the baseline in its own space. Like is compared only with like."""
    baseline = next((each for each in candidates if each["baseline"]), None)
    for space in by_space(candidates):
        sound = [each for each in space if not (each["unmet"] or each["error"])]
        measured = sorted((each for each in sound if each["measured"]), key=lambda each: each["measured"]["ms_per_bit"])
        searched = any(not each["baseline"] for each in space)
        best = next(iter(measured or sound), None) if searched else None
        for each in space:
            each.update(recommended=each is best, predicted_speedup=None, measured_speedup=None)
            if baseline and baseline["space"] == each["space"]:
                each["predicted_speedup"] = baseline["predicted_ms_per_bit"] / each["predicted_ms_per_bit"]
                ours, theirs = each["measured"], baseline["measured"]
                if ours and theirs and ours["machine"] == theirs["machine"]:
                    each["measured_speedup"] = theirs["ms_per_bit"] / ours["ms_per_bit"]


def ring_records(candidates: list[Record]) -> list[Record]:
    times = defaultdict(list)
    for each in candidates:
        times[each["m"], each["p"]].append(each["predicted_ms_per_bit"])
    return [
        {"m": on.m, "p": on.p, "phi": on.phi, "d": on.d, "slots": on.slots}
        | {"candidates": len(times[on.m, on.p]), "best_ms_per_bit": min(times[on.m, on.p])}
        for on in itertools.starmap(ring, sorted(times))
    ]
