"""Networks, light masks, determinants and hulls, against the circuit itself and against brute force."""

import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest

from analysis.checks import analyze
from analysis.rotations.approximations import Approximations
from analysis.rotations.crossing import Quotient
from analysis.rotations.determinant import rank_of_draws
from analysis.rotations.hull import Limits, Search
from analysis.rotations.light_masks import lightest, usual_weight
from analysis.rotations.masks import Masks
from analysis.rotations.network import rotation_layers
from analysis.rotations.population import Population
from analysis.structure.cipher import drawn_structure
from ciphers.model.linalg import rank
from explorer import GF2, Design, chi, concat, load_design, total

OLD_WINNER = "fasta:s=75,b=9,rounds=6,key_words=4,extra_mixers=1"


def with_mixer(s, b, amounts, rounds=2, circulant=False):
    def keystream(c):
        def affine(words, j):
            parity = total(words)
            mixed = parity.rot(c.choice(f"a{j}", amounts)) + parity.rot(c.choice(f"b{j}", [0, 1]))
            words = [(word + mixed).rot(c.choice(f"r{j}.{k}", range(s))) for k, word in enumerate(words)]
            if circulant:
                words = [np.array([np.roll([1, 1, 1] + [0] * (s - 3), i) for i in range(s)]) @ word for word in words]
            return [word + c.drawn(f"c{j}.{k}", s) for k, word in enumerate(words)]

        words = key = c.key(b * s).split(b)
        for j in c.rounds(rounds):
            words = [chi(word) for word in affine(words, j)]
        return concat(word + own for word, own in zip(affine(words, rounds), key, strict=True))

    return Design(GF2, 8, keystream)


def real_matrix(rounds, layer, picked):
    """Row (k, t) is the mask on the input words of the mask X^t on output word k."""
    draws = {**rounds.blank, **{name: np.array([i]) for name, i in zip(layer.choices, picked, strict=True)}}
    matrix = rounds.affine[1].linear(np.eye(rounds.state, dtype=np.uint8), draws).T
    return matrix[np.ix_(layer.outputs.ravel(), layer.inputs.ravel())]


def bits(polynomials, s):
    return np.array([word >> t & 1 for word in polynomials for t in range(s)])


@pytest.mark.parametrize(
    "design",
    [load_design("fasta:s=45,b=6,rounds=2"), with_mixer(7, 2, range(7), circulant=True)],
    ids=["fasta", "matrix"],
)
def test_a_network_is_the_circuits_matrix_and_its_light_mask_is_real(design):
    rounds, rng = drawn_structure(design), random.Random(1)
    layer = rotation_layers(rounds)[0]
    network, s = layer.network, layer.network.word
    picked = [rng.randrange(count) for count in network.options]
    matrix = real_matrix(rounds, layer, picked)
    assert np.array_equal([bits(row[: network.inputs], s) for row in network.transposed(picked)], matrix[::s])
    weight, mask = lightest(network, picked, rng)
    assert weight == bits(mask, s).sum() + (bits(mask, s) @ matrix % 2).sum() > 0
    if rounds.state <= 16:
        every = np.arange(1, 2**rounds.state)[:, None] >> np.arange(rounds.state) & 1
        assert weight == (every.sum(axis=1) + (every @ matrix % 2).sum(axis=1)).min()


@pytest.mark.parametrize(
    ("s", "b", "amounts"), [(7, 3, [2, 3]), (7, 3, [0, 1]), (7, 2, [2, 3]), (9, 3, [2]), (5, 3, [2, 3])]
)
def test_singular_draws_are_found_as_by_enumeration(s, b, amounts):
    rounds = drawn_structure(with_mixer(s, b, amounts))
    layer = rotation_layers(rounds)[0]
    every = ([*mixer, *[0] * b] for mixer in itertools.product(*map(range, layer.network.options[:2])))
    singular = any(rank(GF2, real_matrix(rounds, layer, picked)) < b * s for picked in every)
    found = rank_of_draws(layer.network).singular
    assert (found is not None) == singular
    assert found is None or rank(GF2, real_matrix(rounds, layer, found)) < b * s


@pytest.mark.parametrize("period", [5, 15])
def test_approximations_match_the_walsh_spectrum(period):
    rounds = drawn_structure(with_mixer(15, 2, [2]))
    word = np.arange(30).reshape(2, 15)
    sboxes, x = (
        Approximations(rounds.sboxes[0], word, word, period, lambda bit: 1 << bit),
        np.arange(2**15)[:, None] >> np.arange(15) & 1,
    )
    y = x ^ (1 ^ np.roll(x, -1, 1)) & np.roll(x, -2, 1)

    def parity(values, mask):
        return values[:, [t for t in range(15) if t % period in mask]].sum(axis=1)

    for output in map(frozenset, [{0}, {1, 2}, {4, 0}] + [{0, 1, 2}, {3, 9}] * (period == 15)):
        assert sboxes.inputs(output)
        for mask, correlation in sboxes.inputs(output):
            assert correlation == 1 - 2 * np.mean((parity(x, mask) + parity(y, output)) % 2)
        assert period == 5 or sboxes.capacity(output) == 1
    assert {output for output, _ in sboxes.outputs(frozenset({1}))} == {frozenset({1}), frozenset({1, 2})}


