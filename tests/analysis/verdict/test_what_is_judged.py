"""The verdict is on the cipher that really encrypts: one circuit, over a true field, with a sampler that is data."""

from dataclasses import replace

import numpy as np
import pytest

from analysis.checks import analyze
from analysis.finding import Request
from analysis.keystream.seeds import sampler_gap
from ciphers.model.circuit import Op
from ciphers.model.clear import evaluate
from ciphers.model.domain import Domain
from explorer import Block, DefaultSampler, Design, Field, Stream, Uniform, XofSampler, prime_field
from fhe_common.errors import InputError
from fhe_eval.timing.application import applied

FIELD = prime_field(65537)


def keystream(c):
    return (c.key(4) * c.drawn("scale", 4)) ** 3


class Wrapped(Field):
    def of_blocks(self, blocks):
        return [bytes(self.size) for _ in blocks]


class Zeroing:
    def matrices(self, vectors, modulus):
        return vectors * 0


class OwnSampler(XofSampler):
    pass


def sampler(number=Field, kind=XofSampler, **options):
    seed, draw = (Field("nonce", 16), number("number", 8)), Uniform("scale", (4,), 65537, 24, **options)
    return kind((Stream("shake128", seed, [draw]),))


@pytest.mark.parametrize("drawn", [sampler(Wrapped), sampler(kind=OwnSampler), sampler(expand=Zeroing())])
def test_a_sampler_with_code_of_its_own_is_not_taken_for_data(drawn):
    design = Design(FIELD, 128, keystream, sampler=sampler())
    assert sampler_gap(design) is None
    assert "Python function" in sampler_gap(replace(design, sampler=drawn))


@pytest.mark.parametrize("domain", [Domain(561), Domain(2, modulus=0b101), Domain(3, r=2), "GF(2)"])
def test_a_domain_that_is_no_field_is_refused(domain):
    with pytest.raises(InputError):
        Design(domain, 128, keystream)


def test_so_is_that_of_a_single_word():
    with pytest.raises(InputError, match="needs a prime"):
        _ = Design(FIELD, 128, lambda c: c.key(4, Domain(561))).core


def test_no_data_limit_dismisses_every_attack():
    with pytest.raises(InputError, match="data_limit"):
        Design(FIELD, 128, keystream, data_limit=float("nan"))
    assert Request(Design(FIELD, 128, keystream, data_limit=-1)).log2_blocks == 0


def test_a_data_limit_beyond_the_seeds_is_a_gap():
    design = Design(FIELD, 128, keystream, default_sampler=DefaultSampler(batch=2), data_limit=65)
    assert sampler_gap(design) is None and "2^65 seeds" in sampler_gap(replace(design, data_limit=66))


@pytest.mark.parametrize("hook", [{"attempt": lambda key, block, rng: 0}, {"noise": lambda rng, count: {}}])
def test_a_sender_who_changes_the_draws_leaves_a_design_unexamined(hook):
    report = analyze(Design(FIELD, 128, keystream, **hook), ["round-rule"])
    assert any("sender picks" in each.basis for each in report.answers if each.answer == "unexamined")


def test_a_function_that_differs_from_call_to_call_still_gives_one_cipher():
    rng, blocks = np.random.default_rng(0), [Block(1, 0)]
    design = Design(FIELD, 128, lambda c: FIELD.random(rng, (4, 4)) @ keystream(c))
    key, zeros = FIELD.array([[1, 2, 3, 4]]), FIELD.array([[0] * 4])
    ciphertext = design.encrypt_blocks(key, zeros, blocks)[0]
    assert np.array_equal(ciphertext, evaluate(design.core, key, None, design.draw(blocks)))
    assert not design.decrypt_blocks(key, ciphertext, blocks).any()
    served = applied(design, function=lambda x: x + 1)
    ciphertext = served.encrypt_blocks(key, zeros, blocks)[0]
    assert (evaluate(served.server_circuit, key, ciphertext, served.draw(blocks)) == 1).all()


def test_narrow_integers_in_a_sampler_draw_what_python_s_do():
    def drawn(number):
        draws = [Uniform(name, (number(200),), 65537, number(64)) for name in "ab"]
        made = XofSampler((Stream("shake128", (Field("nonce", number(32)), Field("number", 8)), draws),))
        return {name: values.tolist() for name, values in made([Block(1, 2)]).items()}

    assert drawn(np.uint8) == drawn(int)


def test_no_way_of_recording_gives_two_drawn_words_one_name():
    def twice(c):
        return c.key(4) * c.drawn("scale", 4) + c.record(Op.DRAWN, [], FIELD, 4, "scale")

    with pytest.raises(InputError, match="declared twice"):
        _ = Design(FIELD, 128, twice).core
