import contextlib
import json
from dataclasses import replace

import pytest

from analysis.checks import analyze
from analysis.rules.chi_cipher import chi_cipher
from analysis.rules.margin import quick_margin
from analysis.verdict import needed_checks
from ciphers.components.nonlinear import chi
from ciphers.design import Design
from ciphers.model.domain import GF2, prime_field
from ciphers.model.trace import Tracer, concat
from ciphers.registry import load_design


def margin_of(name, security=None, keys=1):
    design = load_design(name)
    return quick_margin(design, security or design.security, keys)


def test_fasta():
    margin = margin_of("fasta")
    assert (margin.rounds_attacked, margin.margin_rounds, margin.recommended_rounds, margin.passes) == (4, 2, 6, True)
    assert margin.log2_layers == pytest.approx(62.78, abs=0.005)
    assert json.loads(json.dumps(margin.as_dict(), allow_nan=False))["reasons"] == []
    assert all(any(word in note for note in margin.notes) for word in ("heuristic", "reconstructed"))


@pytest.mark.parametrize(
    "name",
    [
        *("rasta-351-6", "rasta-525-5", "rasta-1877-4", "rasta-219-6", "rasta-327-4", "rasta-3545-5"),
        *("lowmc-256-128-63-14", "lowmc-256-80-49-12", "pasta-3", "pasta-4", "masta-4", "masta-5", "hera-5"),
        *("vision-8x16", "vision-16x8", "vision-32x4", "vision-64x2", "yupx-65537"),
    ],
)
def test_the_rules_give_the_designers_rounds_whatever_the_name(name):
    design = load_design(name)
    design = replace(design, origin=replace(design.origin, name="mine", family=""))
    margin = quick_margin(design, design.security)
    assert (margin.recommended_rounds, margin.passes) == (design.rounds, True)
    assert not quick_margin(design.variant(rounds=design.rounds - 1), design.security).passes


@pytest.mark.parametrize("name", ["lowmc-256-80-49-12", "vision-16x8", "yupx-65537-9", "seljuk-16x8"])
def test_a_block_ciphers_rule_needs_no_marks(name, monkeypatch):
    marked = margin_of(name)
    for mark in ("sbox", "linear"):
        monkeypatch.setattr(Tracer, mark, lambda *_: contextlib.nullcontext())
    assert {layer.kind for layer in load_design(name).core.layers} <= {"key-schedule"}
    assert margin_of(name) == marked


def test_hera_at_each_level():
    name = "hera:rounds=5,p=8088322049"
    # The designers take 4 to 7 rounds. Collisions of the last round key reach 7 rounds at 2^255.3.
    assert [margin_of(name, level).recommended_rounds for level in (80, 128, 192, 256)] == [4, 5, 6, 8]
    # With 16 bits an element, collisions of the last round key break 6 rounds at 192 bits. At 256 bits, the key has
    # no bit to spare, and a search of nonces can zero one of its elements in all 16 diagonals of 15 rounds.
    assert [margin_of("hera-5", level).recommended_rounds for level in (80, 128, 192, 256)] == [4, 5, 7, 16]


@pytest.mark.parametrize("name", ["aes-128", "trivium", "chaghri-original", "lwr-sym", "simon-32-64", "flip-530"])
def test_without_a_rule_nothing_passes(name):
    margin = margin_of(name)
    assert (margin.rule, margin.rounds_attacked, margin.passes) == (None, None, False)
    assert "no round rule" in margin.reasons[0]


