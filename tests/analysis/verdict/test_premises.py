"""What a pass rests on besides the rounds: hidden elements, the sampler, the nonces, and where a formula applies."""

import math
from dataclasses import replace

import numpy as np
import pytest
from flint import nmod_mat, nmod_poly

from analysis.checks import analyze
from analysis.own_attacks import AttackCost
from analysis.structure.counting import monomials
from analysis.verdict import REPEATS, needed_checks
from ciphers.sampling.draws import Counter
from explorer import GF2, Block, Field, Stream, XofSampler, concat, each_block, load_design, prime_field
from tests.analysis.verdict import broken_designs as designs

P60 = 1096486890805657601
NONCE, NUMBER = Field("nonce", 8), Field("number", 8)


def judged(design, **options):
    return analyze(design, needed_checks(design), **options)


def feistel_squares(x):
    a, b, d, e, f = x.split(5)
    return concat([a, b, d + a * a, e + b * b, f + a * b])


def over_prime(p, t, sbox, output, rounds, security=128):
    stream = designs.Stream(prime_field(p), t, rounds, security, designs.drawn_dense, lambda x, j: sbox(x))
    return replace(stream, output=output).design()


def truncated(rounds, hidden=3, security=128):
    return over_prime(P60, 40, feistel_squares, lambda x, key: x[:-hidden], rounds, security)


def three_key_elements_added(rounds):
    return over_prime(P60, 40, feistel_squares, lambda x, key: concat([x[:3] + key[:3], x[3:]]), rounds)


def five_cubes(rounds):
    """The key has 130 bits. With four elements guessed, the fifth is the root of a polynomial of degree 3^rounds."""
    return over_prime(67108859, 5, lambda x: x**3, lambda x, key: x + key, rounds)


@pytest.mark.parametrize("build", [truncated, three_key_elements_added])
@pytest.mark.parametrize("rounds", [5, 8])
def test_few_hidden_elements_replace_the_key_as_unknowns(build, rounds):
    report = analyze(build(rounds), ["round-rule"])
    assert report.verdict == "fails" and report.attacked


def test_one_hidden_element_gives_away_the_key_from_two_blocks():
    design, zero = truncated(4, hidden=1, security=56), nmod_poly([], P60)
    key, blocks = np.random.default_rng(1).integers(P60, size=40), [Block(7, 0), Block(7, 1)]
    stream, draws = design.encrypt_blocks(key, np.zeros((2, 39), int), blocks)[0].tolist(), design.draw(blocks)

    def times(matrix, x):
        return [sum((v * int(a) for a, v in zip(row, x, strict=True)), zero) for row in matrix]

    def sbox(x, sign):
        a, b = x[:8], x[8:16]
        added = [u * v for left, right in ((a, a), (b, b), (a, b)) for u, v in zip(left, right, strict=True)]
        return a + b + [v + w * sign for v, w in zip(x[16:], added, strict=True)]

    x = [*(nmod_poly([v], P60) for v in stream[0]), nmod_poly([0, 1], P60)]
    for j in range(4, -1, -1):
        inverse = nmod_mat(draws[f"matrix{j}"][0].tolist(), P60).inv().tolist()
        x = times(inverse, [v - int(c) for v, c in zip(x, draws[f"constant{j}"][0], strict=True)])
        x = sbox(x, -1) if j else x
    key_polynomials = x
    for j in range(5):
        x = times(draws[f"matrix{j}"][1], sbox(x, 1) if j else x)
        x = [v + int(c) for v, c in zip(x, draws[f"constant{j}"][1], strict=True)]
    ((root, _),) = (x[0] - stream[1][0]).gcd(x[1] - stream[1][1]).roots()
    assert [int(each(root)) for each in key_polynomials] == key.tolist()
    assert analyze(design, ["round-rule"]).attacked


def test_a_short_feed_forward_makes_the_backward_side_small():
    def design(added):
        def output(x, key):
            return concat([x[:added] + key[:added], x[added:]]) if added < len(x) else x + key

        def sboxes(x, j):
            a, b, d = x.split(3)
            return concat([a + ~b * d, b + ~d * a, d + ~a * b])

        return replace(designs.DENSE, width=105, sbox=sboxes, output=output, security=48).design()

    whole, short = (
        analyze(design(added), ["linearization"], rounds=3, data_limit=40).findings[0] for added in (105, 48)
    )
    assert [each.details["degree"] for each in (whole, short)] == [4, 4]
    # Two rounds forward give degree 2 in the 105 key bits, and the rest is of degree 4 in the 48 that are added.
    assert 2 ** short.details["log2_unknowns"] == pytest.approx(monomials(105, 2) + math.comb(48, 3) + math.comb(48, 4))
    assert 2 ** whole.details["log2_unknowns"] == pytest.approx(monomials(105, 4))


