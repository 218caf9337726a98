"""Samplers as data, against a reader that takes one bit at a time."""

import hashlib
import itertools
import random

import numpy as np
import pytest
from flint import nmod_mat

from ciphers.design import Block
from ciphers.fingerprint import fingerprint
from ciphers.model.circuit import Amount
from ciphers.model.domain import GF2, integers, prime_field
from ciphers.model.draws import Declared
from ciphers.registry import load_design
from ciphers.sampling.apart import Apart
from ciphers.sampling.draws import Companion, Counter, Digit, Digits, Multiplication, Uniform
from ciphers.sampling.sampler import DefaultSampler, Field, Stream, XofSampler
from fhe_common.errors import InputError


def random_stream(rng):
    draws = []
    for i in range(rng.choice([1, 2, 8])):
        if not draws or rng.random() < 0.6:
            bound = rng.choice([2, 3, 5, 256, 257, 65537, 2**31 - 1, 2**64])
            width = rng.choice([w for w in (1, 3, 8, 9, 16, 17, 24, 32, 35, 64) if 2**w >= bound])
        domain = rng.choice([GF2, prime_field(3), integers(2)])
        options = [
            Uniform(f"word{i}", (rng.randint(1, 9),), bound, width, non_zero=rng.random() < 0.4),
            Uniform(f"matrix{i}", (3, 3), domain.size, rng.choice([2, 8]), invertible_over=domain),
            Digits(rng.randint(0, 90), (Digit(f"a{i}", 3), Digit(f"b{i}", 1000), Digit(f"a{i}", 5, 3))),
        ]
        draws += rng.choices(options, [4, 1, 1])
    seed = (b"ab", Field("nonce", 9, rng.choice(["big", "little"])), Field("number", 2), Field("attempt", 1))
    return Stream(rng.choice(["shake128", "shake256"]), seed, tuple(draws), rng.choice(["big", "little"]))


