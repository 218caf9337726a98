"""What follows from a study's candidates: their order, the front, which to list, to measure and to recommend."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

from fhe_eval.rings.ring import ring
from fhe_eval.timing.record import TimingRecord
from search.designs.pareto import pareto_front
from search.designs.records import Candidate, Record

_FAR_BEHIND, _LONG_RUN = 3, 30  # a factor, and seconds
# Whole runs of one study differ by more than the turns within it do. So timings overrule the order of two predictions
# only where their intervals lie this factor apart.
_CLEAR_WIN = 1.25
_LEAST = {"fewest keys": "keys", "least upload": "upload_bytes", "least memory": "predicted_memory_bytes"}


def by_space(candidates: Iterable[Candidate]) -> list[list[Candidate]]:
    """Subrings are ranked apart from cyclotomic rings, as a plaintext space is from another. So is Fasta's question."""
    spaces = defaultdict(list)
    for candidate in candidates:
        spaces[candidate.space, candidate.subring, candidate.fastas_question].append(candidate)
    return list(spaces.values())


def ranked(candidates: list[Candidate]) -> list[Candidate]:
    """Each plaintext space by predicted time per bit, with `pareto` set. Measurements move neither."""

    def order(each: Candidate) -> tuple[object, ...]:
        return each.predicted_ms_per_bit, each.predicted_seconds, each.design, each.m, each.bits, each.c

    spaces = [sorted(space, key=order) for space in by_space(candidates)]
    for space in spaces:
        sound = _best_of_each((each for each in space if not each.misses), _place)
        on_front = set(itertools.compress(sound, pareto_front(list(map(_place, sound)))))
        for each in space:
            each.pareto = each in on_front
    spaces.sort(key=lambda space: (not any(each.searched for each in space), space[0].subring, order(space[0])))
    return [each for space in spaces for each in space]


def _place(each: Candidate) -> tuple[float, float, float]:
    return each.predicted_ms_per_bit, each.predicted_seconds, -(each.margin_rounds or 0)


def _best_of_each(space: Iterable[Candidate], kind: Callable[[Candidate], Hashable]) -> list[Candidate]:
    best: dict[Hashable, Candidate] = {}
    for each in space:
        best.setdefault(kind(each), each)
    return list(best.values())


def best_of_each_design(space: Iterable[Candidate]) -> list[Candidate]:
    return _best_of_each(space, lambda each: each.design)


def _latency(each: Candidate) -> float:
    return each.predicted_message_seconds


def _worth_timing(space: list[Candidate]) -> list[Candidate]:
    """Without those that would take long to time and are far behind the best, in throughput and in latency."""
    slowest, latest = _FAR_BEHIND * space[0].predicted_ms_per_bit, _FAR_BEHIND * min(map(_latency, space))
    return [
        each
        for each in space
        if each.predicted_seconds <= _LONG_RUN or each.predicted_ms_per_bit <= slowest or _latency(each) <= latest
    ]


def leaders(candidates: list[Candidate], count: int, include_unjudged: bool) -> list[Candidate]:
    """The best `count` for throughput, the best for latency in each of their spaces, and one for Fasta's question.

    Spaces take turns. Within one, each packing comes first, then each structure, then each design. Leaders pass or,
    if `include_unjudged`, may yet pass. Only a space in which nothing does has unexamined leaders. Contenders for
    Fasta's question often fail, so until the best one has been judged, the next is judged beside it.
    """
    spaces, answers = [], []
    for space in by_space(each for each in candidates if not each.misses and (each.searched or each.published)):
        passing = [each for each in space if each.verdict == "passes" or (include_unjudged and not each.judged)]
        if space[0].fastas_question:
            contenders = best_of_each_design(passing)[:2]
            answers += contenders[:1] if contenders and contenders[0].judged else contenders
        else:
            searched = [each for each in passing if each.searched]
            spaces.append(_worth_timing(passing if searched else space))
            if include_unjudged and not any(each.searched for each in spaces[-1]):
                answers += searched[:1]  # Far behind a published cipher, the search's best is judged, but not timed.
    structures = (_best_of_each(space, lambda each: (each.kind, each.packing)) for space in spaces)
    packings = (_best_of_each(space, lambda each: each.packing) for space in spaces)
    turns = [itertools.zip_longest(*each) for each in (packings, structures, map(best_of_each_design, spaces), spaces)]
    fastest = list(dict.fromkeys(each for turn in itertools.chain(*turns) for each in turn if each))[:count]
    soonest = [min(space, key=_latency) for space in spaces if space[0] in fastest]
    return list(dict.fromkeys([*fastest, *soonest, *answers]))


def _rival(space: Iterable[Candidate]) -> Candidate | None:
    """The fastest published cipher that no attack breaks, whatever its verdict."""
    return next((each for each in space if each.published and not each.broken), None)


