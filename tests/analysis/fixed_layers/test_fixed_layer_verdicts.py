"""What the counts for fixed layers do to verdicts and margins, at full size."""

import numpy as np
import pytest

from analysis.checks import analyze
from analysis.verdict import needed_checks
from explorer import Design, binary_field, concat, load_design
from tests.analysis.fixed_layers.generators import counted_bits, cubes, truncated, unmixed_chi


def counted(design, **options):
    return analyze(design, ["fixed-layers"], **options)


@pytest.mark.parametrize(
    ("design", "log2_time", "method"),
    [
        (load_design("pasta2-3"), 35, "few monomials that occur, on equations from zeros"),
        (load_design("pasta2-4"), 49, "few monomials that occur, on equations from zeros"),
        (truncated(diagonal=False), 85, "sums over blocks"),
        (truncated(skipped=1), 85, "cross the last layer linearly"),
        (truncated(hide=7), 112, "undoing every round"),
        (truncated(layer=lambda x: x**2), 22, "zero too often"),
        (cubes(), 90, "blocks that agree"),
        (cubes(power=lambda x: (x + [5] * 24) * (x + [5] * 24) * (x + [5] * 24)), 90, "blocks that agree"),
        (counted_bits(), 33, "a counter"),
        (unmixed_chi(), 94, "linearization"),
    ],
)
def test_broken_generators_fail(design, log2_time, method):
    report = counted(design)
    (found,) = report.findings
    assert (report.verdict, report.attacked, round(found.value)) == ("fails", True, log2_time)
    assert method in found.note
    assert any("our own count" in reason and "not reviewed" in reason for reason in report.reasons)


@pytest.mark.parametrize(
    ("design", "log2_time", "attacked"),
    [(load_design("hera-5"), 135, 4), (truncated(), 160, 3), (truncated((4, 4, 6), 5), 160, 4)],
)
def test_sound_generators_pass(design, log2_time, attacked):
    report = analyze(design, needed_checks(design))
    assert (report.verdict, report.rounds_attacked) == ("passes", attacked)
    assert round(report.margin_bits) == log2_time - 128


def test_hera_with_six_rounds_fails_at_192_bits_unless_nonces_cannot_be_chosen():
    design = load_design("hera:rounds=6")
    report = counted(design, security=192)
    assert report.verdict == "fails" and round(report.margin_bits) == 167 - 192
    assert report.recommended_rounds > 6
    assert counted(design, security=192, model="known-plaintext").findings[0].value > 192


def test_pasta2_at_a_60_bit_prime_lacks_the_data_for_zeros():
    found = counted(load_design("pasta2:t=32,rounds=4,p=1096486890805657601")).findings[0]
    assert "zeros of a sum" not in found.note and found.value > 100


def test_the_rounds_recommended_are_those_that_the_counts_leave_standing():
    rounds = counted(load_design("pasta2-4")).recommended_rounds
    assert counted(load_design(f"pasta2:t=32,rounds={rounds}")).findings[0].value >= 128
    assert counted(load_design(f"pasta2:t=32,rounds={rounds - 1}")).findings[0].value < 128


def test_fewer_rounds_are_counted_as_the_smaller_member_is():
    asked, member = counted(load_design("hera-5"), rounds=3), counted(load_design("hera:rounds=3"))
    assert asked.findings[0].value == member.findings[0].value


@pytest.mark.parametrize(("layers", "verdict"), [(2, "fails"), (7, "unexamined")])
def test_a_generator_without_marked_rounds_is_attacked_only_as_a_whole(layers, verdict):
    field = binary_field(0x1100B)
    matrix = field.random(np.random.default_rng(0), (24, 24))

    def keystream(c):
        x = c.key(24) * c.drawn("scale", 24)
        for j in range(layers):
            x = matrix @ x + [j + 1] * 24
            x = concat([x[:2], x[2:] + x[1:-1] * x[:-2]])
        return (matrix @ x)[:12]

    report = counted(Design(field, 128, keystream=keystream, nonce_bits=128, data_limit=52))
    assert report.findings[0].status == "estimate" and report.verdict == verdict


@pytest.mark.parametrize("name", ["pasta-4", "rubato-128s", "dasta-351-6", "aes-128-ctr", "kreyvium", "simon-32-64"])
def test_other_ciphers_are_left_alone(name):
    assert [found.status for found in counted(load_design(name)).findings] == ["not-applicable"]