def test_a_crossing_gives_the_true_chance():
    """Words 1 and 6 pass every mixer together if all three steps rotate them alike modulo 25."""
    layer, rng = rotation_layers(drawn_structure(load_design(OLD_WINNER)))[0], np.random.default_rng(0)
    chance = 1
    for step in range(1, 4):
        first, second = (
            Counter(each % 25 for each in layer.network.gates[gate].amounts)
            for k in (1, 6)
            for gate in range(len(layer.network.gates))
            if layer.choices[layer.network.gates[gate].choice] == f"shift1.{step}.{k}"
        )
        chance *= sum(first[t] * second[t] for t in first) / first.total() / second.total()
    pair = Population.entering(Masks.of(25, [frozenset({25, 150})]), np.ones(1), np.ones(1), len(layer.choices))
    crossed = Quotient(layer.network, 25).cross(pair, 0, 200, rng)
    estimate = crossed.share[crossed.masks.bits == 2].sum()
    assert math.log2(chance) == pytest.approx(-11.74, abs=0.01)
    assert math.log2(estimate) == pytest.approx(math.log2(chance), abs=0.3)


def test_the_design_that_release_1_recommended_fails():
    checks = ["mask-weight", "linear-hull", "measured-bias"]
    report = analyze(load_design(OLD_WINNER), checks, keys=24)
    weight, hull, bias = (next(f for f in report.findings if f.check == name) for name in checks)
    assert (report.verdict, report.margin_rounds, report.attacked_by) == ("fails", 0, ["linear-hull"])
    assert weight.value <= 72 and hull.rounds == 6
    assert hull.details["trail_weight"] == 36 and hull.details["period"] == 25
    assert hull.value == pytest.approx(math.log2(14800) - 72, abs=0.05)  # 25·16·(4·F_6 + F_5) trails of weight 36
    assert hull.details["log2_rarity"] == pytest.approx(57.1, abs=2.5)
    assert bias.details["predicted"] > 6 and bias.value == pytest.approx(bias.details["predicted"], abs=3)


@pytest.mark.long
def test_masks_in_one_position_cross_mds_mixers():
    """An exact count of one such trail, measured on the circuit, gives a search of 2^135.1 under 2048 keys."""
    rounds = drawn_structure(load_design("structure:nonlinear=chi,linear=mds,s=107,b=6,rounds=5,mixers=5"))
    hulls = [hull for hull in Search(rounds, 107, Limits(65.7, 139)).hulls(0) if hull.rounds == 5]
    assert min(hull.log2_rarity - hull.log2_capacity for hull in hulls) - 11 <= 135.1


def test_keeping_words_apart_removes_the_hull():
    name = "fasta:s=27,b=9,rounds=5,key_words=4,extra_mixers=2,security=40,apart="
    found = [analyze(load_design(f"{name}{apart}"), ["linear-hull"], rounds=2).findings[0] for apart in (0, 1)]
    assert [each.details["start_bits"] > 2 for each in found] == [False, True]


@pytest.mark.long
@pytest.mark.parametrize(
    ("s", "b", "extra"), [(33, 13, 2), (45, 9, 1), (51, 17, 2), (63, 10, 1), (75, 25, 2), (85, 16, 1)]
)
def test_the_search_reaches_as_far_as_the_formula_for_mixers(s, b, extra):
    design = load_design(f"fasta:s={s},b={b},key_words={b},extra_mixers={extra}")
    report = analyze(design, ["paired-masks", "linear-hull"], keys=24)
    reach = {
        name: max((f.reach for f in report.counted if f.check == name), default=0)
        for name in ("paired-masks", "linear-hull")
    }
    assert reach["linear-hull"] >= min(reach["paired-masks"], design.rounds)


@pytest.mark.parametrize(("s", "b", "weight"), [(75, 33, 60), (63, 17, 84)])
def test_the_quick_search_finds_two_words_that_are_rotated_alike_modulo_a_short_period(s, b, weight):
    """Of 528 pairs, one in 5^3 is alike modulo 5; of 136, one in 3^3 modulo 3. Such a pair passes every mixer."""
    rounds = drawn_structure(load_design(f"structure:nonlinear=across,linear=parity,s={s},b={b},rounds=2"))
    assert usual_weight(rotation_layers(rounds)[0].network) <= weight
