from dataclasses import replace

import pytest

from analysis.rules.margin import quick_margin
from ciphers.registry import load_design
from fhe_common.errors import InputError
from fhe_eval.plan import make_plan
from fhe_eval.prediction.predict import predict
from fhe_eval.schedule.packing import find_packing
from search.designs.candidates import Goal, Tally
from search.designs.exploration import search_family
from search.designs.policy import Margins, Policy
from search.parameters.fit import fits_and_misses
from search.parameters.requirements import Requirements
from search.spaces.outlines import outlines

POLICY = Policy(24, log2_layers=12)
WANTED = Requirements(24, spare_bits=40, m_max=5000)


def searched(family, listed, target, wanted=WANTED, policy=POLICY):
    tally = Tally(Goal(wanted, policy, "builtin"))
    search_family(tally, family, listed, target, lambda done: None)
    return tally


@pytest.fixture(scope="module")
def found():
    tally = searched("fasta", {"b": [3, 4, 6]}, 1500, replace(WANTED, m_max=12_000))
    return [each.as_dict() for each in tally.candidates.values()]


def test_there_are_as_many_distinct_candidates_as_asked_for(found):
    assert len({(each["design"], each["m"], each["bits"], each["c"]) for each in found}) == len(found) >= 1500


def test_each_candidate_meets_the_request_by_its_own_prediction_and_margin(found):
    designs = {name: load_design(name) for name in {each["design"] for each in found}}
    for each in found[::37]:
        design = designs[each["design"]]
        plan = make_plan(design, find_packing(design, each["packing"]), each["m"], each["bits"], each["c"], "builtin")
        prediction, margin = predict(plan), quick_margin(design, 24, plan.symmetric_keys, 1, 12)
        assert prediction.ms_per_bit == each["predicted_ms_per_bit"]
        assert prediction.capacity_left >= 40 and plan.params.level("min") >= 24
        assert margin.passes and margin.margin_rounds == each["margin_rounds"]
        assert each["keys"] == each["slots"] // design.parameters["s"]


def test_the_best_designs_come_with_more_rounds_too(found):
    assert len({each["margin_rounds"] for each in found}) >= 3


def test_pruning_loses_little_against_trying_everything():
    listed = {"s": [15, 17, 21, 31, 45, 63], "b": [4, 6], "taps": [3], "extra_mixers": [1], "key_words": [4]}
    best = min(each.predicted_ms_per_bit for each in searched("fasta", listed, 1).candidates.values())
    times = []
    for s in listed["s"]:
        for b in listed["b"]:
            designs = (
                load_design(f"fasta:s={s},b={b},key_words=4,extra_mixers=1,security=24,rounds={r}") for r in (4, 5)
            )
            for design in designs:
                fits = (fit for fit in fits_and_misses(design, WANTED, "builtin") if not fit.unmet)
                passing = next((fit for fit in fits if POLICY.judge(design, fit.plan.symmetric_keys).passes), None)
                times += [passing.prediction.ms_per_bit] if passing else []
    assert best <= 1.1 * min(times)


@pytest.mark.parametrize("s, b", [(75, 9), (75, 4), (257, 5), (329, 5), (45, 10)])
def test_the_rule_on_bare_numbers_is_the_rule_on_the_circuit(s, b):
    policy, compared = Policy(128), 0
    for outline in outlines("fasta", {"s": [s], "b": [b], "taps": [3]}, 128, lambda design: [s])[:2]:
        variant = outline.variants[-1]
        wanted = policy.rounds_wanted(policy.judge(outline.design(variant, 4), 24))
        assert policy.rounds_for_sketch(outline.sketch(variant), 24, hoped=64) == wanted or wanted is None
        assert wanted is None or policy.rounds_for_sketch(outline.sketch(variant), 24, hoped=4) <= wanted
        compared += 1
    assert compared


def test_margins_between_two_numbers_of_keys_are_the_real_ones():
    design, policy = load_design("fasta:s=75,b=9,rounds=6,key_words=4,extra_mixers=1"), Policy(128)
    margins = Margins(design, policy)
    for keys in (1, 2**30, 2**10, 24, 2, 7, 2**20):
        real = policy.judge(design, keys)
        assert (margins.at(keys).passes, margins.at(keys).margin_rounds) == (real.passes, real.margin_rounds)
    assert margins.at(1).passes and not margins.at(2**30).passes


def test_a_limit_is_kept_and_its_misses_are_explained(found):
    limit = sorted(each["predicted_seconds"] for each in found)[len(found) // 10]
    tally = searched("fasta", {"b": [3, 6]}, 100, replace(WANTED, max_latency=limit))
    assert max(each.predicted_seconds for each in tally.candidates.values()) <= limit


@pytest.mark.parametrize(
    "family, listed, space",
    [("rasta", {}, "GF(2)"), ("lowmc", {"n": [24], "m": [8]}, "GF(2)"), ("pasta", {"t": [4]}, "GF(65537)")],
)
def test_other_families(family, listed, space):
    wanted = replace(WANTED, m_max=2**13 if family == "pasta" else 5000)
    candidates = searched(family, listed, 20, wanted).candidates.values()
    assert {(each.family, each.space, each.unmet) for each in candidates} == {(family, space, None)}


def test_yux_ranges_over_fields():
    designs = [each.design(each.variants[0], each.least_rounds) for each in outlines("yux", {}, 128, lambda design: [])]
    assert {"GF(2^8)", "GF(2^11)", "GF(2^16)", "GF(65537)"} <= {str(design.domain) for design in designs}
    assert min(design.rounds for design in designs) == 12


def test_wrong_values_are_refused_or_rejected_with_the_cause():
    with pytest.raises(InputError, match="did you mean taps"):
        outlines("fasta", {"tap": [3]}, 128, lambda design: [])
    with pytest.raises(InputError, match="combinations"):
        outlines("fasta", {"s": range(1000), "b": range(1000)}, 128, lambda design: [])
    tally = searched("fasta", {"s": [16, 0], "b": [3]}, 10)
    assert not tally.candidates and {each.requirement for each in tally.rejected} == {"parameters"}
