"""Each premise of a pass, on a full-size generator that breaks that one alone."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from analysis.checks import analyze
from analysis.finding import Unsupported
from analysis.fixed_layers import backward, forward, unknowns
from analysis.fixed_layers.attacks import Limits, cheapest
from analysis.fixed_layers.ending import lightest_pair
from analysis.fixed_layers.generator import generator_of, ideal_generator
from analysis.fixed_layers.matrices import affine_layers
from analysis.fixed_layers.nonlinear import preimages
from analysis.fixed_layers.rule import reach_of
from analysis.structure.cipher import structure_of
from analysis.verdict import needed_checks
from ciphers.model.clear import evaluate
from ciphers.model.linalg import invert, is_invertible
from explorer import GF2, Block, Design, binary_field, concat, prime_field
from tests.analysis.fixed_layers.generators import (
    P,
    cauchy,
    circulant_blocks,
    cubes,
    dimension,
    feistel,
    random_keys,
    stream,
    truncated,
)

N, FIELD, BINARY = 48, prime_field(P), binary_field(0x1100B)
HADAMARD = FIELD.array([[1, 1], [1, P - 1]])
CIRCULANTS = {j: circulant_blocks(FIELD, 23, 2, j) for j in range(7)}
SCRAMBLED = np.random.default_rng(0).permutation(46)


def products(x):
    return concat([x[:2], x[2:] + x[1:-1] * x[:-2]])


def generator(
    field=FIELD,
    layer=feistel,
    matrices=None,
    hide=10,
    constants=range(6),
    end=None,
    n=N,
    rounds=6,
    last=None,
    round_keys=False,
    added=lambda word: word,
):
    """The matrices are Cauchy's but for those given, by their place. Constants with one number are the same draw."""

    def keystream(c):
        rng, key = np.random.default_rng(0), c.key(n)
        mixing = {j: cauchy(field, n, rng) for j in range(rounds + 1)} | (matrices or {})
        drawn = {j: added(c.drawn(f"constant{j}", n)) for j in set(constants[:rounds]) - {None}}
        x = key * c.drawn("scale", n)
        for j in c.rounds(rounds):
            x = (last if last and j == rounds - 1 else layer)(mixing[j] @ (x + drawn.get(constants[j], [1] * n)))
            if round_keys and j < rounds - 1:
                x = x + key * c.drawn(f"key{j}", n)
        x = (mixing[rounds] @ x)[: n - hide]
        return end(x, key, c) if end else x

    return Design(field, 128, keystream=keystream, nonce_bits=128, data_limit=52)


def scaled_key(x, key, c):
    return x + key * c.drawn("last", len(key))


def powers(exponent=3, **options):
    return generator(layer=lambda x: x**exponent, **{"hide": 0, "end": scaled_key, "round_keys": True} | options)


def two_chains(x):
    return concat([feistel(half) for half in x.split(2)])


def with_shares(field, first, kept):
    """A last matrix under which the first elements of the last layer depend only on a few hidden ones."""
    inverse = dense(2, field)
    inverse[:first, -10 : N - kept] = 0
    return {6: invert(field, inverse)}


def dense(seed, field=FIELD, n=N):
    return field.random(np.random.default_rng(seed), (n, n))


