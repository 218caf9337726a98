import random
from dataclasses import replace

import pytest

from analysis.rules.margin import quick_margin
from ciphers.registry import load_design
from ciphers.structures.family import LIBRARY
from fhe_common.errors import InputError
from fhe_eval.backends import registry
from fhe_eval.plan import make_plan
from fhe_eval.prediction.predict import predict
from fhe_eval.schedule.packing import find_packing
from search.designs.candidates import Goal, SearchLog
from search.designs.closed_form import closed_form
from search.designs.exploration import family_parts
from search.designs.policy import Margins, Policy
from search.designs.pricing import Pricing
from search.parameters.fit import fit_ring, fits_and_misses
from search.parameters.requirements import Requirements
from search.spaces.open_designs import family_members
from search.spaces.structured import structured_space

POLICY = Policy(24, log2_layers=12)
WANTED = Requirements(24, spare_bits=40, m_max=12_000, max_keys=64)


def searched(family, listed, target, wanted=WANTED):
    log = SearchLog(Goal(wanted, POLICY, "builtin"))
    for part in family_parts(log.goal, family, listed, target):
        part.run(log, lambda done: None)
    return log


def space(listed, security=128):
    return structured_space(family_members("structures", listed, security)[0], 62)


@pytest.fixture(scope="module")
def found():
    return searched("structures", {"b": [4, 9], "linear": ["parity", "mds"]}, 200)


def test_many_ciphers_are_ranked_and_few_are_built(found):
    assert sum(map(len, found.ranked.values())) >= 200 > 4 * len(found.designs)
    assert len(found.result().structures()) >= 20


def test_each_candidate_meets_the_request_by_its_own_prediction_and_margin(found):
    assert found.candidates
    for each in list(found.candidates.values())[::5]:
        design = load_design(each.design)
        plan = make_plan(design, find_packing(design, each.packing), each.m, each.bits, each.c, "builtin")
        prediction, margin = predict(plan), quick_margin(design, 24, each.keys, 1, 12)
        assert prediction.seconds == each.predicted_seconds
        assert prediction.capacity_left >= 40 and plan.params.level("min") >= 24
        assert margin.passes and margin.margin_rounds == each.margin_rounds
        assert each.keys == (plan.lanes if plan.lanes <= 64 else 1)


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(each, marks=pytest.mark.long) for each in range(8, 60))])
def test_the_closed_form_is_within_a_tenth_of_the_compiled_cost(seed):
    rng, wanted = random.Random(seed), Requirements(128, spare_bits=200, m_max=66_000)
    s, b, network, sliced = [
        (rng.choice([31, 75, 63, 257, 341]), rng.choice([3, 4, 5, 9]), True, False),
        (rng.choice([15, 25, 63, 129]), rng.choice([6, 9, 15]), True, False),
        (rng.randrange(41, 90, 2), rng.choice([2, 3, 5]), False, True),
        (rng.choice([17, 19]), 3, True, True),
    ][seed % 4]
    members = []
    for member in space({}, 16).members(s, b, network):
        try:
            member.structure.check(member.shape)
            members.append(member)
        except InputError:
            continue
    member, rounds = rng.choice(members), rng.randrange(4, 8)
    form = closed_form(member.structure, member.shape, rounds, sliced, registry.model("builtin"))
    pricing = Pricing(replace(wanted, m=None), "builtin", False, 128, [s] * (not sliced))
    design, on = member.open_design.design(rounds), pricing.shortlist(form, 1)[0]
    compiled = fit_ring(design, find_packing(design, f"packed-{form.packing.width}"), on, wanted, "builtin")
    priced = pricing.predicted(form, on)
    more = priced.plan.layout.primes > compiled.plan.layout.primes  # prices round the noise up, which can add a prime
    assert priced.ms_per_bit == pytest.approx(compiled.ms_per_bit, rel=0.15 if more else 0.1), design.name
    assert priced.batches == compiled.batches


def test_no_cipher_is_counted_twice():
    members = list(space({"linear": ["parity"], "mixers": [4], "output": ["feed-forward"]}).members(257, 3, True))
    across = [each for each in members if each.names[0] in ("chi3", "across")]
    assert [(each.shape.key_words, each.names[2]) for each in across] == [(3, "rotated"), (2, "rotated"), (2, "padded")]


def test_pruning_loses_little_against_trying_everything():
    listed = {"s": [15, 17, 21, 31], "b": [4, 6], "taps": [3], "extra_mixers": [2], "key_words": [4]}
    best = min(each.predicted_ms_per_bit for each in searched("fasta", listed, 100).candidates.values())
    times = []
    for name in (
        f"fasta:s={s},b={b},key_words=4,extra_mixers=2,security=24,apart=1" for s in listed["s"] for b in (4, 6)
    ):
        for design in (load_design(f"{name},rounds={rounds}") for rounds in (4, 5)):
            fits = (fit for fit in fits_and_misses(design, WANTED, "builtin", rings_tried=4) if not fit.unmet)
            passing = next((fit for fit in fits if POLICY.judge(design, fit.batches.keys).passes), None)
            times += [passing.ms_per_bit] if passing else []
    assert best <= 1.1 * min(times)


