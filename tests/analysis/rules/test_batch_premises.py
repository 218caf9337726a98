"""What a batch that shares its layers must look like. Each generator breaks one premise alone."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from analysis.checks import analyze
from analysis.rotations.first_layer import first_layer
from analysis.rotations.layer_kinds import alternates_freely, fasta_layer, log2_collapse
from analysis.rotations.network import rotation_layers
from analysis.rules.chi import Attacker, ChiDimensions, failed_tests, falls_within_a_batch, rounds_attacked
from analysis.rules.chi_cipher import ChiCipher
from analysis.rules.margin import chi_margin
from analysis.structure.cipher import drawn_structure
from ciphers.components.mixers import Layer
from ciphers.model.circuit import Amount
from ciphers.model.clear import evaluate
from ciphers.model.draws import Declared
from explorer import GF2, Apart, Block, DefaultSampler, XofSampler, chi, concat, load_design, total
from tests.analysis.rules.test_drawn_premises import ROUNDS, N, S, finding, generator, matrix, on_words, rotations

FASTA = "fasta:s=23,b=5,rounds=4,extra_mixers=2,security=20,batch=4"
SCRAMBLED = np.random.default_rng(0).permutation(N)
WHITENING = GF2.random(np.random.default_rng(0), (N, 9))


def shared(linear=rotations, sbox=on_words, **options):
    return generator(linear, sbox=sbox, batch=4, **options)


def network(design):
    return rotation_layers(drawn_structure(design))[0].network


def mixed_by(mixer, amounts=range(S)):
    def linear(c, x, j):
        words = mixer(x.split(5))
        for t in range(3):
            words = mixer([w.rot(c.choice(f"shift{j}.{t}.{k}", amounts)) if k else w for k, w in enumerate(words)])
        return concat(words)

    return linear


def parity(*amounts, among=5):
    def mixer(words):
        u = total(words[:among])
        return [word + total(u.rot(k) for k in amounts) for word in words]

    return mixer


def by_rows(*rows):
    return lambda words: [total(words[int(k)] for k in row) for row in rows]


def rarely_singular(c, x, j):
    """With J the sum of all rotations, X^a + X^b + J is zero on all but two words where a = b."""
    first, second = (c.choice(name, range(S)) for name in ("a", "b"))
    words = (w.rot(first) + w.rot(second) + total(w.rot(k) for k in range(S)) for w in x.split(5))
    return rotations(c, concat(words), j)


def ending(c, x):
    return rotations(c, x, ROUNDS) + c.drawn("last", N)


def fixed_word_rotated(c):
    return c.constant(WHITENING[:, 0]).rot(c.choice("turn", range(N)))


def with_round_key(c, x, j):
    c.loaded = c.loaded if j else x
    return rotations(c, x, j) + c.loaded if j == 2 else rotations(c, x, j)


@pytest.mark.parametrize(
    ("design", "gap"),
    [
        (generator(rotations, first=rarely_singular, sbox=on_words), "not the network of a later one"),
        (shared(with_round_key), "is not used between the rounds"),
        (
            generator(end=lambda c, x, key: matrix(c, x, ROUNDS)[:40], batch=4),
            "as long as the state",
        ),
        (shared(sbox=lambda x, j: chi(x)), "must commute"),
        (shared(sbox=lambda x, j: on_words(concat([x[:S].rot(j), x[S:]]), j)), "in the same way in every round"),
        (shared(first=lambda c, x, j: rotations(c, concat([x[:S] + x[-S:], x[S:]]), j)), "a rotated word of the key"),
        (shared(end=lambda c, x, key: ending(c, x) + concat([key[:S] + key[-S:], key[S:]])), "added to each word"),
        (shared(end=lambda c, x, key: ending(c, x) + key.rot(1)), "added to each word"),
        (shared(end=lambda c, x, key: ending(c, x) + key + WHITENING @ c.drawn("white", 9)), "layer 4 does not end"),
        (shared(end=lambda c, x, key: ending(c, x) + key + fixed_word_rotated(c)), "than to sum them"),
        (shared(sbox=lambda x, j: on_words(x.rot(S * (j == 2)), j)), "in the same way in every round"),
        (shared(sbox=lambda x, j: on_words(x, j) if j else on_words(x[SCRAMBLED], j)), "must commute"),
        (load_design("structure:linear=fasta,s=23,b=5,key_words=3,loading=padded,security=20,batch=4"), "rotated word"),
        (shared(first=lambda c, x, j: rotations(c, x, 2)), "share their drawn rotations"),
    ],
)
def test_a_generator_that_breaks_a_premise_is_not_cleared(design, gap):
    assert gap in (finding(design).gap or "")


def forbidding(name, count):
    """A rule that rejects so many options of one choice."""
    return Apart(2, ((None,), (Amount(name, (0,) * count + (1,) * (S - count)),)))


@pytest.mark.parametrize(
    ("rules", "gap"),
    [
        ([forbidding("shift2.1.1.0", 11)], "may reject most draws of layer 2"),
        ([forbidding(f"shift2.1.{k}.0", 3) for k in range(1, 5)], "may reject most draws of layer 2"),
        ([forbidding(f"shift{j}.1.1.0", 3) for j in range(4)], None),
        ([Apart(S, tuple((Amount(f"shift{j}.1.1.0", tuple(range(S))),) for j in (1, 2)))], "one affine layer only"),
    ],
)
def test_rules_that_leave_few_draws_or_tie_layers_together_are_refused(rules, gap):
    found = finding(replace(shared(), default_sampler=DefaultSampler(apart=tuple(rules), batch=4))).gap
    assert gap in found if gap else found is None


def test_a_design_must_name_the_field_that_it_computes_in():
    design = load_design("pasta:t=8,rounds=3")
    relabelled = replace(design, domain=GF2, keystream=lambda c: c.replay(design.core))
    assert finding(design).status != "not-applicable" and "one prime field" in finding(relabelled).note


@pytest.mark.parametrize(
    ("linear", "is_free"),
    [
        (mixed_by(parity(0, 1)), True),
        (mixed_by(parity(0, 1), amounts=range(0, S, 2)), False),
        (mixed_by(parity(0, 1), amounts=range(S, 0, -1)), True),
        (mixed_by(parity(0, 1), amounts=[1, 0, *range(2, S)]), False),
        (mixed_by(parity(0, 1, among=4)), False),  # The last word reaches no other.
        (mixed_by(parity(0, 5)), False),  # X^5 + 1 sends every word of period 5 to zero.
        (mixed_by(parity(0, 1, 2, 4)), True),
        (mixed_by(parity(0, 1, 2, 4, 7, 11)), False),
        (mixed_by(by_rows("012", "123", "234", "340", "401")), False),
        (mixed_by(by_rows("012", "01", "12", "0134", "24")), False),  # The first three words evolve by themselves.
    ],
)
def test_only_plain_mixers_of_all_words_between_free_rotations_may_be_shared(linear, is_free):
    assert alternates_freely(network(shared(linear))) == is_free
    assert (analyze(shared(linear), []).rule.gap is None) == is_free


@pytest.mark.parametrize(
    "name",
    [
        "parity,s=23,b=2",
        "parity,s=9,b=3",
        "parity,s=23,b=4",
        "parity,s=23,b=5",
        "mds,s=23,b=4",
        "mds,s=23,b=6",
        "mds,s=15,b=12",
    ],
)
def test_the_mixers_of_the_library_alternate_freely(name):
    found = network(load_design(f"structure:linear={name},rounds=2"))
    assert alternates_freely(found) and fasta_layer(found) is None


@pytest.mark.parametrize(("s", "b", "taps", "extra"), [(23, 5, 3, 2), (107, 6, 3, 1), (45, 2, 5, 0), (75, 9, 8, 1)])
def test_fastas_layers_are_recognised_with_their_parameters(s, b, taps, extra):
    found = fasta_layer(network(load_design(f"fasta:s={s},b={b},taps={taps},extra_mixers={extra},rounds=1")))
    assert found.rotations(0) == Layer(s, b, taps, extra).rotations(0)


def test_fastas_mixers_are_not_recognised_where_their_rotations_may_cancel():
    assert fasta_layer(network(load_design("fasta:s=11,b=4,taps=13,extra_mixers=3,rounds=1"))) is None


@pytest.mark.parametrize(
    ("sizes", "gap"),
    [("s=73,b=9", "a search of 2^95 nonces"), ("s=73,b=13,key_words=5", "shorter than its state"), ("s=73,b=13", None)],
)
def test_free_rotations_need_many_draws_and_a_long_key_only_where_they_are_shared(sizes, gap):
    alone, batched = (analyze(load_design(f"structure:{sizes},batch={each}"), []).rule.gap for each in (0, 16))
    assert alone is None and (gap in batched if gap else batched is None)


@pytest.mark.parametrize("loading", ["rotated", "padded"])
def test_the_loading_is_read_from_the_first_layer(loading):
    design = load_design(f"structure:linear=fasta,s=23,b=3,rounds=2,key_words=2,loading={loading},batch=4")
    places = first_layer(drawn_structure(design)).loading
    assert places.sum(axis=(0, 2)).tolist() == [23, 23, 23 if loading == "rotated" else 0]
    assert places.sum(axis=(1, 2)).tolist() == [2 if loading == "rotated" else 1] * 23 + [1] * 23


@pytest.mark.parametrize(("state", "rounds"), [(1920, 5), (1902, 6)])
def test_one_large_batch_gives_away_a_key_that_many_small_ones_keep(state, rounds):
    """With the outer terms of χ on 3 bits as variables, XL on 2^29 blocks takes 2^100 on 5 rounds, and 2^119 on 6."""
    shape, attacker = ChiDimensions(state, 3, state // 3, batch=2**29), Attacker(128, log2_bits=40)
    assert rounds_attacked(shape, attacker) < rounds and shape.loses_too_much
    assert any("within one batch" in reason for reason in failed_tests(shape, rounds, attacker))
    assert not falls_within_a_batch(replace(shape, batch=2**10), rounds, attacker)


def test_mixers_cancel_no_more_often_than_is_counted():
    """Every draw of six equal parity mixers on two words is tried. A layer has collapsed if it only moves bits."""
    s, steps = 11, 5
    mixer = np.kron(np.ones((2, 2), int), np.eye(s, dtype=int) + np.roll(np.eye(s, dtype=int), 1, axis=1))
    mixer = ((np.eye(2 * s, dtype=int) + mixer) % 2).astype(np.uint8)
    states = mixer[:, [0, s]][None]
    for _ in range(steps):
        turned = [np.concatenate([states[:, :s], np.roll(states[:, s:], k, axis=1)], axis=1) for k in range(s)]
        states = mixer @ np.concatenate(turned) % 2
    share = np.mean(states.sum(axis=(1, 2)) == 2)
    assert s**-steps < share <= 2 ** -log2_collapse(s, 2, steps)


def test_a_small_data_limit_does_not_save_a_round():
    cipher = ChiCipher(ChiDimensions(2001, 2001, batch=1024), None, dense=True, feeds_forward=True)
    short, long = (chi_margin(cipher, rounds, Attacker(128, log2_bits=22)) for rounds in (4, 5))
    assert not short.reasons and "only a data limit" in short.gap and short.recommended_rounds == 5
    assert long.passes


@pytest.mark.parametrize("batch", [0, 4])
def test_mixers_whose_factors_may_cancel_along_a_word_are_not_cleared(batch):
    """Two words that are rotated alike pass each parity mixer, and meet only the factor 1 + X + X^3 of each step."""

    def mixer(words):
        return [word + word.rot(1) + word.rot(3) for word in parity(0, 1)(words)]

    design = generator(mixed_by(mixer), sbox=on_words, batch=batch)
    assert "heavy inside it" in analyze(design, []).rule.gap


def unsalted(design):
    return replace(design, sampler=DefaultSampler(batch=4).of(design.drawn, design.nonce_bits))


class Renaming:
    """It gives each choice the first name under which the unsalted sampler draws no rotation for one block."""

    block = Block(7, 0)

    def __init__(self, c):
        self.c = c

    def choice(self, name, amounts):
        names = (f"{name}.{count}" for count in itertools.count())
        return self.c.choice(next(each for each in names if not self.drawn(each)), amounts)

    def drawn(self, name):
        return DefaultSampler(batch=4).of({name: Declared("choice", (), S)}, 64)([self.block])[name][0]


def test_a_planted_nonce_is_not_cleared_and_the_salt_removes_it():
    def rotations_drawn(design):
        return sum(np.count_nonzero(design.draw([Renaming.block])[name]) for name in design.shared_draws)

    salted = shared(lambda c, x, j: rotations(Renaming(c), x, j))
    assert rotations_drawn(unsalted(salted)) == 0 and "planted a weak batch" in finding(unsalted(salted)).gap
    assert rotations_drawn(salted) > 0.8 * len(salted.shared_draws) and finding(salted).value is True


def keystream_of(design):
    key = GF2.random(np.random.default_rng(0), (1, design.key.length))
    return evaluate(design.core, key, None, design.draw([Block(1, 2)])).tolist()


def test_the_salt_does_not_depend_on_how_the_function_is_written():
    def by_indices(x, j):
        after = [i - i % S + (i + 1) % S for i in range(N)]
        return x[after] * x[after][after] + x[after][after] + x

    assert keystream_of(shared(sbox=by_indices)) == keystream_of(shared()) != keystream_of(unsalted(shared()))


def test_without_a_salt_fastas_layers_must_come_in_turn_from_one_stream():
    design = load_design(FASTA)
    layers, constants = design.sampler.streams

    def gap(*streams):
        return finding(replace(design, sampler=XofSampler((*streams, constants)))).gap

    first, *others = layers.draws
    turned = [replace(each, digits=each.digits[::-1]) for each in others]
    apart = [replace(layers, seed=(bytes([j]) * 6, *layers.seed[1:]), draws=(d,)) for j, d in enumerate(layers.draws)]
    first_apart = apart[0], replace(layers, draws=tuple(others), seed=(b"the others", *layers.seed[1:]))
    assert gap(replace(layers, seed=(b"another label", *layers.seed[1:]))) is None
    assert finding(load_design(f"{FASTA},apart=1")).gap is None
    for streams in (
        apart,
        [replace(layers, draws=(first, *turned))],
        [replace(layers, draws=layers.draws[::-1])],
        first_apart,
    ):
        assert "planted a weak batch" in gap(*streams)


@pytest.mark.parametrize("salted", [False, True])
def test_only_a_salt_allows_each_constant_an_order_of_its_own(salted):
    """Such orders can steer the difference between two blocks of one nonce through all rounds."""
    layer = Layer(S, 5, 3, 2)

    def constant(c, x, j):
        return x + c.drawn(f"constant{j}", N)[SCRAMBLED if j == 2 else np.arange(N)]

    design = shared(lambda c, x, j: concat(layer.mix(c, x.split(5), j)), constant=constant)
    if not salted:
        design = replace(design, sampler=load_design(f"fasta:s={S},b=5,rounds=4,extra_mixers=2,batch=4").sampler)
    assert finding(design).value is True if salted else "planted a weak batch" in finding(design).gap