def halves(seed):
    return dense(seed) * np.kron(np.eye(2, dtype=np.uint64), np.ones((N // 2, N // 2), np.uint64))


def with_inverse_rows(field, *rows):
    """A matrix whose inverse begins with rows that are 1 at these places."""
    inverse = dense(1, field)
    for i, places in enumerate(rows):
        inverse[i] = np.isin(np.arange(N), places)
    return invert(field, inverse)


def with_leak(count, rank, seed=None):
    """A matrix under whose inverse the first elements follow from the first ones, and from a few sums of others."""
    inverse = dense(4)
    inverse[:count, count:] = FIELD.apply(dense(5)[count:, :rank], dense(6)[:count, :rank])
    order = np.random.default_rng(seed).permutation(N) if seed else np.arange(N)
    return invert(FIELD, inverse[order][:, order])


def with_unit_column():
    matrix = dense(7)
    matrix[:-1, -1] = 0
    return matrix


def identity_plus_rank(n, rank):
    return FIELD.add(np.eye(n, dtype=np.uint64), FIELD.apply(dense(5, n=n)[:, :rank], dense(6, n=n)[:, :rank]))


def fourier():
    root = pow(3, (P - 1) // 64, P)
    return FIELD.array([[pow(root, i * j, P) for j in range(64)] for i in range(64)])


@pytest.mark.parametrize(
    "design",
    [
        generator(),
        generator(BINARY, products),
        powers(),
        generator(matrices=CIRCULANTS, n=46),
    ],
)
def test_the_unchanged_generators_pass(design):
    assert analyze(design, needed_checks(design)).verdict == "passes"


@pytest.mark.parametrize(
    ("design", "gap"),
    [
        (generator(constants=[0, 1, 2, 1, 4, 5]), "one drawn element in two places"),
        (generator(constants=[0, 1, None, 3, 4, 5]), "whole input of non-linear layer 3"),
        (generator(matrices={0: dense(0)[[0, *range(N - 1)]]}), "as long as its state"),
        (generator(layer=lambda x: concat([x[:24], x[24:] + x[:24] ** 2])), "neither one Feistel chain"),
        (generator(layer=two_chains), "neither one Feistel chain"),
        (generator(last=lambda x: x**3), "of different kinds"),
        (generator(matrices=with_shares(FIELD, 30, 1)), "a short guess undoes that part"),
        (generator(matrices=with_shares(FIELD, N - 4, 9)), "depend on only 9 of the hidden"),
        (generator(matrices=with_shares(FIELD, 4, 0)), "4 elements in a row"),
        (generator(matrices={5: with_leak(24, 3)}), "follow from a short stretch of the last and 3 guesses"),
        (generator(matrices={0: with_inverse_rows(FIELD, range(10))}), "has only 10 elements"),
        (powers(hide=10, end=None), "before every round and at the end"),
        (powers(end=lambda x, key, c: x + key), "before every round and at the end"),
        (powers(matrices={6: with_inverse_rows(FIELD, [0, 1, 2])}), "only 3 elements of its last round key"),
        (generator(BINARY, lambda x: x**7), "Frobenius"),
        (powers(field=prime_field(23)), "so small a field"),
        (generator(matrices={j: halves(j) for j in range(1, 6)}), "24 rows and 24 columns whose rank is at most 0"),
        (generator(matrices={4: with_inverse_rows(FIELD, [0, 5, 9])}), "has only 3 elements"),
        (generator(matrices={2: with_leak(13, 1, seed=3)}), "nearly evolves by itself"),
        (generator(matrices={0: with_leak(36, 2, seed=4)}), "whose rank is at most 2"),
        (generator(end=lambda x, key, c: x + key[:38] - key[:38]), "where it cancels"),
        (generator(matrices={3: with_unit_column()}), "has only 1 elements"),
        (generator(round_keys=True), "enters again after a Feistel layer"),
        (powers(round_keys=False), "before every round and at the end"),
        (powers(9, rounds=3), "fewer than 4 rounds"),
        (powers(9, rounds=4, n=20), "three times as many bits"),
        (powers(n=12), "twice as many bits as the level"),
        (generator(end=lambda x, key, c: x + c.drawn("rare", 38) ** 32768), "than to sum them"),
        (powers(matrices=dict.fromkeys(range(3), fourier()), n=64), "of the sampled monomials"),
        (powers(end=lambda x, key, c: x + key * c.drawn("long", 9 * N)[::9]), "one whole drawn word"),
        (powers(end=lambda x, key, c: x + key * concat(c.drawn(f"d{i}", 1) for i in range(N))), "one whole drawn word"),
        (generator(hide=7), "must be hidden by a truncation"),
        (generator(matrices={3: dense(8)}), "could hide a weakness"),
        (generator(matrices={1: with_leak(24, 4)}), "could hide a weakness"),
        (generator(matrices={6: dense(8)}), "its last matrix must be"),
        (powers(matrices={6: dense(8)}), "could hide a weakness"),
        (powers(matrices=dict.fromkeys(range(7), circulant_blocks(FIELD, 23, 2)), n=46), "Kronecker product of those"),
        (powers(end=lambda x, key, c: x + dense(8) @ (key * c.drawn("last", N))), "one scaled key element to each"),
        (powers(end=lambda x, key, c: x + (dense(8) @ key) * c.drawn("last", N)), "and not a sum of several"),
        (generator(added=lambda word: dense(9) @ word), "must be added element by element"),
        (generator(layer=lambda x: feistel(x[SCRAMBLED]), matrices=CIRCULANTS, n=46), "must run word by word"),
        (generator(matrices={2: identity_plus_rank(47, 2)}, n=47), "whose rank is at most 2"),
        (generator(matrices={0: np.kron(HADAMARD, cauchy(FIELD, 24)) % P}), "like a Fourier transform"),
        (generator(prime_field(2**40 - 87), n=8, hide=4, rounds=14, constants=range(14)), "fewer than 16 elements"),
    ],
)
def test_a_generator_that_breaks_a_premise_does_not_pass(design, gap):
    report = analyze(design, needed_checks(design))
    assert report.verdict != "passes"
    assert any(gap in each.basis for each in report.answers if each.answer == "unexamined")


def test_a_small_data_limit_does_not_excuse_light_trails():
    """The bounds exclude every trail that four blocks could show, and are still too weak."""
    design = replace(generator(matrices={j: identity_plus_rank(N, 1) for j in range(4)}, rounds=3), data_limit=2)
    found = analyze(design, ["fixed-layer-trails"]).findings
    assert all(each.value > 2 + math.log2(38 * 16) for each in found) and any(each.gap for each in found)


def test_a_square_that_hides_in_a_product_is_found():
    """The first two elements of a layer of products have a low degree, so two inputs of the next agree at the top."""
    matrix = dense(3, BINARY)
    matrix[21, 2:] = matrix[20, 2:]
    structure = structure_of(generator(BINARY, products, {2: matrix}))
    with pytest.raises(Unsupported, match="products cancel in its non-linear layer 3"):
        forward.check_degrees(structure, np.random.default_rng(0))


def test_a_linear_equation_on_the_last_input_is_found():
    """If x0 is all that the hidden elements move, then x2 = y2 - x0·x1 and x3 = y3 - x1·x2 are linear in it."""
    inverse = dense(2, BINARY)
    inverse[:4, -10:] = 0
    inverse[0, -1] = 1
    structure = structure_of(generator(BINARY, products, {6: invert(BINARY, inverse)}))
    with pytest.raises(Unsupported, match="implies 3 linear equations"):
        backward.check_ending(structure, generator_of(structure.design).ending, 128, np.random.default_rng(0))


def test_a_root_of_low_degree_gives_equations_without_the_last_cubes():
    """Modulo 11 a cube root is the power 7, so the equations have degree 7 in the key, where the outputs have 9."""
    field = prime_field(11)
    design = powers(field=field, n=3, rounds=2, matrices={2: field.array([[2, 1, 1], [1, 2, 1], [1, 1, 2]])})
    structure, key, draws = structure_of(design), random_keys(design, 1), design.draw([Block(b, 0) for b in range(9)])
    z = field.subtract(evaluate(design.core, key, None, draws), field.multiply(draws["last"], key))
    y = field.apply(invert(field, affine_layers(structure)[-1].state), z)
    assert np.array_equal(field.power(y, 7), structure.wires.values(structure.nonlinear[-1].given, key, None, draws))
    found = analyze(powers(field=prime_field(23), n=64, rounds=3), ["fixed-layers"]).findings[0]
    assert "each root written as a polynomial" in found.note and found.value < 2 * math.log2(math.comb(64 + 10, 10))


def test_missing_monomials_are_charged_where_the_margin_is_thin():
    """With matrices of zeros and ones, one output lacks half of the monomials of the highest degree."""
    invertible = (m for seed in itertools.count() if is_invertible(GF2, m := circulant_blocks(GF2, 53, 2, seed)))
    design = generator(BINARY, products, dict(zip(range(5), invertible, strict=False)), n=106, rounds=4)
    report = analyze(design, needed_checks(design))
    assert report.verdict == "unexamined" and "within the error of our counts" in report.reasons[0]


@pytest.mark.parametrize(
    ("design", "method"),
    [
        (powers(5, field=prime_field(2**13 - 13), n=20, rounds=3, constants=[None] * 3), "XL at degree"),
        (
            powers(7, field=prime_field(2**36 - 5), n=11, rounds=3, constants=[None] * 3),
            "first diagonal is zero",
        ),
    ],
)
def test_a_generous_count_is_never_above_the_plain_one_and_grants_more(design, method):
    generator, limits = generator_of(design), Limits(256, 20)
    plain, generous = cheapest(generator, limits), cheapest(generator, limits.granting(0))
    assert generous.log2_time < plain.log2_time - 4 and method in generous.method


def test_a_searched_zero_saves_no_more_unknowns_than_the_generous_count_grants():
    generator = generator_of(powers(n=16, rounds=4))
    for zeros in range(1, 8):
        assert unknowns.with_zeros(generator, 4, zeros) * 3**zeros >= unknowns.dense(generator, 4)


def test_a_rank_below_the_count_is_a_gap():
    """Without a constant, cubes give only the degrees that 3 divides."""

    def keystream(c):
        x = c.key(2) * c.drawn("scale", 2)
        for j in c.rounds(3):
            x = dense(j, n=2) @ (x**3 if j else dense(9, n=2) @ x) + (c.drawn(f"constant{j}", 2) if j else [0, 0])
        return (dense(3, n=2) @ x**3)[:1]

    found = analyze(Design(FIELD, 16, keystream=keystream), ["fixed-layer-rank"]).findings[-1]
    assert found.details["rank"] == sum(range(1, 29, 3)) and found.details["counted"] == 406 and found.gap


def test_a_light_trail_is_a_gap():
    plus_sum = FIELD.array(np.eye(N, dtype=int) + 1)
    design = generator(layer=lambda x: x**3, matrices=dict.fromkeys(range(7), plus_sum), rounds=4)
    assert all(finding.gap for finding in analyze(design, ["fixed-layer-trails"]).findings)


@pytest.mark.parametrize("layer", [feistel, products, lambda x: feistel(x + [5] * 8) * ([7] * 8) + [2] * 8])
def test_preimages_undo_a_layer(layer):
    sbox = structure_of(generator(layer=layer, n=8, hide=2)).sboxes[0]
    x = FIELD.random(np.random.default_rng(0), (5, 8))
    assert np.array_equal(preimages(sbox, np.array(sbox(list(x.T))).T), x)


@pytest.mark.parametrize("seed", range(8))
def test_the_lightest_pair_of_rows_is_that_of_brute_force(seed):
    field = prime_field(5)
    rows = field.random(np.random.default_rng(seed), (4, 9))
    sums = [(a + factor * b) % 5 for a, b in itertools.permutations(rows, 2) for factor in range(5)]
    assert lightest_pair(field, rows) == min(map(np.count_nonzero, sums))


@pytest.mark.parametrize("rounds", [3, 4, 5])
def test_the_numbers_alone_give_what_the_circuit_gives(rounds):
    limits = Limits(128, 52)
    from_circuit = replace(generator_of(truncated(rounds=rounds)), zeros_are_drawn=False)
    assert reach_of(ideal_generator(P, 144, 10, 2, rounds), limits) == reach_of(from_circuit, limits)


def test_frobenius_maps_in_a_power_give_the_counted_rank():
    design = generator(BINARY, lambda x: x**3, n=5, rounds=1, hide=1)
    keys, counted = random_keys(design, 60), unknowns.twisted(generator_of(design), 1)
    assert dimension(BINARY, [stream(design, keys, [b]).T for b in range(15)]) == counted == 36 < math.comb(8, 3)


def test_a_light_pair_under_the_last_round_key_removes_the_cubes():
    """After I + J, the difference of two outputs has two cubes and two scaled key elements."""
    p, n = 101, 6
    field, matrix = prime_field(p), np.eye(n, dtype=int) + 1

    def keystream(c):
        key, x = c.key(n), list(range(n))
        for j in c.rounds(2):
            x = (matrix @ (key * c.drawn(f"scale{j}", n) + x)) ** 3
        return matrix @ x + key * c.drawn("last", n)

    design = Design(field, 32, keystream=keystream)
    structure, ending, key = structure_of(design), generator_of(design).ending, random_keys(design, 1)
    assert (ending.multipliers, ending.pair_multipliers) == (6, 2)
    assert generator_of(cubes((4, 4), last="scaled")).ending.pair_multipliers == 12
    draws = design.draw([Block(b, 0) for b in range(2000)])
    z = field.subtract(evaluate(design.core, key, None, draws)[:, :2], field.multiply(draws["last"], key)[:, :2])
    x = structure.wires.values(structure.nonlinear[-1].given, key, None, draws)[z[:, 0] == z[:, 1]]
    assert len(x) > 8 and np.array_equal(x[:, 0], x[:, 1])
