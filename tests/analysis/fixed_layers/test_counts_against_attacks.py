"""Each count beside the rank of the real system, or a real attack, on a small member."""

import itertools
import math

import numpy as np
import pytest

from analysis.fixed_layers import unknowns
from analysis.fixed_layers.attacks import Limits, counts
from analysis.fixed_layers.ending import matrix_of
from analysis.fixed_layers.equations import equations_of
from analysis.fixed_layers.generator import generator_of
from analysis.structure.cipher import structure_of
from analysis.structure.counting import monomials
from analysis.structure.sbox import in_base
from ciphers.components.nonlinear import normal_form
from ciphers.library.pasta2 import constants
from ciphers.model.clear import evaluate
from ciphers.model.linalg import invert, kernel, rank
from explorer import GF2, Block, Design, concat, load_design, prime_field
from tests.analysis.fixed_layers.generators import (
    P,
    counted_bits,
    cubes,
    dimension,
    feistel,
    mixing,
    random_keys,
    solution,
    stream,
    truncated,
    unmixed_chi,
)


def last_inputs(design, keys, draws):
    structure = structure_of(design)
    return structure.wires.values(structure.nonlinear[-1].given, np.atleast_2d(keys), None, draws)


def one(draws, block):
    return {name: values[block : block + 1] for name, values in draws.items()}


def output_equations(design, key, keys, blocks):
    """For each block, a row for each output."""
    return [design.domain.subtract(stream(design, keys, [b]), stream(design, key, [b])).T for b in range(blocks)]


def by_method(design, words):
    return min(
        (c for c in counts(generator_of(design), Limits(128, 128)) if words in c.method), key=lambda c: c.log2_time
    )


def pasta2_zeros(design, t, rounds, key, draws):
    """The blocks and places at which 2a³ + b³ is zero, read from the keystream."""
    field, fixed = design.domain, constants(design.domain, t, rounds)
    left, right = fixed.added[-1]
    z = field.subtract(evaluate(design.core, key, None, draws), field.add(field.add(left, left), right))
    return np.argwhere(field.apply(invert(field, fixed.matrix), z) == 0)


def pasta2_equation(design, t, keys, draws, place):
    x, root = last_inputs(design, keys, draws), pow(2, pow(3, -1, P - 1), P)
    return (root * x[:, place] + x[:, t + place]) % P


def test_each_zero_of_the_full_pasta2_gives_an_equation_without_the_cubes():
    design = load_design("pasta2-4")
    key, draws = random_keys(design, 1), design.draw([Block(9, number) for number in range(16000)])
    zeros = pasta2_zeros(design, 32, 4, key, draws)
    assert 3 <= len(zeros) <= 16  # 7.8 are expected
    assert not any(pasta2_equation(design, 32, key, one(draws, block), place)[0] for block, place in zeros)


@pytest.mark.parametrize(("t", "rounds", "expected"), [(4, 3, 118), (3, 4, 415)])
def test_pasta2s_equations_have_exactly_the_counted_rank(t, rounds, expected):
    design = load_design(f"pasta2:t={t},rounds={rounds}")
    keys, draws = random_keys(design, expected + 20), design.draw([Block(1, b) for b in range(expected + 9)])
    rows = [pasta2_equation(design, t, keys, one(draws, b), b % t) for b in range(expected + 9)]
    assert dimension(design.domain, rows) == unknowns.sparse(generator_of(design), rounds - 1) == expected


def test_a_small_pasta2_gives_up_its_key_with_the_counted_data():
    design, t = load_design("pasta2:t=3,rounds=3"), 3
    count, field, rng = by_method(design, "occur, on equations from zeros"), design.domain, np.random.default_rng(2)
    blocks = int(1.5 * 2**count.log2_data)
    draws = {name: rng.integers(1, P, (blocks, t), np.uint64) for name in design.drawn}  # in place of the slow XOF
    key, keys = random_keys(design, 1, seed=3), random_keys(design, 90)
    rows = [pasta2_equation(design, t, keys, one(draws, b), i) for b, i in pasta2_zeros(design, t, 3, key, draws)]
    assert np.array_equal(stream(design, solution(field, rows, keys), range(5)), stream(design, key, range(5)))


def test_a_diagonal_gives_every_monomial():
    design = truncated((4,), 3, 1)
    generator, keys = generator_of(design), random_keys(design, 510)
    assert dimension(design.domain, [stream(design, keys, [b]).T for b in range(175)]) == 495
    assert unknowns.dense(generator, 3) == unknowns.sparse(generator, 3) == unknowns.after_sums(generator, 3, 3) == 495


