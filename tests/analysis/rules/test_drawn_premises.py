"""Each premise of the counts for drawn layers, on a generator that breaks that one alone."""

import numpy as np
import pytest

from analysis.checks import analyze
from analysis.keystream.seeds import sampler_gap
from ciphers.sampling.draws import Companion
from explorer import GF2, DefaultSampler, Design, Field, Stream, Uniform, XofSampler, chi, concat, total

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


def test_a_matrix_that_may_be_singular_is_not_cleared():
    drawn = sampler(Uniform(f"matrix{ROUNDS}", (N,), 2, expand=Companion()))
    found = finding(generator(sampler=drawn))
    assert found.value is not True and finding(generator(sampler=sampler())).value is True


def test_bits_that_are_never_zero_are_not_drawn_at_all():
    assert "only a part of its values" in sampler_gap(generator(sampler=sampler(non_zero=True)))
