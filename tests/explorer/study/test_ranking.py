"""Leaders, ties and recommendations, on made-up candidates."""

import random
from dataclasses import MISSING, fields, replace

import pytest

from explorer.study.ranking import conclude, leaders, listed, ranked, to_measure
from search.designs.records import Candidate, Measurement


@pytest.fixture
def candidate(toy_timing):
    def make(design, predicted, *turns, **given):
        record = {each.name: 1 for each in fields(Candidate) if each.default is each.default_factory is MISSING}
        record |= {"design": design, "packing": "packed", "family": design, "space": "GF(2)", "subring": False}
        record |= {
            "predicted_ms_per_bit": predicted,
            "predicted_seconds": predicted,
            "predicted_message_seconds": predicted,
            "verdict": "passes",
            "judged": True,
        }
        made = Candidate(**record | given)
        if turns:
            made.measured = Measurement.of([replace(toy_timing, eval_seconds=each, ms_per_bit=each) for each in turns])
        return made

    return make


def recommended(*candidates):
    conclude(ranked(list(candidates)))
    return [each.design for each in candidates if "throughput" in each.recommended_for]


def test_a_timing_is_the_median_and_its_interval_holds_every_turn(candidate):
    record = candidate("a", 1, 4.0, 2.0, 2.04).measured.as_dict()
    assert (record["ms_per_bit"], record["ms_per_bit_interval"]) == (2.04, [0.95 * 2.04, 4.0])


def test_a_difference_within_the_noise_is_a_tie_that_the_prediction_breaks(candidate):
    for a, b in ((0.384, 0.386), (0.386, 0.384)):
        assert recommended(candidate("a", 1, a, keys=24), candidate("b", 2, b, keys=8, margin_rounds=2)) == ["a"]
    assert recommended(candidate("a", 1, 0.6), candidate("b", 2, 0.384)) == ["b"]


def test_noise_of_a_tenth_and_a_disturbed_turn_change_no_recommendation(candidate):
    """The better prediction may be up to a tenth slower in truth, and one turn of each may take up to twice as long."""
    rng = random.Random(0)

    def turns(seconds):
        spell = rng.uniform(0.9, 1.1)
        return spell * seconds, spell * seconds * rng.uniform(1, 1.05), seconds * rng.uniform(1, 2)

    for _ in range(200):
        field = [candidate("b", 1.2, *turns(1.0)), candidate("a", 1, *turns(rng.uniform(0.7, 1.1)))]
        conclude(ranked(field))
        assert [each.recommended_for for each in field] == [[], ["throughput", "latency"]]


def test_each_space_recommends_for_throughput_and_for_latency(candidate):
    field = [
        candidate("bulk", 1, predicted_message_seconds=9),
        candidate("soon", 2, predicted_message_seconds=3),
        candidate("doubtful", 3, predicted_message_seconds=1, verdict="unexamined"),
        candidate("prime", 4, space="GF(65537)"),
    ]
    conclude(ranked(field))
    assert [each.recommended_for for each in field] == [["throughput"], ["latency"], [], ["throughput", "latency"]]
    assert [each.design for each in leaders(ranked(field), 2, include_unjudged=False)] == ["bulk", "prime", "soon"]


def test_the_gain_is_over_the_fastest_unbroken_published_cipher_of_the_same_space(candidate):
    field = [
        candidate("found", 1, 1.0),
        candidate("broken", 2, published=True, margin_rounds=0, verdict="fails", misses=["all rounds fall"]),
        candidate("rival", 4, 3.0, published=True, verdict="fails", misses=["the rule asks for 6 rounds"]),
        candidate("slower", 5, published=True),
        candidate("elsewhere", 0.1, published=True, space="GF(65537)", verdict="unexamined"),
    ]
    conclude(ranked(field))
    found = field[0]
    assert (found.published_rival, found.predicted_gain_over_published, found.gain_over_published) == ("rival", 4, 3)
    assert [each.design for each in to_measure(ranked(field[:4]), 1)] == ["found", "rival"]


