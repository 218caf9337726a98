"""Each premise of the counts for drawn layers, on a generator that breaks that one alone."""

import math
from dataclasses import replace

import numpy as np
import pytest

from analysis.checks import analyze
from analysis.keystream.seeds import sampler_gap
from analysis.rotations.determinant import rank_of_draws
from analysis.rotations.network import Gate, Network
from analysis.rules.chi import Attacker, ChiDimensions, failed_tests, rounds_attacked
from ciphers.sampling.draws import Companion
from explorer import (
    GF2,
    DefaultSampler,
    Design,
    Digit,
    Digits,
    Field,
    Stream,
    Uniform,
    XofSampler,
    chi,
    concat,
    load_design,
    prime_field,
    total,
)

N, S, ROUNDS, LEVEL = 75, 15, 4, 20


def matrix(c, x, j):
    return c.drawn_matrix(f"matrix{j}", N, N) @ x


def rotations(c, x, j, amounts=range(S), twice=False, steps=3, turned=range(1, 5)):
    words = x.split(5)
    for t in range(steps + 1):
        for k in turned if t else ():
            for again in range(1 + twice):
                words[k] = words[k].rot(c.choice(f"shift{j}.{t}.{k}.{again}", amounts))
        if turned[0] == 1 or not t:
            parity = total(words)
            words = [word + parity + parity.rot(2**t) for word in words]
    return concat(words)


def own_constant(c, x, j):
    return x + c.drawn(f"constant{j}", N)


def generator(linear=matrix, first=None, constant=own_constant, sbox=lambda x, j: chi(x), end=None, batch=0, **options):
    def keystream(c):
        x = key = c.key(N)
        for j in c.rounds(ROUNDS):
            x = sbox(constant(c, (first if first and not j else linear)(c, x, j), j), j)
        return end(c, x, key) if end else own_constant(c, linear(c, x, ROUNDS), ROUNDS) + key

    return Design(GF2, LEVEL, keystream, default_sampler=DefaultSampler(batch=batch), **options)


def on_words(x, j):
    return concat(chi(word) for word in x.split(5))


def feistel(x, j):
    return concat([x[:38], x[38:] + x[:37] * x[1:38]])


def star(x, j):
    return concat([x[:39], x[39:] + x[[i % 3 for i in range(36)]] * x[3:39]])


def gated(c, x, j):
    gate = c.drawn(f"gate{j}", 2)
    return x + c.drawn(f"constant{j}", N) * (1 + gate[0] * gate[1])[[0] * N]


def reused(c, x, j):
    c.first = c.first if j else c.drawn("first", N)
    own = c.drawn(f"constant{j}", N)
    return x + own + c.first + own


def sampler(last=None, non_zero=False):
    draws = [Uniform(f"matrix{j}", (N, N), 2, invertible_over=GF2) for j in range(ROUNDS + 1)]
    draws[-1] = last or draws[-1]
    draws += [Uniform(f"constant{j}", (N,), 2, non_zero=non_zero) for j in range(ROUNDS + 1)]
    return XofSampler((Stream("shake128", (Field("nonce", 8), Field("number", 8)), tuple(draws)),))


def finding(design):
    return analyze(design, ["drawn-layers"]).findings[0]


@pytest.mark.parametrize(
    "design",
    [generator(), generator(batch=4), generator(sbox=feistel), generator(rotations, sbox=on_words, batch=4)],
)
def test_the_unchanged_generators_meet_the_premises(design):
    assert finding(design).value is True and sampler_gap(design) is None


@pytest.mark.parametrize(
    ("design", "gap"),
    [
        (generator(constant=gated), "than to sum them"),
        (generator(constant=reused, batch=4), "does not end by adding a constant"),
        (
            generator(lambda c, x, j: matrix(c, x + c.drawn(f"early{j}", N), j), constant=lambda c, x, j: x, batch=4),
            "does not end by adding a constant",
        ),
        (generator(sbox=lambda x, j: feistel(x, j) if j else chi(x)), "not all alike"),
        (generator(sbox=feistel, batch=4), "only for χ"),
        (generator(sbox=star), "share a factor"),
        (generator(end=lambda c, x, key: matrix(c, x + key, ROUNDS)), "before the last drawn layer"),
        (
            generator(
                first=lambda c, x, j: matrix(c, x, j) + GF2.random(np.random.default_rng(0), (N, N)) @ x[[0] * N]
            ),
            "goes round the first drawn matrix",
        ),
        (generator(end=lambda c, x, key: matrix(c, x, 9) + key + concat([key[:20] * 0, key[20:]])), "its wiring shows"),
        (
            generator(end=lambda c, x, key: matrix(c, concat([x[:25] + x[50:], x[25:50], x[25:50]]), 9)[:50]),
            "before the last drawn matrix",
        ),
        (generator(lambda c, x, j: rotations(c, x, j, steps=3 + j % 2), sbox=on_words, batch=4), "if all are alike"),
        (generator(lambda c, x, j: matrix(c, concat([x[:1], x[1:] + x[:-1]]), j)), "a fixed map beside"),
        (generator(constant=lambda c, x, j: x + c.drawn(f"long{j}", N + 9)[9:], batch=4), "as one drawn word"),
        (generator(lambda *a: rotations(*a, amounts=[0, *range(S)]), sbox=on_words), "lists a rotation twice"),
        (generator(rotations, first=matrix, sbox=on_words), "not a layer of drawn rotations"),
        (generator(lambda *a: rotations(*a, amounts=range(2), steps=1), sbox=on_words), "draws, and all together"),
        (generator(rotations, first=lambda *a: rotations(*a, turned=[4]), sbox=on_words), "much of the state as it is"),
        (
            generator(rotations, first=lambda *a: rotations(*a, twice=True, steps=2), sbox=on_words),
            "give the same first affine layer",
        ),
    ],
)
def test_a_generator_that_breaks_a_premise_is_not_cleared(design, gap):
    assert gap in (finding(design).gap or "")


