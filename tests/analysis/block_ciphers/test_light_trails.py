"""Trails with a few active S-boxes, planted in the matrices of a cipher like LowMC."""

import numpy as np
import pytest

from analysis.block_ciphers.decoding import Decoder
from analysis.checks import analyze
from analysis.rules.premises import has_grain_matrices
from analysis.verdict import needed_checks
from ciphers.library import lowmc
from ciphers.model.linalg import invert, is_invertible
from explorer import GF2, Design, grain_matrices
from tests.analysis.block_ciphers.designs import run
from tests.analysis.verdict.spellings import respelt

BOXES = 10


def cipher(matrices, data_limit, turn=0):
    n = len(matrices[0])
    _, constants, key_matrices = lowmc.constants(n, n, len(matrices))

    def encrypt(c):
        key = c.key(n)
        x = c.data(n) + key
        for i in c.rounds(len(matrices)):
            x = matrices[i] @ lowmc.sbox_layer(x.rot(turn), BOXES) + (key_matrices[i + 1] @ key + constants[i])
        return x

    return Design(GF2, n, encrypt=encrypt, data_limit=data_limit)


def planted(n, counts, kind="differential"):
    """Matrices with a trail that has so many active S-boxes in each round, and the trail's two ends."""
    rng, matrices = np.random.default_rng(3), [m.astype(int) for m in lowmc.constants(n, n, len(counts))[0]]
    layer = Design(GF2, 1, encrypt=lambda c: lowmc.sbox_layer(c.data(n) + c.key(n), BOXES))
    entering = rng.integers(2, size=(len(counts) + 1, n)) * (np.arange(n) >= 3 * BOXES)
    for state, count in zip(entering, counts, strict=False):
        state[3 * rng.choice(BOXES, count, replace=False) + 1] = 1
    for i, matrix in enumerate(matrices):
        leaving = entering[i]  # The middle bit of an S-box's input is correlated with that of its output.
        if kind == "differential":
            leaving = run(layer, np.zeros(n, int), entering[i : i + 1])[0]
        image = matrix @ leaving % 2
        form = next(f for f in rng.integers(2, size=(99, n)) if f @ image % 2 and f @ entering[i + 1] % 2)
        matrices[i] = (matrix + np.outer(image ^ entering[i + 1], form @ matrix)) % 2
    if kind == "linear":
        matrices = [invert(GF2, matrix.astype(np.uint8)).T for matrix in matrices]
    return matrices, entering[0], entering[-1]


def test_a_planted_differential_holds_on_the_cipher_and_fails_it():
    matrices, start, end = planted(64, [0, 0, 1, 0] * 4)
    design, rng = cipher(matrices, 32), np.random.default_rng(0)
    key, texts = GF2.random(rng, 64), GF2.random(rng, (4096, 64))
    assert (run(design, key, texts) ^ run(design, key, texts ^ start) == end).all(axis=1).sum() >= 6
    for spelling in (design, respelt(design, 1)):
        report = analyze(spelling, ["light-trails"])
        assert (report.findings[0].value, report.findings[0].log2_data) == (4, 8)
        assert (report.verdict, report.attacked, report.recommended_rounds) == ("fails", True, None)


def test_a_planted_linear_trail_biases_the_cipher_and_fails_it():
    matrices, start, end = planted(64, [0, 1, 0, 0, 0] * 3 + [0], "linear")
    design, rng = cipher(matrices, 32), np.random.default_rng(0)
    texts = GF2.random(rng, (4096, 64))
    assert abs(1 - 2 * ((texts @ start + run(design, GF2.random(rng, 64), texts) @ end) % 2).mean()) > 0.08
    report = analyze(design, ["light-trails"])
    assert ([f.value for f in report.findings], report.verdict) == ([None, 3, None], "fails")


@pytest.mark.parametrize(
    "n, counts",
    [
        (64, [3, 0, 0, 0] * 4),
        (64, [1] * 16),
        (64, [0] * 7 + [4] + [0] * 8),
        (64, [2, 0] * 8),
        pytest.param(128, [2, 0, 1, 1, 3, 0, 0, 1] * 4, marks=pytest.mark.long),
        pytest.param(128, [1] * 32, marks=pytest.mark.long),
        pytest.param(128, [0, 2, 0, 0] * 8, marks=pytest.mark.long),
    ],
    ids=str,
)
def test_trails_up_to_the_data_limit_are_found(n, counts):
    report = analyze(cipher(planted(n, counts)[0], n // 2), ["light-trails"])
    assert (report.findings[0].value, report.findings[0].reach) == (sum(counts), len(counts))


def test_a_trail_on_some_of_the_rounds_voids_the_formula():
    matrices = [*planted(64, [1, 0] * 5)[0], *lowmc.constants(64, 64, 22)[0][10:]]
    design = cipher(matrices, 32)
    report = analyze(design, needed_checks(design))
    assert (report.rule.passes, report.verdict, report.recommended_rounds) == (True, "unexamined", None)


def test_a_trail_that_key_guessing_extends_to_all_rounds_voids_the_formula():
    others = grain_matrices(64, 22)
    design = cipher([others[20], *planted(64, [0, *[1, 0, 2, 1, 0, 1, 1] * 2, 1])[0], others[21]], 32)
    report = analyze(design, needed_checks(design))
    assert report.rule.passes
    assert report.verdict != "passes"
    assert report.reaches["light-trails"] >= 16


def random_matrices(n, count):
    draws = GF2.random(np.random.default_rng(0), (8 * count, n, n))
    return [matrix for matrix in draws if is_invertible(GF2, matrix)][:count]


@pytest.mark.parametrize("n, rounds", [(64, 18), pytest.param(128, 32, marks=pytest.mark.long)])
def test_matrices_of_unknown_origin_pass_by_a_bound_on_their_trails(n, rounds):
    design = cipher(random_matrices(n, rounds), n // 2)
    report = analyze(design, needed_checks(design))
    assert report.verdict == "passes"
    assert f"at least {n // 4 + 1} on {rounds} rounds" in next(
        f.note for f in report.findings if f.check == "light-trails"
    )


def test_where_no_bound_is_within_reach_only_the_public_matrices_pass(monkeypatch):
    monkeypatch.setattr("analysis.rules.light_trails._MOST_WORK", 1e5)
    designs = [cipher(matrices, 30) for matrices in (random_matrices(64, 18), grain_matrices(64, 18))]
    assert [analyze(design, needed_checks(design)).verdict for design in designs] == ["unexamined", "passes"]


def test_public_matrices_count_only_in_their_own_order_and_wiring():
    matrices = grain_matrices(64, 6)
    assert has_grain_matrices(cipher(matrices, 32))
    assert has_grain_matrices(respelt(cipher(matrices, 32), 1))
    assert not has_grain_matrices(cipher(matrices[::-1], 32))
    assert not has_grain_matrices(cipher(matrices, 32, turn=3))


@pytest.mark.parametrize("inner, edge", [(5, 0), (3, 2), (0, 5)])
def test_the_decoder_finds_a_solution_as_often_as_it_says(inner, edge):
    decoder, rng, trials = Decoder(56, 20, 20), np.random.default_rng(0), 400
    ones = [6 * box + bit for box in range(inner) for bit in (1, 4)] + [120 + 3 * box for box in range(edge)]
    checks = GF2.random(rng, (56, 180))
    checks[:, ones[0]] = np.bitwise_xor.reduce(checks[:, ones[1:]], axis=1)
    hits = sum(found == ones for found in map(sorted, decoder.solutions(checks, trials, rng)))
    assert hits >= 0.7 * trials * decoder.chance(5) > 10