@pytest.mark.parametrize("nonlinear, s, b", [("chi", 381, 1), ("chi", 573, 1), ("chi3", 151, 3), ("chi5", 91, 5)])
def test_the_rule_on_bare_numbers_is_the_rule_on_the_circuit(nonlinear, s, b):
    policy, member = Policy(128), next(space({"nonlinear": [nonlinear], "linear": ["dense"]}).members(s, b, False))
    rounds = policy.fewest_rounds(member.structure, member.shape, 1024)
    assert policy.judge(member.open_design.design(rounds), 1024).passes
    assert not policy.judge(member.open_design.design(rounds - 1), 1024).passes


def test_the_fasta_family_is_searched_with_its_repairs():
    (grid,) = family_members("fasta", {}, 192)
    parameters = next(structured_space(grid, 62).members(257, 5, True)).open_design.parameters
    assert (parameters["apart"], parameters["xof"]) == (1, "shake256")


def test_layers_that_cannot_be_judged_are_tried_only_when_listed():
    assert {each.names[1] for each in space({}).members(31, 4, True)} == set(LIBRARY.linear) - {
        "dense",
        "drawn",
        "vectors",
        "tensor",
        "fixed-parity",
    }
    assert {each.names[1] for each in space({"linear": ["drawn"]}).members(31, 4, True)} == {"drawn"}


def test_margins_between_two_numbers_of_keys_are_the_real_ones():
    design, policy = load_design("rasta:n=381,rounds=6"), Policy(128)
    margins = Margins(design, policy)
    for keys in (1, 2**30, 2**10, 24, 2, 7, 2**20):
        real = policy.judge(design, keys)
        assert (margins.at(keys).passes, margins.at(keys).margin_rounds) == (real.passes, real.margin_rounds)
    assert margins.at(1).passes and not margins.at(2**30).passes


def test_a_limit_is_kept_and_what_it_hides_is_noted(found):
    best = min(found.candidates.values(), key=lambda each: each.predicted_ms_per_bit)
    limit = best.predicted_seconds / 2
    log = searched("structures", {"b": [4, 9], "linear": ["parity", "mds"]}, 200, replace(WANTED, max_latency=limit))
    assert max(each.predicted_seconds for each in log.candidates.values()) <= limit
    hidden = min(each.predicted_ms_per_bit for each in log.rejected if each.requirement == "latency")
    assert hidden < min(each.predicted_ms_per_bit for each in log.candidates.values())


@pytest.mark.parametrize(
    "family, listed, domain",
    [("rasta", {}, "GF(2)"), ("lowmc", {"n": [24], "m": [8]}, "GF(2)"), ("pasta", {"t": [4]}, "GF(65537)")],
)
def test_other_families(family, listed, domain):
    wanted = replace(WANTED, m_max=2**13 if family == "pasta" else 5000)
    candidates = searched(family, listed, 20, wanted).candidates.values()
    assert {(each.family, each.space, *each.misses) for each in candidates} == {(family, domain)}


def test_yux_ranges_over_fields():
    designs = [each.design(each.least_rounds) for grid in family_members("yux", {}) for each in grid.open_designs()]
    assert {"GF(2^8)", "GF(2^11)", "GF(2^16)", "GF(65537)"} <= {str(design.domain) for design in designs}
    assert min(design.rounds for design in designs) == 12


def test_wrong_values_are_refused_or_rejected_with_the_cause():
    with pytest.raises(InputError, match="did you mean taps"):
        family_members("fasta", {"tap": [3]})
    with pytest.raises(InputError, match="combinations"):
        family_members("fasta", {"s": range(1000), "b": range(1000)})
    with pytest.raises(InputError, match="did you mean parity"):
        space({"linear": ["parit"]})
    log = searched("fasta", {"s": [16, 0], "b": [3]}, 10)
    assert not log.candidates and {each.requirement for each in log.rejected} == {"parameters"}


@pytest.mark.long
def test_a_compared_design_is_kept_where_its_nearest_miss_is_not_the_default_limit():
    """Within 120 s, Speck comes nearest on a ring that is insecure."""
    asked = Requirements(128, spare_bits=100, max_memory=16 * 2**30)
    log = SearchLog(Goal(replace(asked, max_latency=120), Policy(128), "builtin"))
    log.add_compared(load_design("speck-32-64"), asked)
    [kept] = log.candidates.values()
    assert kept.compared and kept.misses[0].startswith("latency would be")


def test_a_closed_form_whose_lanes_share_a_key_is_priced():
    member = next(iter(space({}, 16).members(31, 1, False)))
    form = closed_form(member.structure, member.shape, 4, False, registry.model("builtin"))
    pricing = Pricing(WANTED, "builtin", False, 24, [31])
    priced = pricing.predicted(form, pricing.shortlist(form, 1)[0])
    assert priced.plan.lanes > priced.plan.symmetric_keys == 1