SOUND = designs.DENSE.design()  # 2^12 blocks a key
DRAWS = tuple(SOUND.xof_sampler.draws)


def seeded(*streams, counters=()):
    made = tuple(Stream("shake128", seed, draws) for seed, draws in streams)
    return replace(SOUND, sampler=XofSampler(made, counters))


def zero_for_one_nonce(block):
    draws = {name: values[0] for name, values in SOUND.draw([block]).items()}
    weak = {name: np.eye(105, dtype=np.uint8) if "matrix" in name else 0 * values for name, values in draws.items()}
    return weak if block.nonce == 0x9E3779B97F4A7C15 else draws


def wrapping(bits):
    return replace(SOUND, sampler=lambda blocks: SOUND.draw([Block(b.nonce, b.number % 2**bits) for b in blocks]))


def quadratic_invariant():
    """Orthogonal matrices and S-boxes that keep <x[:60], x[60:]>, so each block gives a linear equation in the key."""

    def sbox(x, j):
        a, b = (half.split(6) for half in x.split(2))
        return concat(a + [b[i] + a[i ^ 1] * a[(i // 2 * 2 + 2) % 6] for i in range(6)])

    def orthogonal(rng):
        top, bottom = np.split(np.eye(120, dtype=int), 2)
        for a in np.triu(rng.integers(2, size=(4, 60, 60)), 1):
            top, bottom = bottom, (top + (a + a.T) @ bottom) % 2
        return np.vstack([top, bottom]).astype(np.uint8)

    def sample(block):
        rng = np.random.default_rng(block.nonce << 64 | block.number)
        return {f"matrix{j}": orthogonal(rng) for j in range(11)}

    stream = designs.Stream(GF2, 120, 10, 20, lambda c, x, j: c.drawn_matrix(f"matrix{j}", 120, 120) @ x, sbox)
    return replace(stream.design(), sampler=each_block(sample))


@pytest.mark.parametrize(
    ("build", "verdict", "reason"),
    [
        (lambda: seeded(((NONCE, NUMBER), DRAWS)), "passes", "must be a counter, or random for at most"),
        (lambda: seeded(((NONCE, Field("number", 1)), DRAWS)), "passes", "never repeat"),  # it refuses block 256
        (lambda: replace(SOUND, nonce_bits=12), "passes", "so it must be a counter"),
        (lambda: replace(SOUND, nonce_bits=4), "fails", "only 2^4 nonces"),
        (lambda: seeded(((Field("nonce", 1), NUMBER), DRAWS)), "fails", "only 2^8 nonces"),
        (lambda: seeded(((NONCE,), DRAWS)), "fails", "two blocks of one message"),
        (lambda: seeded(((NUMBER,), DRAWS)), "fails", "blocks of two messages"),
        (lambda: seeded(((NONCE, NUMBER), DRAWS[:-1]), ((NONCE,), DRAWS[-1:])), "unexamined", "the block number"),
        (lambda: seeded(((NONCE, NUMBER), DRAWS[:-1]), ((NUMBER,), DRAWS[-1:])), "unexamined", "leaves out the nonce"),
        (lambda: seeded(((NONCE, NUMBER), DRAWS[:6]), ((NUMBER, NONCE), DRAWS[6:])), "unexamined", "the same seed"),
        (lambda: seeded(((NONCE, NUMBER), (*DRAWS[:-1], replace(DRAWS[-1], bound=1)))), "unexamined", "only a part"),
        (
            lambda: seeded(((NONCE, NUMBER), DRAWS[:-1]), counters=(Counter(DRAWS[-1].name, 105),)),
            "unexamined",
            "keep their counters apart",
        ),
        (lambda: replace(wrapping(16), data_limit=20), "fails", "block 65536 of nonce 0"),
        (lambda: wrapping(11), "unexamined", "Python function"),
        (lambda: replace(SOUND, sampler=each_block(zero_for_one_nonce)), "unexamined", "Python function"),
        (quadratic_invariant, "unexamined", "Python function"),
    ],
)
def test_only_a_sampler_that_can_be_read_passes(build, verdict, reason):
    report = judged(build(), data_limit=20 if "65536" in reason else 17 if "at most" in reason else 12)
    assert report.verdict == verdict and reason in " ".join(report.reasons), report.reasons


def test_a_matrix_is_invertible_only_if_the_sampler_draws_it_so():
    sound = replace(designs.PRIME, field=prime_field(65537)).design()
    draws = tuple(replace(each, invertible_over=None) for each in sound.xof_sampler.draws)
    careless = judged(replace(sound, sampler=XofSampler((Stream("shake128", (NONCE, NUMBER), draws),))))
    assert (judged(sound).verdict, careless.verdict) == ("passes", "unexamined")
    assert "may find a singular one" in careless.reasons[0]


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("pasta-4", "a nonce of 64 bits must never repeat under one key, so it must be a counter, or random for at"),
        ("rasta-351-6", "must be a counter, or random for at most 2^16 messages a key"),
        ("fasta", "must be a counter, or random for at most 2^48 messages a key"),
        ("fasta:xof=shake256", "may be a counter or random"),
    ],
)
def test_a_verdict_states_its_rule_for_nonces(name, rule):
    (answer,) = (each for each in analyze(load_design(name), []).answers if each.attack == REPEATS)
    assert answer.answer == "examined" and rule in answer.basis


@pytest.mark.parametrize(
    ("n", "k", "m", "rounds", "data_limit", "verdict"),
    [
        (129, 129, 43, 4, 1, "fails"),  # these three are broken by ePrint 2020/1034
        (192, 192, 64, 4, 1, "fails"),
        (255, 255, 85, 4, 1, "fails"),
        (129, 129, 43, 5, 1, "unexamined"),
        (128, 128, 10, 20, 1, "unexamined"),
        (128, 128, 1, 182, 1, "unexamined"),
        (512, 64, 20, 21, 2, "fails"),  # a block much larger than the key
    ],
)
def test_lowmcs_formula_does_not_clear_what_enumeration_may_reach(n, k, m, rounds, data_limit, verdict):
    report = analyze(load_design(f"lowmc:n={n},k={k},m={m},rounds={rounds}"), ["round-rule"], data_limit=data_limit)
    assert max(report.findings[0].details["bounds"].values()) <= rounds, "the designers' formula accepts it"
    assert (report.verdict, report.rule.passes) == (verdict, False)
    assert report.recommended_rounds > rounds


def of_family(name):
    return lambda rounds: load_design(f"{name},rounds={rounds}")


def with_own_attack(rounds):
    return replace(replace(designs.DENSE, rounds=rounds).design(), attacks=[lambda design, r: AttackCost(2 * r)])


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


@pytest.mark.parametrize(
    ("build", "rounds", "options"),
    [
        (five_cubes, 9, {}),
        long(truncated, 5, {}),
        long(three_key_elements_added, 5, {}),
        (of_family("pasta:t=32"), 3, {}),
        (of_family("masta:t=16"), 2, {"least_margin": 2}),
        (of_family("rasta:n=105,security=24"), 2, {"least_margin": 3}),
        (of_family("structure:nonlinear=feistel,linear=dense,s=30,b=4,security=24"), 3, {}),
        (of_family("lowmc:n=129,k=129,m=43"), 4, {"data_limit": 1}),
        long(of_family("lowmc:n=128,k=128,m=1"), 182, {"data_limit": 1}),
        long(of_family("structure:nonlinear=chi5,linear=parity,s=37,b=10"), 6, {}),
        long(of_family("structure:nonlinear=chi5,linear=mds,s=75,b=10"), 4, {"keys": 22}),
        long(of_family("structure:nonlinear=chi3,linear=dense,s=127,b=3"), 4, {"keys": 64}),
        long(of_family("fasta:s=329"), 3, {}),
    ],
)
def test_a_recommended_number_of_rounds_passes(build, rounds, options):
    first = judged(build(rounds), **options)
    assert first.verdict != "passes"
    second = judged(build(first.recommended_rounds), **options)
    assert second.verdict == "passes", second.reasons
    assert not analyze(build(first.recommended_rounds), ["interpolation"], **options).attacked


@pytest.mark.parametrize("base", [designs.DENSE, designs.PRIME], ids=["dense", "prime"])
@pytest.mark.parametrize(
    "mistake",
    [
        designs.lossy_key_loading,
        designs.layer_of_low_rank,
        designs.lossy_sbox,
        designs.no_feed_forward,
        designs.checksum_in_the_output,
        designs.words_never_mix,
        designs.sampler_ignores_the_nonce,
    ],
)
def test_no_rounds_are_recommended_for_a_mistake_that_rounds_do_not_mend(base, mistake):
    report = judged(mistake(base, np.random.default_rng(0)).design())
    assert (report.verdict, report.recommended_rounds) == ("fails", None), report.summary


def test_no_rounds_are_recommended_where_more_are_not_known_to_help():
    few_layers = load_design("fasta:s=75,b=5,key_words=5,rounds=6,extra_mixers=1")
    assert analyze(few_layers, []).recommended_rounds is None
    assert judged(with_own_attack(5)).recommended_rounds is None
    assert judged(load_design("pasta:t=9,rounds=2")).recommended_rounds is None  # no trail bound, at any length
    assert judged(wrapping(11)).recommended_rounds is None