@pytest.mark.parametrize(
    ("name", "keys", "reason"),
    [
        ("agrasta-129-4", 1, "4 of its 4 rounds are attacked"),
        ("fasta:rounds=4", 1, "4 of its 4 rounds are attacked"),
        ("fasta:rounds=5", 1, "monomial test"),
        ("fasta:s=1285,b=9,rounds=4", 1, "first layer can be made to repeat"),
        ("fasta:s=75,b=9,rounds=6,extra_mixers=1", 1, "75-bit key"),
        ("fasta:s=75,b=5,key_words=5,rounds=6,extra_mixers=1", 1, "2^59.8 linear layers"),
        ("fasta:s=75,b=9,key_words=9,rounds=6", 1, "masks of weight 44"),
        ("fasta:s=23,b=20,key_words=20,rounds=6,extra_mixers=6", 1, "masks of weight 46"),
        ("fasta:s=75,b=9,key_words=9,rounds=5,extra_mixers=1", 24, "period 25 with 2 bits"),
        ("fasta:s=75,b=25,key_words=9,rounds=7,extra_mixers=2", 24, "period 75 with 2 bits"),
        ("fasta:s=75,b=5,key_words=5,rounds=6,extra_mixers=2", 24, "quotient test"),
        ("structure:nonlinear=across,linear=mds,s=75,b=15,rounds=5", 24, "first and last layer"),
        ("rasta-1877-4", 2, "monomial test"),
        ("yu2x-8", 2, "128-bit key"),
        ("yupx-65537-9", 1, "asks for 14 rounds"),
        ("seljuk-16x8", 1, "not invertible"),
    ],
)
def test_weak_designs_fail_with_the_reason(name, keys, reason):
    margin = margin_of(name, keys=keys)
    assert not margin.passes
    assert any(reason in given for given in margin.reasons), margin.reasons


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("fasta:s=1285,b=9,rounds=4", 1),
        ("fasta:s=75,b=9,key_words=9,rounds=4,extra_mixers=1", 24),
        ("fasta:b=6,rounds=3", 1),
    ],
)
def test_the_recommended_rounds_are_the_fewest_that_pass(name, keys):
    design = load_design(name)
    rounds = quick_margin(design, 128, keys).recommended_rounds
    assert [quick_margin(design.variant(rounds=r), 128, keys).passes for r in (rounds - 1, rounds)] == [False, True]


def rasta_like(load=lambda key: key, key_bits=351, feed_forward=True):
    def keystream(c):
        key = c.key(key_bits)
        x = start = load(key)
        for j in c.rounds(6):
            with c.linear():
                x = c.drawn_matrix(f"m{j}", 351, 351) @ x
            with c.sbox():
                x = chi(x)
        with c.linear():
            x = c.drawn_matrix("last", 351, 351) @ x
        return x + start if feed_forward else x

    return Design(GF2, 128, keystream, data_limit=55.5)


@pytest.mark.parametrize(
    ("load", "key_bits", "rank"),
    [
        (lambda key: key[:351], 400, 351),
        (lambda key: concat([key[:117]] * 3), 351, 117),
        (lambda key: key + key.rot(117), 351, 234),
    ],
)
def test_only_the_key_bits_that_enter_are_counted(load, key_bits, rank):
    design = rasta_like(load, key_bits)
    assert chi_cipher(design).shape.key_bits == rank
    assert quick_margin(design, 128).passes == (rank == 351)


def test_a_permutation_of_the_key_is_no_stream_cipher():
    margin = quick_margin(rasta_like(feed_forward=False), 128)
    assert margin.margin_rounds <= 0
    assert margin.recommended_rounds is None
    assert any("not added at the end" in reason for reason in margin.reasons)


def test_a_generator_whose_powers_are_too_high_to_expand_is_counted_by_its_degrees_and_never_passes():
    def keystream(c):
        x = key = c.key(4)
        for i in c.rounds(3):
            x = (c.drawn_matrix(f"matrix{i}", 4, 4) @ x) ** 43691
        return c.drawn_matrix("last", 4, 4) @ x + key

    design = Design(prime_field(65537), 32, keystream=keystream)
    report = analyze(design, needed_checks(design))
    assert (report.rule.rule, report.rule.rounds_attacked, report.verdict) == ("linearization", 0, "unexamined")
