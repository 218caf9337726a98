import math
import random
from dataclasses import replace

import numpy as np
import pytest
from flint import nmod_mat, nmod_poly

from analysis.algebraic import interpolation
from analysis.checks import analyze
from analysis.finding import Request
from ciphers.design import Block, Design
from ciphers.family import family
from ciphers.model.clear import evaluate
from ciphers.model.domain import binary_field, prime_field
from ciphers.registry import load_design

P = 2147483579


@family
def mimc(rounds=20, binary=0, counter=0):
    field, draw = binary_field(0x200000053) if binary else prime_field(P), random.Random(1)
    constants = [draw.randrange(field.size) for _ in range(rounds)]

    def encrypt(c):
        x, key = c.drawn("counter", 1) if counter else c.data(1), c.key(1)
        for i in c.rounds(rounds):
            x = (x + key + constants[i]) ** 3
        return x + key

    return Design(field, 30, **{"keystream" if counter else "encrypt": encrypt})


def findings(design, **options):
    return interpolation.check(Request(design, **options))


@pytest.mark.parametrize(("rounds", "attacked"), [(12, 12), (20, 18)])
def test_mimc_falls_while_its_degree_is_below_the_data(rounds, attacked):
    design = mimc(rounds=rounds)
    for found in findings(design)[-1], analyze(design, ["degree"]).findings[-1]:
        assert (found.reach, found.model) == (attacked, "chosen-plaintext")
        assert found.log2_data == pytest.approx(math.log2(3**attacked + 2))
    assert analyze(design, ["degree"]).rounds_attacked == attacked


def test_a_finite_difference_vanishes_on_the_real_cipher():
    (found,) = analyze(mimc(), ["zero-sum"], data_limit=13).findings
    assert (found.value, round(2**found.log2_data)) == (8, 3**8 + 2)


@pytest.mark.parametrize("binary", [0, 1])
def test_a_text_is_predicted_from_just_enough_others(binary):
    design = mimc(rounds=4, binary=binary)
    (found,) = findings(design)
    assert (found.details["degree"], found.details["confirmed_rounds"]) == (81, 4)
    assert interpolation.run(design, found, 1)
    assert not interpolation.run(design, replace(found, details={**found.details, "degree": 80}), 1)


def test_the_key_is_a_common_root():
    design, key = mimc(rounds=4, counter=1), 123456789
    (found,) = findings(design, data_limit=1)
    assert (found.details["variables"], found.log2_data, found.model) == ("one key element", 1, "known-plaintext")
    terms = found.details["degree"] + 1
    powers = nmod_mat([[pow(k, e, P) for e in range(terms)] for k in range(terms)], P)

    def equation(nonce):
        values = evaluate(design.core, np.array([[*range(terms), key]]).T, None, design.draw([Block(nonce, 0)]))
        return nmod_poly(powers.solve(nmod_mat(values[:-1].tolist(), P)).entries(), P) - int(values[-1, 0])

    assert equation(0).gcd(equation(1)).roots() == [(key, 1)]


def test_known_plaintexts_cost_more_and_a_stream_is_shortened():
    for design in mimc(), mimc(counter=1):
        found = findings(design, model="known-plaintext")[-1]
        assert (found.reach, found.model) == (15, "known-plaintext")
        assert found.log2_time == pytest.approx(math.log2(3**15 * math.log2(3**15)))


def test_a_full_degree_is_no_attack():
    whole = findings(mimc(), data_limit=64, security=64)[0]
    assert (whole.rounds, whole.value, whole.reach) == (20, None, None)


@pytest.mark.parametrize("name", ["present-80", "lwr-sym"])
def test_where_it_does_not_apply(name):
    assert [found.status for found in findings(load_design(name))] == ["not-applicable"]
