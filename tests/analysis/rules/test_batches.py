"""Blocks that share their linear layers: the counts against real sums over blocks, and the verdicts."""

import math
from dataclasses import replace

import pytest

from analysis.checks import analyze
from analysis.finding import Finding, Request
from analysis.rules import chi as round_rule
from analysis.rules.chi import Attacker, ChiDimensions
from analysis.rules.chi_cipher import chi_cipher
from analysis.rules.layer_checks import on_searched_nonces
from analysis.rules.periodic import paired_trail
from analysis.rules.unknowns import degrees_lost, unknowns
from analysis.verdict import needed_checks
from ciphers.sampling.draws import Counter
from ciphers.sampling.sampler import Field, XofSampler
from explorer import Block, load_design
from tests.analysis.rules.real_systems import Member
from tests.analysis.rules.test_unknowns import MOST_EXCESS

LONG = pytest.mark.long
ALONG, ACROSS = "nonlinear=chi,linear=parity,s=7,b=3", "nonlinear=chi5,linear=parity,s=5,b=5"
OTHERS = ["nonlinear=chi,linear=dense,s=21,b=1", "nonlinear=chi3,linear=mds,s=5,b=6"]
BASES = [ALONG, *(pytest.param(each, marks=LONG) for each in (ACROSS, *OTHERS))]
FULL_SIZE = "fasta:s=107,b=6,rounds=5,key_words=6,extra_mixers=1"


def member(base, rounds, batch):
    found = Member(f"structure:{base},mixers=6,rounds={rounds},batch={batch}")
    return found, chi_cipher(found.design).shape


def judged(design, **options):
    return analyze(design, needed_checks(design), **options)


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("batch", [2, 8, 32])
def test_no_sum_over_a_batch_cancels_more_degrees_than_are_counted(base, batch):
    real, shape = member(base, 3, batch)
    for system in (each for each in shape.systems(3) if 4 <= each.degree <= 6):
        counted = system.degree - shape.summed(system, 0, batch).degree_left
        assert max(1, counted - 1) <= real.degrees_cancelled(system, shape.state if batch <= 8 else 1) <= counted


@LONG
def test_three_degrees_are_cancelled_by_about_half_the_square_of_the_state():
    real, shape = member(ALONG, 4, 512)
    system = next(each for each in shape.systems(4) if (each.form, each.undone) == ("mixed", 0))
    assert real.degrees_cancelled(system, 1) == shape.summed(system, 0, 512).lost[0] == 3


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("batch", [2, 64])
def test_the_unknowns_after_the_sums_are_those_of_the_real_system(base, batch):
    real, shape = member(base, 3, batch)
    tried = 0
    for fixed in range(1 if math.isinf(shape.log2_layers) else 2):
        for system in (shape.summed(each, fixed, batch) for each in shape.systems(3, fixed) if each.degree < 7):
            if (count := 2 ** unknowns(system, shape.variables(fixed)).log2) < (4600 if tried else 7600):
                assert count / MOST_EXCESS <= real.rank_after_sums(system, fixed, max(count, 2000)), system
                tried += 1
    assert tried


def test_the_blocks_that_each_degree_takes():
    """On 17 bits the real sums take 2, 18 and 169 blocks. A counter of k bits loses a degree at each doubling."""
    assert [degrees_lost((17, 17), 2**k, 7) for k in (1, 5, 8)] == [(1, 2), (2, 19), (3, 172)]
    assert [degrees_lost((k,), 2**k, 7) for k in (1, 2, 3)] == [(1, 2), (2, 4), (3, 8)]


def test_a_batch_costs_two_degrees_and_leaves_xl_as_the_cheapest_attack_within_the_data():
    report = judged(load_design(f"{FULL_SIZE},batch=65536"))
    assert (report.verdict, report.rounds_attacked) == ("passes", 4), report.reasons
    plain, _, by_xl, *_ = (each.details for each in report.findings if each.check == "linearization")
    assert (plain["degree"], round(plain["log2_time"])) == (15, 199)
    assert by_xl["log2_blocks"] <= report.request.log2_blocks
    assert report.margin_bits == by_xl["log2_time"] - 128 == pytest.approx(57.4, abs=0.05)
    assert any("at most 65536 blocks" in reason for reason in report.reasons)


def test_a_batch_shortens_the_search_for_a_first_layer():
    shape, attacker = ChiDimensions(1285, 1285, 5, 110), Attacker(128)
    alone, batched = (round_rule.first_and_last_layer(replace(shape, batch=b), 4, attacker) for b in (1, 1024))
    assert 10 <= alone.log2_time - batched.log2_time < 12  # The sums over blocks also save a few unknowns.


@pytest.mark.parametrize(("batch", "log2_time"), [(0, 99), (16, 95), (2**16, 83)])
def test_a_batch_shortens_the_search_for_a_trail(batch, log2_time):
    """It takes 2^40 blocks, and one nonce in 2^60 serves. The rarity is lowered by half a bit for each inner layer."""
    design = load_design(f"{FULL_SIZE},batch={batch}")
    found = on_searched_nonces(Finding("linear-hull", 3, None, None, "estimate"), -40, 60, Request(design))
    assert (found.log2_data, found.log2_time) == (40, log2_time)
    layer = chi_cipher(load_design("fasta:s=75,b=9,rounds=4,extra_mixers=1")).mixers
    trail = paired_trail(layer, 4, Attacker(128), batch or 1)
    assert trail.log2_time == pytest.approx(trail.log2_samples + trail.log2_rarity - (99 - log2_time))


def resampled(design, layers=None, constants=None):
    """With other seeds for its two streams."""
    streams = zip(design.sampler.streams, (layers, constants), strict=True)
    return replace(design, sampler=XofSampler(tuple(replace(each, seed=seed or each.seed) for each, seed in streams)))


@pytest.mark.parametrize(
    "seeds",
    [{"layers": (b"for ever",)}, {"constants": (Field("nonce", 16), Field("number", 8))}],
    ids=["all", "a nonce"],
)
def test_rotations_that_serve_all_the_data_lose_half_of_the_degree_and_do_not_pass(seeds):
    design = resampled(load_design(f"{FULL_SIZE},batch=2"), **seeds)
    report = analyze(design, ["round-rule", "linearization"])
    assert not report.rule.passes and report.rule.recommended_rounds is None
    assert report.findings[1].details["degrees_lost"] == 8
    assert report.margin_bits < 8
    assert report.verdict == "fails" or "constants" in seeds


@pytest.mark.parametrize("as_data", [True, False])
def test_a_counter_added_to_the_key_fails(as_data):
    """Each nonce draws all but the first constant, which counts."""
    design = load_design(f"{FULL_SIZE},batch=2048")
    layers, constants = design.sampler.streams
    later = replace(constants, seed=(b"constants", Field("nonce", 16)), draws=constants.draws[1:])
    sampler = XofSampler((layers, later), (Counter("constant0", 642),))
    counting = replace(design, sampler=sampler if as_data else lambda blocks: sampler(blocks))
    assert len({counting.draw([Block(4, i)])["constant0"].tobytes() for i in range(4)}) == 4
    report = analyze(counting, ["drawn-layers"])
    assert report.verdict == "fails" and any("only by a counter" in reason for reason in report.reasons)


def test_dense_matrices_may_be_shared_too():
    name = "structure:linear=dense,s=105,b=1,rounds=5,security=24"
    assert judged(load_design(f"{name},batch=256")).verdict == "passes"
    assert judged(load_design(f"{name},batch={2**24}"), data_limit=30).verdict != "passes"
