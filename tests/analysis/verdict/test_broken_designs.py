"""No broken design passes. Each weakness is shown by a real attack, which gets nowhere on the sound design."""

from functools import cache

import numpy as np
import pytest

from analysis.checks import analyze
from analysis.verdict import needed_checks
from ciphers.library.yux import paper_schedule
from explorer import GF2, Block
from tests.analysis.verdict import broken_attacks as attacks
from tests.analysis.verdict import broken_designs as designs

BASES = {"dense": designs.DENSE, "prime": designs.PRIME, "rotations": designs.ROTATIONS}
MATRICES = ("dense", "prime")

# The mistake, the attack that shows it, and the bases on which that attack is small enough to run.
MISTAKES = [
    (designs.lossy_key_loading, attacks.key_from_a_bottleneck, BASES),
    (designs.short_key_repeated, attacks.key_from_a_bottleneck, BASES),
    (designs.first_layer_of_low_rank, attacks.key_from_a_bottleneck, BASES),
    (designs.layer_of_low_rank, attacks.key_from_a_bottleneck, BASES),
    (designs.state_mostly_masked_off, attacks.key_from_a_bottleneck, BASES),
    (designs.last_layer_repeats_a_row, attacks.affine_relation, BASES),
    (designs.lossy_sbox, attacks.states_collide, BASES),
    (designs.linear_sboxes, attacks.key_by_linearization, BASES),
    (designs.one_sbox_layer, attacks.key_by_linearization, ["prime"]),
    (designs.no_feed_forward, attacks.key_by_undoing_the_rounds, MATRICES),
    (designs.feed_forward_cancels, attacks.key_by_undoing_the_rounds, MATRICES),
    (designs.key_element_in_the_output, attacks.affine_relation, BASES),
    (designs.state_element_in_the_output, attacks.affine_relation, BASES),
    (designs.checksum_in_the_output, attacks.affine_relation, BASES),
    (designs.output_multiplied, attacks.too_many_zeros, ["dense", "rotations"]),
    (designs.words_never_mix, attacks.start_of_the_key_by_search, MATRICES),
    (designs.no_linear_layers, attacks.start_of_the_key_by_search, BASES),
    (designs.sampler_ignores_the_block_number, attacks.one_block_predicts_another, BASES),
    (designs.sampler_ignores_the_nonce, attacks.one_block_predicts_another, BASES),
    (designs.sampler_adds_nonce_and_number, attacks.one_block_predicts_another, BASES),
    (designs.sampler_cuts_the_nonce, attacks.one_block_predicts_another, BASES),
    (designs.nonce_reaches_the_last_constant_only, attacks.one_block_predicts_another, BASES),
    (designs.sampler_repeats_rows, attacks.key_from_a_bottleneck, MATRICES),
    (designs.sampler_gives_identities, attacks.start_of_the_key_by_search, MATRICES),
]


def judged(design):
    return analyze(design, needed_checks(design))


def assert_fails(design, or_unexamined=False):
    report = judged(design)
    assert report.verdict == "fails" or (or_unexamined and report.verdict == "unexamined"), report.reasons


@cache
def breaks_the_base(attack, base):
    return attack(BASES[base].design())


@pytest.mark.parametrize(
    "build",
    [*(base.design for base in BASES.values()), designs.lowmc_like, designs.yux_like],
    ids=[*BASES, "lowmc", "yux"],
)
def test_the_sound_designs_pass(build):
    report = judged(build())
    assert report.verdict == "passes", report.reasons


@pytest.mark.parametrize(
    ("mistake", "attack", "base"),
    [
        pytest.param(*case, base, id=f"{case[0].__name__}-{base}", marks=[pytest.mark.long] * (base == "rotations"))
        for *case, bases in MISTAKES
        for base in bases
    ],
)
def test_a_broken_keystream_fails(mistake, attack, base):
    design = mistake(BASES[base], np.random.default_rng(0)).design()
    assert attack(design)
    assert not breaks_the_base(attack, base)
    # Dasta counts blocks from the nonce, and leaves it to the user to keep nonces apart.
    assert_fails(design, or_unexamined=mistake is designs.sampler_adds_nonce_and_number)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 9))])
@pytest.mark.parametrize(("base", "count"), [("dense", 20), ("prime", 20), ("rotations", 6)])
def test_no_mistake_at_a_random_place_passes(base, count, seed):
    rng, mistakes = np.random.default_rng([seed, count]), [each for each, _, bases in MISTAKES if base in bases]
    for mistake in rng.choice(mistakes, count):
        assert judged(mistake(BASES[base], rng).design()).verdict != "passes", mistake.__name__


def test_rotations_alone_give_away_the_key_and_fail():
    """After 6 rounds a bit reads 13 neighbouring key bits, and the one that is added to it."""
    design, first_word = designs.only_rotations(words=9), designs.only_rotations(words=1)
    blocks = [Block(7, number) for number in range(4000)]
    draws = first_word.draw(blocks)
    places = -sum(draws[f"turn{j}.0"].astype(int).ravel() for j in range(7)) % 329  # where key bits 0 to 12 end up
    place = int(np.bincount(places)[13:].argmax()) + 13
    guesses = attacks.all_words(GF2, 14, 329)
    guesses[:, [13, place]] = guesses[:, [place, 13]]
    alike = [blocks[i] for i in np.flatnonzero(places == place)]
    assert attacks.key_elements_by_search(design, first_word, guesses, place, alike) >= 4
    assert_fails(design)


def test_one_key_element_falls_to_a_common_divisor_and_fails():
    design = designs.one_key_element()
    assert attacks.key_by_a_common_divisor(design)
    assert_fails(design)


def test_one_high_power_among_squares_is_eliminated_and_fails():
    design = designs.one_high_power()
    assert attacks.key_by_eliminating_the_high_power(design)
    assert_fails(design)


def mostly_zero(key):
    for step in (1, 2, 4):
        key = key * key.rot(step)
    return key


def narrowed(key):
    return designs.narrowed(key, np.random.default_rng(0))


def first_key_only(c, key, rounds):
    return [key, *(c.constant([i] * 16) for i in range(rounds))]


@pytest.mark.parametrize(
    ("build", "mistake", "attack"),
    [
        (designs.lowmc_like, {"load": narrowed}, attacks.equivalent_key_by_search),
        (designs.lowmc_like, {"load": mostly_zero}, attacks.equivalent_key_by_search),
        (designs.lowmc_like, {"matrix": 1 - np.eye(64, dtype=int)}, attacks.certain_differential),
        (designs.yux_like, {"schedule": first_key_only}, attacks.key_from_one_pair),
        (
            designs.yux_like,
            {"schedule": lambda c, key, rounds: paper_schedule(c, narrowed(key), rounds)},
            attacks.equivalent_key_by_search,
        ),
    ],
    ids=["lowmc-lossy-key", "lowmc-ands-of-key-bits", "lowmc-weak-matrix", "yux-first-key-only", "yux-lossy-key"],
)
def test_a_block_cipher_that_matches_a_round_rule_but_is_broken_does_not_pass(build, mistake, attack):
    broken = build(**mistake)
    assert attack(broken)
    assert not attack(build())
    assert_fails(broken, or_unexamined="matrix" in mistake)  # the formula is for random matrices only