def test_fastas_question_is_answered_apart_and_against_its_own_baseline(candidate):
    field = [
        candidate("sliced", 1),
        candidate("fasta", 50, baseline=True),
        candidate("packed", 20, fastas_question=True),
        candidate("fasta", 200, baseline=True, fastas_question=True),
    ]
    conclude(ranked(field))
    assert [(each.recommended, each.predicted_speedup) for each in field[::2]] == [(True, 50), (True, 10)]
    assert set(to_measure(ranked(field), 1)) == set(field)


def test_the_next_contender_for_fastas_question_is_judged_only_until_the_best_has_passed(candidate):
    unjudged = {"fastas_question": True, "judged": False, "verdict": "unexamined"}
    field = ranked([candidate(name, time, **unjudged) for name, time in (("a", 1), ("a", 2), ("b", 3), ("c", 4))])
    assert leaders(field, 1, include_unjudged=True) == [field[0], field[2]]
    field[0].judged, field[0].verdict = True, "passes"
    assert leaders(field, 1, include_unjudged=True) == to_measure(field, 1) == field[:1]


def test_only_what_passes_is_recommended(candidate):
    quick = candidate("quick", 1, 1.0, verdict="unexamined")
    assert recommended(quick, candidate("sound", 5, 5.0)) == ["sound"]
    assert recommended(quick, candidate("fasta", 9, 9.0, baseline=True)) == []
    assert recommended(candidate("found", 5, 5.0), candidate("rasta", 2, 2.0, published=True)) == ["rasta"]


def test_leaders_pass_and_differ_in_structure(candidate):
    field = ranked(
        [
            candidate("doubtful", 1, verdict="unexamined"),
            candidate("open", 2, verdict="unexamined", judged=False),
            *(
                candidate(name, time, structure=name[0], layer_pair=name[0])
                for name, time in (("a1", 3), ("a2", 4), ("b1", 5))
            ),
            candidate("kreyvium", 6, verdict="unexamined", published=True),
        ]
    )
    assert [each.design for each in leaders(field, 3, include_unjudged=True)] == ["open", "a1", "b1"]
    assert [each.design for each in to_measure(field, 2)] == ["a1", "b1", "kreyvium"]
    assert [each.design for each in to_measure(field, 3)] == ["a1", "b1", "a2", "kreyvium"]


def test_a_long_run_that_is_far_behind_is_no_leader(candidate):
    field = ranked([candidate("best", 20), candidate("near", 50), candidate("far", 70, packing="sliced")])
    assert [each.design for each in leaders(field, 3, include_unjudged=False)] == ["best", "near"]


def test_the_best_searched_design_is_judged_even_far_behind_a_published_cipher(candidate):
    unjudged = {"judged": False, "verdict": "unexamined"}
    field = ranked(
        [candidate("hera", 1, published=True), candidate("a", 70, **unjudged), candidate("b", 80, **unjudged)]
    )
    assert leaders(field, 3, include_unjudged=True) == field[:2]
    field[1].judged, field[1].verdict = True, "passes"
    assert to_measure(field, 3) == field[:1]


def test_only_the_best_at_something_is_listed(candidate):
    field = [candidate(name, time, structure="a", layer_pair="a") for name, time in (("best", 1), ("padding", 2))]
    field += [
        candidate("small", 3, structure="a", layer_pair="a", upload_bytes=0),
        candidate("other", 4, structure="b", layer_pair="b"),
    ]
    shown = listed(ranked(field), [])
    assert [(each.rank, each.design) for each in shown] == [(1, "best"), (2, "small"), (3, "other")]
    assert [each.best_at for each in shown[1:]] == [["least upload"], ["best of its structure"]]


@pytest.mark.parametrize("other", [{"backend_version": "a later one"}, {"threads": 2}, {"machine": {}}])
def test_timings_under_other_conditions_are_not_divided(toy_timing, other):
    ours, theirs = Measurement.of([toy_timing]), Measurement.of([replace(toy_timing, **other)])
    assert ours.speedup_over(ours) == 1 and ours.speedup_over(theirs) is None