@pytest.mark.parametrize("outputs", [1, 5])
def test_constants_alone_lose_the_high_degrees(outputs):
    design = truncated((6,), 3, 1, diagonal=False)
    counted = unknowns.after_sums(generator_of(design), 3, outputs)
    key, keys = random_keys(design, 1, seed=2), random_keys(design, counted + 10)
    rows = [each[:outputs] for each in output_equations(design, key, keys, counted // outputs + 10)]
    assert counted / 2 < dimension(design.domain, rows) <= counted < monomials(6, 8, P) / 4
    assert np.array_equal(solution(design.domain, rows, keys), key[0])


def test_an_element_that_crosses_the_last_layer_gives_the_key_at_half_the_degree():
    design = truncated((2, 3), 3, 2, skipped=1)
    field, generator = design.domain, generator_of(design)
    assert generator.ending.exposed == (4, 1)
    assert generator_of(truncated((2, 3), 3, 2)).ending.exposed == (4,)
    mask, key, keys = invert(field, mixing((2, 3), 1))[:1, :4], random_keys(design, 1, 2), random_keys(design, 225)
    rows = [field.apply(mask, each.T).T for each in output_equations(design, key, keys, 225)]
    assert dimension(field, rows) == unknowns.dense(generator, 2) == 210
    assert np.array_equal(solution(field, rows, keys), key[0])


def test_blocks_that_agree_in_a_cube_give_equations_without_it():
    design = cubes((3,), 3)
    field, generator, key, keys = (
        design.domain,
        generator_of(design),
        random_keys(design, 1, 2),
        random_keys(design, 240),
    )
    (agreeing,) = (each for each in equations_of(generator) if each.when == "equal")
    size = unknowns.dense(generator, agreeing.depth)
    blocks = int(1.1 * 2 ** agreeing.log2_blocks(P, size, agreeing.places))
    draws, seen, rows = design.draw([Block(b, 0) for b in range(blocks)]), {}, []
    for (b, i), value in np.ndenumerate(field.apply(invert(field, mixing((3,))), stream(design, key, range(blocks)))):
        if (other := seen.setdefault((i, value), b)) != b:
            trials = np.vstack([key, keys])
            rows.append(field.subtract(*(last_inputs(design, trials, one(draws, each))[:, i] for each in (b, other))))
    assert not np.array(rows)[:, 0].any()
    assert dimension(field, np.array(rows)[:, 1:]) == size - 1 == 219  # the key zero solves them too


def test_proportional_round_keys_take_the_counted_search_and_remove_the_cubes():
    p, design = 101, cubes((3,), 2, "scaled", p=101)
    field, key = design.domain, random_keys(design, 1, 2)
    count = by_method(design, "linearization on equations from collisions of the last round key")
    count = next(c for c in counts(generator_of(design), Limits(128, 128)) if c.method == count.method.split(",")[0])
    searched = range(round(2**count.log2_nonces))
    draws = design.draw([Block(b, 0) for b in searched])
    w = field.apply(invert(field, mixing((3,))), stream(design, key, searched)).astype(int)
    x, last, lines = last_inputs(design, key, draws).astype(int), draws["last"].astype(int), {}
    for b in np.flatnonzero(last[:, 0]).tolist():
        lines.setdefault(tuple(last[b] * pow(int(last[b, 0]), -1, p) % p), []).append(b)
    pairs, found = [pair for line in lines.values() for pair in itertools.combinations(line, 2)], 0
    for a, b in pairs:
        ratio = int(last[b, 0]) * pow(int(last[a, 0]), -1, p) % p
        met = w[b] == ratio * w[a] % p
        assert np.array_equal(met, x[b] == pow(ratio, pow(3, -1, p - 1), p) * x[a] % p)
        found += met.sum()
    assert 2 * len(pairs) == pytest.approx(2**count.log2_data, rel=0.2)
    assert found == pytest.approx(2**count.log2_unknowns, rel=0.5)


@pytest.mark.parametrize(("design", "depth"), [(truncated((4,), 3, 1), 3), (cubes((3,), 2), 2)])
def test_a_zero_in_the_first_diagonal_gives_exactly_the_counted_rank(design, depth):
    counted, name = unknowns.with_zeros(generator_of(design), depth, 1), next(iter(design.drawn))
    keys, draws = random_keys(design, counted + 10), dict(design.draw([Block(b, 0) for b in range(counted // 3 + 9)]))
    draws[name] = draws[name] * (np.arange(design.key.length) > 0)
    rows = [evaluate(design.core, keys, None, one(draws, b)).T for b in range(len(draws[name]))]
    assert dimension(design.domain, rows) == counted < unknowns.dense(generator_of(design), depth)


@pytest.mark.parametrize("raised", [5, 6])
def test_xl_needs_the_counted_equations(raised):
    design = truncated((4,), 2, 1)
    field, size, needed = design.domain, monomials(4, raised, P), unknowns.xl_equations(P, 4, 4, raised)
    key, keys = random_keys(design, 1, 2), random_keys(design, size + 10)
    equations = np.vstack(output_equations(design, key, keys, 20))
    factors = np.array(list(itertools.combinations_with_replacement(range(5), raised - 4)))
    multipliers = np.hstack([keys, np.ones_like(keys[:, :1])])[:, factors].prod(axis=-1).T % P

    def multiples(count):
        return [field.multiply(each, multipliers) for each in equations[:count]]

    assert np.array_equal(solution(field, multiples(needed), keys), key[0])
    assert rank(field, np.vstack(multiples(needed - 2))) < size - 1


def test_a_guess_of_the_hidden_element_undoes_every_round():
    p, design = 257, truncated((4,), 5, 1, p=257)
    field, key, draws = design.domain, random_keys(design, 1), design.draw([Block(0, 0)])
    back = invert(field, mixing((4,)))
    x = field.apply(back, np.hstack([stream(design, key, [0]).repeat(p, 0), field.array(np.arange(p))[:, None]]))
    for j in reversed(range(5)):
        for i in range(1, 4):
            x[:, i] = field.subtract(x[:, i], field.power(x[:, i - 1], 2))
        x = field.subtract(field.apply(back, x), draws[f"constant{j}"])
    guesses = field.multiply(x, field.inverse(draws["scale"]))
    assert np.array_equal(guesses[(stream(design, guesses, [1]) == stream(design, key, [1])).all(axis=1)], key)
    assert 2 ** by_method(design, "after a guess").log2_time == pytest.approx(p)


def test_sums_of_two_squares_are_zero_twice_as_often_or_never():
    p, design = 257, truncated((2, 4), 3, 2, layer=lambda x: x**2, p=257)
    field, structure, ending = design.domain, structure_of(design), generator_of(design).ending
    last, masks = matrix_of(structure, structure.affine[-1]), []
    for pair in itertools.combinations(range(8), 2):
        masks += list(kernel(field, np.delete(last, pair, axis=1).T))
    assert (ending.single_powers, ending.paired_powers) == (0, len(masks))
    blocks = len(masks) * round(2 ** by_method(design, "zero too often").log2_data)  # enough for each sum alone
    zeros = (field.apply(np.array(masks), stream(design, random_keys(design, 1), range(blocks))) == 0).sum(axis=0)
    assert blocks / p == pytest.approx(64, rel=0.01)
    assert len(zeros) and all(count < 8 or count > 96 for count in zeros)


def degree_in_the_key(tables):
    weights = in_base(np.arange(tables.shape[1]), 2, tables.shape[1].bit_length() - 1).sum(axis=1)
    return int(weights[normal_form(tables).any(axis=0)].max(initial=-1))


def test_each_bit_of_a_counter_costs_a_degree():
    design, keys = counted_bits(13, 3, 10), in_base(np.arange(2**13), 2, 13).astype(np.uint8)
    blocks = np.array([stream(design, keys, [b]).T for b in range(8)])
    assert [degree_in_the_key(np.bitwise_xor.reduce(blocks[: 2**e])) for e in range(4)] == [8, 7, 6, 5]
    count = by_method(design, "the draws are a counter")
    outputs = stream(design, keys[77], range(2**count.log2_data))
    assert count.log2_data == 9 and not np.bitwise_xor.reduce(outputs).any()
    assert np.bitwise_xor.reduce(outputs[:128]).any()


def test_a_counter_over_a_prime_field_makes_the_keystream_a_short_polynomial():
    def keystream(c):
        key = c.key(4)
        x = concat([key[:1] + c.drawn("counter", 1), key[1:]])
        for _ in c.rounds(4):
            x = feistel(mixing((4,)) @ x + [1, 2, 3, 4])
        return mixing((4,)) @ x + key

    def sampler(blocks):
        return {"counter": np.array([[(block.nonce + block.number) % P] for block in blocks])}

    design = Design(prime_field(P), 64, keystream=keystream, sampler=sampler)
    blocks = round(2 ** by_method(design, "the draws are a counter").log2_data)
    mask = invert(design.domain, mixing((4,)))[:1]  # of the element that the last layer passes on
    z = design.domain.apply(mask, stream(design, random_keys(design, 1), range(blocks)))[:, 0].astype(object)
    assert blocks == 10
    assert np.diff(z, blocks - 1)[0] % P == 0 != np.diff(z, blocks - 2)[0] % P


@pytest.mark.parametrize("with_constants", [False, True])
def test_unmixed_chi_has_the_counted_degree(with_constants):
    design, keys = unmixed_chi(13, 4, with_constants), in_base(np.arange(2**13), 2, 13).astype(np.uint8)
    real = max(degree_in_the_key(stream(design, keys, [b]).T.copy()) for b in range(4))
    assert generator_of(design).real_degree(4) == real < 9
    assert with_constants or real == 5


def test_unmixed_chi_has_the_counted_rank():
    design = unmixed_chi(11, 3)
    rows = [stream(design, in_base(np.arange(2**11), 2, 11).astype(np.uint8), [b]).T for b in range(60)]
    assert dimension(GF2, rows) == unknowns.dense(generator_of(design), 3) == sum(math.comb(11, i) for i in range(5))