def over_a_prime(parts, name="m{j}.{i}", constants=True, n=40):
    """Drawn matrices side by side, and then the sum of all elements is added to each."""

    def affine(c, x, j):
        side = n // parts
        x = concat(c.drawn_matrix(name.format(j=j, i=i), side, side) @ each for i, each in enumerate(x.split(parts)))
        x = x + total(x.split(n))[[0] * n]
        return x + c.drawn(f"constant{j}", n) if constants else x

    def keystream(c):
        x = key = c.key(n)
        for j in c.rounds(3):
            x = affine(c, x, j) ** 3
        return affine(c, x, 3) + key

    return Design(prime_field(65537), 128, keystream)


@pytest.mark.parametrize(
    ("design", "gap"),
    [
        (over_a_prime(2), None),
        (over_a_prime(40), "at most 4 drawn matrices"),
        (over_a_prime(4), "twice as many bits"),
        (over_a_prime(2, name="m{j}"), "repeat"),
        (over_a_prime(2, constants=False), "no new drawn constant"),
    ],
)
def test_a_diagonal_that_is_written_as_small_matrices_is_no_dense_layer(design, gap):
    assert gap in finding(design).gap if gap else finding(design).value is True


def test_a_matrix_that_may_be_singular_is_not_cleared():
    drawn = sampler(Uniform(f"matrix{ROUNDS}", (N,), 2, expand=Companion()))
    found = finding(generator(sampler=drawn))
    assert found.value is not True and finding(generator(sampler=sampler())).value is True


def test_bits_that_are_never_zero_are_not_drawn_at_all():
    assert "only a part of its values" in sampler_gap(generator(sampler=sampler(non_zero=True)))


def test_collisions_in_a_batch_fail_a_design_that_sums_alone_leave_standing():
    """Two blocks agree in a word of 19 bits, which gives equations of degree 7: M(1881, 7) is below 2^64."""
    shape, attacker = ChiDimensions(1881, 19, 99, batch=2), Attacker(128, log2_bits=91)
    assert rounds_attacked(shape, attacker) == 3 and math.comb(1881, 7) < 2**64
    assert any("collide" in reason for reason in failed_tests(shape, 4, attacker))
    assert not failed_tests(shape, 5, attacker) and not failed_tests(replace(shape, batch=1), 4, attacker)


@pytest.mark.parametrize("s", [13, 67])
@pytest.mark.parametrize("options", [(1, 2, 3), (0, 1, 2)])
def test_a_rarely_singular_draw_is_found_in_a_field_of_any_size(s, options):
    """With J the sum of all rotations, X^a + 1 + J is 1 at X = 1, and is zero at every other root if a = 0."""
    network = Network(s, 1, (Gate(0, options, ((0, (0,)),)),), (((0, tuple(range(1, s))), (1, (0,))),))
    found = rank_of_draws(network)
    assert found.covers_all and found.singular == ([0] if 0 in options else None)


@pytest.mark.parametrize(("nonlinear", "is_cleared"), [("chi3", False), ("chi", True)])
def test_a_short_chi_needs_more_layers_than_a_search_of_nonces_covers(nonlinear, is_cleared):
    """With χ on 3 bits, the draws that keep its sum of products give equations of degree 8 on seven rounds."""
    design = load_design(f"structure:nonlinear={nonlinear},linear=parity,s=181,b=3,rounds=8,mixers=5,batch=2")
    assert ("meet across a whole round" in (analyze(design, []).rule.gap or "")) != is_cleared


def test_a_choice_that_is_a_sum_of_digits_is_not_uniform():
    def gap(weight):
        drawn = Digits(4, (Digit("shift", 3), Digit("shift", 3, weight)), exact=True)
        made = XofSampler((Stream("shake128", (Field("nonce", 8), Field("number", 8)), (drawn,)),))
        return sampler_gap(
            Design(GF2, 8, lambda c: c.key(9).rot(c.choice("shift", range(3 + 2 * weight))), sampler=made)
        )

    assert "unevenly" in gap(1) and gap(3) is None