def rivals(candidates: list[Candidate], chosen: list[Candidate]) -> list[Candidate]:
    """One for each space in which something is chosen."""
    found = (_rival(space) for space in by_space(candidates) if any(each in chosen for each in space))
    return [each for each in found if each]


def to_measure(candidates: list[Candidate], count: int) -> list[Candidate]:
    """The baseline, the leaders, their published rivals and the compared designs."""
    if not count:
        return []
    chosen = leaders(candidates, count, include_unjudged=False)
    answered = any(each.fastas_question for each in chosen)
    baselines = [each for each in candidates if each.baseline and (answered or not each.fastas_question)]
    compared = [each for each in candidates if each.compared]
    return list(dict.fromkeys([*baselines, *chosen, *rivals(candidates, chosen), *compared]))


def listed(candidates: list[Candidate], chosen: list[Candidate]) -> list[Candidate]:
    """Those that are the best at something, or were asked for, with `best_at` and `rank` set."""
    kept = []
    for space in by_space(candidates):
        sound = [each for each in space if not each.misses]
        titles = {
            "leader": chosen,
            "front": [each for each in sound if each.pareto],
            "best of its structure": _best_of_each((each for each in sound if each.searched), lambda each: each.kind),
            "best of its cipher": best_of_each_design(each for each in space if each.published),
            **{title: sorted(sound, key=lambda each: getattr(each, name))[:1] for title, name in _LEAST.items()},
        }
        for each in space:
            each.best_at = [title for title, holders in titles.items() if each in holders]
        shown = [each for each in space if each.best_at or each.baseline or each.compared or each.measured]
        for rank, each in enumerate(shown, 1):
            each.rank = rank
        kept += shown
    return kept


def conclude(candidates: list[Candidate]) -> None:
    """Set the recommendations, and the gains over the rival and over the baseline. Like is compared only with like."""
    baselines = {(each.space, each.fastas_question): each for each in candidates if each.baseline}
    for space in by_space(candidates):
        _recommend(space)
        rival, baseline = _rival(space), baselines.get((space[0].space, space[0].fastas_question))
        for each in space:
            if each.measured:
                each.measured_message_seconds = each.batches * each.measured.timing.eval_seconds
            each.published_rival = rival.design if rival else None
            each.predicted_gain_over_published, each.gain_over_published = _gains(each, rival)
            each.predicted_speedup, each.measured_speedup = _gains(each, baseline)


def _gains(candidate: Candidate, other: Candidate | None) -> tuple[float | None, float | None]:
    """Its speed for each bit over the other's: as predicted, and as measured."""
    if other is None:
        return None, None
    measured = candidate.measured.speedup_over(other.measured) if candidate.measured and other.measured else None
    return other.predicted_ms_per_bit / candidate.predicted_ms_per_bit, measured


def _recommend(space: list[Candidate]) -> None:
    """The baseline alone is no answer to a search: it is recommended only over something else that passes."""
    sound = [each for each in space if each.verdict == "passes" and not (each.misses or each.error)]
    if space[0].fastas_question or not any(each.published or not each.baseline for each in sound):
        sound = [each for each in sound if not each.baseline]
    tied = _tied_for_first(sound, lambda each, timing: timing.ms_per_bit)
    soonest = _tied_for_first(sorted(sound, key=_latency), lambda each, timing: each.batches * timing.eval_seconds)
    winners = {"throughput": tied[:1], "latency": [] if space[0].fastas_question else soonest[:1]}
    for each in space:
        each.recommended_for = [aim for aim, winner in winners.items() if each in winner]
        each.recommended, each.tied = bool(each.recommended_for), each in tied and len(tied) > 1


def _tied_for_first(predicted: list[Candidate], figure: Callable[[Candidate, TimingRecord], float]) -> list[Candidate]:
    """Those that no timing clearly beats, in the order of their predictions, which no noise moves.

    Where nothing was timed, that is the best prediction alone.
    """
    timed = {each: each.measured for each in predicted if each.measured}
    if not timed:
        return predicted[:1]
    figures = {each: figure(each, measured.timing) for each, measured in timed.items()}
    best = min(timed[each].high * figure for each, figure in figures.items())
    return [each for each, measured in timed.items() if measured.low * figures[each] <= _CLEAR_WIN * best]


def ring_records(candidates: list[Candidate]) -> list[Record]:
    rings = defaultdict(list)
    for each in candidates:
        rings[each.m, each.p, each.subring and each.dimension // each.slots].append(each)
    return [
        {"m": m, "p": p, "subring": bool(degree), "phi": on.phi, "d": on.d, "slots": on.slots}
        | {"candidates": len(users), "best_ms_per_bit": min(each.predicted_ms_per_bit for each in users)}
        for (m, p, degree), users in sorted(rings.items())
        for on in [ring(m, p, int(degree))]
    ]
