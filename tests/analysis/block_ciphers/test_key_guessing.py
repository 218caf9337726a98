"""The rounds that key recovery adds to a distinguisher, against real attacks and published counts."""

import csv
from itertools import islice

import numpy as np
import pytest

import explorer
from analysis.block_ciphers.outer_rounds import Side
from analysis.checks import analyze
from analysis.evidence import Distinguisher, End, TrailBound
from analysis.finding import Finding, Request
from analysis.rules import key_guessing
from analysis.rules.margin import quick_margin
from analysis.structure.cipher import structure_of
from analysis.verdict import needed_checks
from explorer import Block, Design, load_design, prime_field
from tests.analysis.block_ciphers import designs
from tests.analysis.verdict.spellings import respelt

SPN = f"{designs.__file__}:spn"


def key_bits(side, layers):
    """For each single element, and each number of layers."""
    singles = np.eye(side.structure.state, dtype=bool)
    return np.array([each.key_bits for each in islice(side.peel(singles, np.zeros_like(singles)), layers)])


@pytest.mark.parametrize(
    "name, after, bits",
    [
        ("aes-256", True, [8, 40, 168]),
        ("aes-256", False, [8, 40, 168]),
        ("present-80", True, [4, 20]),
        ("present-80", False, [2, 10]),
    ],
)
def test_the_key_that_one_element_needs_is_that_of_the_textbook_attacks(name, after, bits):
    """One output bit of PRESENT's S-box has a single product of two bits."""
    assert key_bits(Side(load_design(name), "encrypt", 5, after), len(bits)).min(axis=1).tolist() == bits


def test_a_feistel_bit_depends_on_no_more_key_than_is_counted():
    """With the outer state fixed, count the functions that the keys make of an inner bit, up to a constant."""
    design, rng, layers = load_design("simon-32-64"), np.random.default_rng(0), 3
    structure = structure_of(design)
    texts = design.domain.random(rng, (256, 32))

    def inner_bits(keys):
        state = texts
        for j, key in enumerate(keys, 3):
            state = structure.nonlinear[j](structure.affine[j].linear(state, {}) ^ key, {})
        return state ^ state[0]

    counted = key_bits(Side(design, "encrypt", 2 + layers, after=False), layers)[-1]
    samples = np.array([inner_bits(keys) for keys in rng.integers(2, size=(1000, layers, 32), dtype=np.uint8)])
    functions = [len({each.tobytes() for each in samples[:, :, place]}) for place in range(32)]
    assert sorted(set(counted)) == [7, 12]
    assert all(count <= 2**bits for count, bits in zip(functions, counted, strict=True))
    assert min(functions) > 2**4


def test_the_counted_attack_recovers_a_key_element():
    """A zero sum of cubes on 6 rounds, one round before it and one after it, over GF(257)."""
    design, rng = designs.spn(p=257, t=4, rounds=7), np.random.default_rng(1)
    finding = analyze(design, ["key-guessing"], direction="decrypt").findings[0]
    assert (finding.reach, finding.details["rounds_after"], round(finding.log2_data)) == (7, 1, 8)
    field, key = design.domain, design.domain.random(rng, 4)
    first = structure_of(design, "decrypt").affine[0].matrix({})
    candidates = np.arange(257, dtype=np.uint64)
    for _ in range(3):
        inputs = np.tile(field.random(rng, 4), (257, 1))
        inputs[:, 0] = np.arange(257)
        texts = field.apply(designs.invert(field, first), inputs)
        plain = design.decrypt_blocks(key, texts, [Block(0, 0)] * 257)[:, 0]
        roots = field.power(field.add(plain[None], candidates[:, None]), pow(3, -1, 256))
        candidates = candidates[field.sum(roots) == 0]
    assert candidates.tolist() == [key[0]]


@pytest.mark.parametrize("name, rounds", [("yu2x-8", 8), ("yu2x-16:schedule=paper", 12), ("yupx-65537", 12)])
def test_yux_is_reached_as_far_as_in_print(name, rounds):
    report = analyze(load_design(name), ["key-guessing"], model="chosen-ciphertext")
    assert report.reaches["key-guessing"] == report.published_attack.rounds == rounds
    assert report.rule.recommended_rounds == rounds + 2


def test_an_spn_over_a_field_is_given_rounds_that_pass():
    report = analyze(designs.spn(t=8), ["round-rule", "key-guessing"])
    assert (report.verdict, report.attacked, report.recommended_rounds) == ("fails", True, 15)
    assert not quick_margin(designs.spn(t=8, rounds=14), 128).passes
    design = designs.spn(t=8, rounds=15)
    assert analyze(design, needed_checks(design)).verdict == "passes"


def test_a_low_data_limit_does_not_lower_the_recommended_rounds():
    assert analyze(designs.spn(t=8), [], data_limit=4).rule.recommended_rounds == 15


def test_powers_of_high_degree_in_both_directions_have_no_rule():
    field = prime_field(65537)

    def both_ways(exponents):
        def run(c):
            x = c.data(2) + (key := c.key(2))
            for i in c.rounds(8):
                x = [[2, 1], [1, 1]] @ x ** exponents[i % 2] + key
            return x

        return Design(field, 32, encrypt=run)

    assert [quick_margin(both_ways(pair), 32).rule for pair in ((3, 3), (3, 43691))] == ["zero sums", None]


@pytest.mark.parametrize("excluded, needed", [(26, None), (27, 32)])
def test_a_bound_on_trails_must_leave_room_for_key_recovery(excluded, needed):
    """Single bits at the ends of a trail in PRESENT cross 5 rounds, for fewer than 80 key bits."""
    bound = Finding("linear", 1, "encrypt", 1, "exact").showing(TrailBound(excluded))
    finding = key_guessing.check(Request(load_design("present-80"), earlier=(bound,)))[-1]
    assert (finding.details["rounds_added"], finding.rounds_needed, bool(finding.gap)) == (5, needed, bool(needed))


@pytest.mark.parametrize("kind", ["linear", "differential"])
def test_a_trail_is_extended_at_both_ends(kind):
    """One bit at each end of 20 rounds of PRESENT reaches one S-box, and then four."""
    ends = End("bit", (0,)), End("bit", (0,))
    trail = Finding(kind, 20, "encrypt", 10, "exact").showing(Distinguisher(20, "chosen-plaintext", 20, None, *ends))
    finding = key_guessing.check(Request(load_design("present-80"), earlier=(trail,)))[0]
    assert (finding.reach, finding.details) == (24, {"rounds_before": 2, "rounds_after": 2})
    assert "guessing 40 key bits" in finding.note


@pytest.mark.parametrize("name", ["present-80:rounds=5", "simon-32-64:rounds=6", "yupx-65537:rounds=5"])
@pytest.mark.parametrize("after", [False, True])
def test_the_rounds_beyond_a_ciphers_end_cost_what_its_own_do_in_any_spelling(name, after):
    def costs(design, cut):
        return sorted(key_bits(Side(design, "encrypt", cut, after), 3).T.tolist())

    design = load_design(name)
    outermost, inner = (design.rounds - 1, 1) if after else (1, design.rounds - 1)
    assert costs(respelt(design, 3), outermost) == costs(design, outermost) == costs(design, inner)


@pytest.mark.long
def test_a_search_ranks_the_members_of_an_spn(tmp_path):
    explorer.explore(family=SPN, measure=0, margin=1, margin_bits=0, out=tmp_path)
    rows = list(csv.DictReader((tmp_path / "candidates.csv").read_text().splitlines()))
    assert any("rounds=15" in row["design"] and row["verdict"] == "passes" for row in rows)