def bit_by_bit(stream, nonce, number, attempt):
    seed = b"ab" + nonce.to_bytes(9, stream.seed[1].order) + number.to_bytes(2) + bytes([attempt])
    step = 1 if stream.order == "big" else -1
    bits = "".join(f"{byte:08b}"[::step] for byte in hashlib.new(stream.xof, seed).digest(4000))
    position, values = 0, {}

    def take(width):
        nonlocal position
        position += width
        return int("0" + bits[position - width : position][::step], 2)

    for draw in stream.draws:
        if isinstance(draw, Digits):
            n = take(draw.width)
            values |= {draw.digits[0].name: n % 3 + 3 * (n // 3000 % 5), draw.digits[1].name: n // 3 % 1000}
            continue
        while draw.name not in values:
            entries = []
            while len(entries) < np.prod(draw.shape):
                if draw.non_zero <= (entry := take(draw.width) % 2 ** (draw.bound - 1).bit_length()) < draw.bound:
                    entries.append(entry)
            if not draw.invertible_over or nmod_mat(3, 3, entries, draw.invertible_over.p).det():
                values[draw.name] = np.array(entries, dtype=object).reshape(draw.shape).tolist()
    return values, -(-position // 8)


@pytest.mark.parametrize("seed", range(100))
def test_random_samplers(seed):
    rng = random.Random(seed)
    sampler = XofSampler((random_stream(rng),))
    blocks = [(rng.getrandbits(72), number, rng.randrange(3)) for number in range(3)]
    drawn = sampler(blocks)
    for i, block in enumerate(blocks):
        ours = {name: values[i].tolist() for name, values in drawn.items()}
        assert (ours, sampler.bytes_read(block)) == bit_by_bit(sampler.streams[0], *block)


@pytest.mark.parametrize("tries", [None, 8], ids=["usual", "too few"])
@pytest.mark.parametrize(("bound", "non_zero"), [(5, False), (5, True), (8, True), (8, False), (65537, False)])
def test_many_blocks_at_once_are_read_as_each_alone(bound, non_zero, tries, monkeypatch):
    monkeypatch.setattr("ciphers.sampling.sampler._BYTES_AT_ONCE", 500)
    if tries:
        monkeypatch.setattr("ciphers.sampling.sampler.usual_tries", lambda draw, count: tries)
    seed = (b"ab", Field("nonce", 9), Field("number", 2), Field("attempt", 1))
    draws = (Uniform("first", (3,), bound, 24, non_zero), Uniform("second", (4,), bound, 24))
    stream, blocks = Stream("shake128", seed, draws), [(77, number, 0) for number in range(60)]
    drawn = XofSampler((stream,))(blocks)
    for i, block in enumerate(blocks):
        assert {name: values[i].tolist() for name, values in drawn.items()} == bit_by_bit(stream, *block)[0]


def test_a_counter_wraps():
    assert XofSampler(counters=(Counter("iv", 3),))([(5, 1, 0), (7, 2, 0)])["iv"].tolist() == [[1, 1, 0], [0, 0, 1]]


def test_vectors_that_stand_for_matrices():
    u = np.array([[1, 2, 3]])
    assert Companion().matrices(u, 7).tolist() == [[[1, 2, 3], [3, 0, 4], [4, 4, 5]]]
    assert Multiplication(3).matrices(u, 7).tolist() == [[[1, 2, 6], [2, 1, 2], [3, 2, 1]]]


def alike(draws, block, period):
    """Whether two words of a first layer at s = 45, b = 9 are rotated alike. Its steps have h = 5 and 22."""
    words = [(0, 0)] + [
        tuple((k * h + int(draws[f"shift0.{t}.{k}"][block])) % period for t, h in ((1, 5), (2, 22)))
        for k in range(1, 9)
    ]
    return any(a == b for a, b in itertools.combinations(words, 2))


def test_fasta_keeps_its_words_apart_on_request():
    plain, repaired = (load_design(f"fasta:s=45,b=9,rounds=1,extra_mixers=1,apart={apart}") for apart in (0, 1))
    assert plain.sampler.apart == () and [rule.period for rule in repaired.sampler.apart] == [45, 15, 9] * 2
    blocks = [(7, number, 0) for number in range(300)]
    for design in (plain, repaired):
        draws = design.draw(blocks)
        assert any(alike(draws, i, period) for i in range(300) for period in (45, 15, 9)) == (design is plain)


def test_a_rule_is_broken_only_by_words_whose_choices_are_given():
    rule = Apart(3, ((None, None), (Amount("a", (1, 3)), Amount("b", (2, 6)))))
    assert [rule.broken_by(given) for given in ({"a": 1}, {"a": 1, "b": 0}, {"a": 1, "b": 1})] == [False, False, True]


def test_the_default_sampler_is_uniform_over_what_its_rules_allow():
    a, b, c = (Amount(name, (0, 1, 2)) for name in "abc")
    rules = (Apart(3, ((a,), (b,))), Apart(3, ((c,), (None,))), Apart(3, ((b,), (c,))))
    sampler = DefaultSampler("shake256", apart=rules).of(dict.fromkeys("abcd", Declared("choice", (), 3)), 64)
    draws = sampler([(0, number, 0) for number in range(2400)])
    seen, counts = np.unique(np.stack([draws[name] for name in "abc"], axis=1), axis=0, return_counts=True)
    assert seen.tolist() == [[x, y, z] for x, y, z in itertools.product(range(3), repeat=3) if x != y != z != 0]
    assert abs(counts - 300).max() < 60 and set(sampler.apart) == set(rules) and set(draws["d"]) == {0, 1, 2}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Uniform("a", (4,), 300, 8), "width of 9 to 64"),
        (lambda: Uniform("a", (4,), 1, non_zero=True), "positive"),
        (lambda: Uniform("a", (2, 3), 2, invertible_over=GF2), "square"),
        (lambda: Uniform("a", (2, 2), 7, 8, expand=Companion()), "only a vector"),
        (lambda: Digits(8, (Digit("a", 0),)), "radices"),
        (lambda: load_design("fasta:s=9,b=3,apart=1"), "almost every draw"),
        (lambda: load_design("fasta:s=7,apart=1"), "at least 9 bits"),
        (lambda: Field("index", 8), "index"),
        (lambda: Counter("iv", 12, 8), "whole elements"),
        (lambda: Stream("sha3", (), ()), "shake128"),
        (lambda: Stream("shake128", ("text",), ()), "bytes and fields"),
        (lambda: XofSampler((Stream("shake128", (), (Uniform("a", (), 2),) * 2),)), "'a' twice"),
        (lambda: Field("nonce", 1).of_blocks([(1, 0, 0), (256, 0, 0)]), "does not fit"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_counter_in_a_seed_is_a_counter():
    assert load_design("hera:sampler=rtf,nonce_bytes=64").xof_sampler.counter_bytes == 64
    assert load_design("hera-5").xof_sampler.counter_bytes == 0


@pytest.mark.parametrize("name", ["fasta:s=31,b=3,rounds=2", "structure:s=31,b=3,rounds=2"])
def test_a_batch_shares_its_rotations_and_refuses_a_further_block(name):
    design = load_design(f"{name},batch=8")
    blocks = [Block(3, number) for number in range(8)]
    together, mixed = design.draw(blocks), design.draw([*blocks, Block(4, 0)])
    assert design.shared_draws == {name for name, value in design.drawn.items() if value.kind == "choice"}
    for drawn, values in together.items():
        assert (values == mixed[drawn][:8]).all()
        assert len(np.unique(values, axis=0)) == (1 if drawn in design.shared_draws else 8)
    assert any(mixed[drawn][0] != mixed[drawn][8] for drawn in design.shared_draws)
    with pytest.raises(InputError, match="one nonce serves 8 blocks"):
        design.draw([Block(3, 8)])
    assert len({fingerprint(load_design(f"{name},batch={batch}")) for batch in (0, 8, 16)}) == 3
    with pytest.raises(InputError, match="power of two"):
        load_design(f"{name},batch=24")


def test_a_salted_name_keeps_its_salt():
    """A name must keep its keystream in every release, so this value is never made again."""
    streams = load_design("structure:s=9,b=3,rounds=2,batch=8").xof_sampler.streams
    assert {stream.seed[0].hex()[:16] for stream in streams} == {"d1a3e0bf40ad0c97"}
