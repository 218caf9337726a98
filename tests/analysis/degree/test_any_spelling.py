"""Designs whose marks, rounds or keys are not as the library's are."""

import math
from contextlib import nullcontext

import pytest

from analysis.checks import analyze
from ciphers.components.nonlinear import bits_of, chi, lookup
from ciphers.design import Design, each_block
from ciphers.family import family
from ciphers.model.domain import GF2, prime_field
from ciphers.model.trace import concat
from ciphers.registry import load_design


def findings(design, check, **options):
    return analyze(design, [check], **options).findings


def test_an_unmarked_step_after_the_sboxes_counts():
    def encrypt(c):
        x, key = c.data(11), c.key(11)
        for _ in c.rounds(2):
            with c.sbox():
                x = chi(x + key)
            with c.linear():
                x = x + x.rot(1) + x.rot(4)
            x = chi(x + key)
        return x

    design = Design(GF2, 11, encrypt=encrypt)
    assert findings(design, "degree")[0].value == 10
    assert [found.value for found in findings(design, "zero-sum")] == [1]


@family
def last_round_outside(rounds=4):
    def encrypt(c):
        x, key = c.data(33), c.key(33)
        for _ in c.rounds(rounds - 1):
            x = chi(x + key)
            x = x + x.rot(1) + x.rot(10)
        return chi(x + key)

    return Design(GF2, 33, encrypt=encrypt)


@pytest.mark.parametrize(("asked", "marked", "degree"), [(1, 1, 2), (2, 2, 4), (3, 3, 16), (4, 3, 16)])
def test_a_last_round_outside_the_loop(asked, marked, degree):
    (found,) = findings(last_round_outside(), "degree", rounds=asked)
    assert (found.rounds, found.value, found.status) == (marked, degree, "bound")


def test_a_table_of_round_constants_is_not_overrun(cli, tmp_path):
    (path := tmp_path / "table.py").write_text(
        """from explorer import Design, concat, family, prime_field

@family
def short(rounds=4):
    def encrypt(c):
        x, key = c.data(3), c.key(3)
        for i in c.rounds(rounds):
            with c.sbox():
                x = concat([x[1:], x[0] + x[1] * x[2]])
            with c.linear():
                x = x.rot(1) * 2
            x = x + key + [3, 1, 4, 1][i]
        return x
    return Design(prime_field(65537), security=64, encrypt=encrypt)
"""
    )
    outcome = cli("analyze", f"{path}:short", "--check", "invertibility", "--format", "json")
    assert [found["value"] for found in outcome.json["findings"]] == [True]


def test_a_decryption_without_round_marks_has_a_bound():
    def encrypt(c):
        x, key = c.data(1), c.key(1)
        for _ in c.rounds(2):
            x = (x + key) ** 3
        return x

    def decrypt(c):
        key = c.key(1)
        return (c.data(1) ** 7 - key) ** 7 - key

    (found,) = findings(Design(prime_field(11), 3, encrypt=encrypt, decrypt=decrypt), "degree", direction="decrypt")
    assert (found.rounds, found.value) == (2, 10)


@pytest.mark.parametrize("marked", [True, False])
def test_a_singular_matrix_is_found_with_or_without_its_mark(marked):
    def encrypt(c):
        x, key = c.data(3), c.key(3)
        for _ in c.rounds(3):
            with c.sbox():
                x = (x + key) ** 5
            with c.linear() if marked else nullcontext():
                x = [[1, 5, 0], [1, 1, 0], [0, 2, 0]] @ x
        return x

    (found,) = findings(Design(prime_field(7), 8, encrypt=encrypt), "invertibility")
    assert (found.value, found.reach) == (False, 3)
    assert "not invertible" in found.note


def test_a_feistel_function_need_not_be_a_bijection():
    def encrypt(c):
        (left, right), key = c.data(8).split(2), c.key(4)
        for _ in c.rounds(3):
            keyed = left + key
            with c.sbox():
                mixed = keyed * keyed.rot(1)
            left, right = right + mixed, left
        return concat([left, right])

    (found,) = findings(Design(GF2, 8, encrypt=encrypt), "invertibility")
    assert (found.value, found.status) == (True, "exact")


@family
def ascon_init(rounds=12):
    sbox = [4, 11, 31, 20, 26, 21, 9, 2, 27, 5, 8, 18, 29, 3, 6, 28]
    sbox += [30, 19, 7, 14, 0, 13, 17, 24, 16, 12, 1, 25, 22, 10, 15, 23]
    turns = [(19, 28), (61, 39), (1, 6), (10, 17), (7, 41)]

    def keystream(c):
        x = [c.constant(bits_of(0x80400C0600000000, 64)), *c.key(128).split(2), *c.drawn("iv", 128).split(2)]
        for i in c.rounds(rounds):
            x[2] += bits_of(0xF0 - 15 * (12 - rounds + i), 64)
            x = [w + w.rot(-a) + w.rot(-b) for w, (a, b) in zip(lookup(sbox, x), turns, strict=True)]
        return x[0]

    sampler = each_block(lambda block: {"iv": bits_of(block.nonce, 128)})
    return Design(GF2, 128, keystream, sampler=sampler, nonce_bits=128, data_limit=64)


def test_the_longest_member_that_falls_counts_in_the_margin():
    attacked = analyze(ascon_init(), ["degree"]).rounds_attacked
    assert attacked >= 6
    assert analyze(ascon_init(rounds=attacked), ["degree"]).attacked
    assert not analyze(ascon_init(rounds=attacked + 1), ["degree"]).attacked


def test_each_output_under_drawn_rotations_and_a_partial_layer():
    def keystream(c):
        x = c.key(31).rot(c.choice("turn", range(31)))
        return concat([chi(x)[:2], x[2:4]])

    (found,) = findings(Design(GF2, 16, keystream), "degree")
    every, one = found.details["outputs"], found.details["outputs"]["one_nonce"]
    assert every["degrees"] == one["degrees"] == [2, 2, 1, 1]
    assert (every["variables"], one["variables"]) == ([31] * 4, [3, 3, 1, 1])
    assert every["log2_monomials"] == pytest.approx([math.log2(1 + 31 + 465)] * 2 + [5] * 2, abs=0.01)
    assert one["log2_monomials"] == pytest.approx([math.log2(6)] * 2 + [1] * 2, abs=0.01)


def test_each_output_of_fasta_has_the_monomials_of_the_formula():
    design = load_design("fasta")
    outputs = findings(design, "degree")[0].details["outputs"]
    assert outputs["degrees"] == [64] * 1645
    assert outputs["log2_monomials"] == pytest.approx([findings(design, "monomials")[0].value] * 1645, abs=0.01)
