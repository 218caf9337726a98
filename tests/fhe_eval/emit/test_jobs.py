"""Exported programs that expand the key, hand out bits, compute, or go on under new nonces."""

import random
import re

import numpy as np
import pytest

from ciphers.design import Design
from ciphers.model.domain import GF2, binary_field, prime_field
from ciphers.registry import load_design
from explorer import concat, less_than, sum_over_blocks
from fhe_eval.emit.lattigo import lattigo_plan, lattigo_program
from fhe_eval.plan import design_ring
from fhe_eval.prediction.direct import Spare
from fhe_eval.prediction.predict import plan_expansion, predicted_capacity
from fhe_eval.schedule.packing import find_packing
from fhe_eval.timing.application import applied
from search.parameters.fit import fit_ring
from search.parameters.requirements import Requirements
from tests.fhe_eval.emit.test_roles import Parties

long = pytest.mark.long
BYTES = binary_field(0x11B)


def toy(domain, words=6):
    """A block has four elements, and the key four for each of its words."""

    def keystream(c):
        first, *others = c.key(4 * words).split(words)
        x = first + c.drawn("constant", 4)
        for word in others:
            x = x.rot(1) + word
        return x * x.rot(1) + first

    return Design(domain, 1, keystream).named("toy")


def fitted(design, m, packing="sliced", spare_bits=0):
    on, wanted = design_ring(design, m, False), Requirements(0, spare_bits=spare_bits, steered=False)
    return fit_ring(design, find_packing(design, packing), on, wanted, "helib").plan


def built(builds, plan, library):
    return builds.helib(plan) if library == "helib" else builds.lattigo(plan)


def capacity(output):
    return float(re.search(r"(\S+) bits of capacity", output)[1])


def test_bytes_come_back_from_bit_slots_under_a_key_that_is_sent_as_one_ciphertext(builds, tmp_path):
    plan = fitted(applied(toy(BYTES, words=2), 2), 255, spare_bits=250)
    assert (plan_expansion(plan).ciphertexts, plan_expansion(plan).digits) == (1, 0)
    both = Parties(builds.helib(plan, spare_bits=100), plan.design, tmp_path)
    assert capacity(both.run()) > predicted_capacity(plan) - 5
    for size in (1, 64, 131):
        message = random.Random(size).randbytes(size)
        assert both.received(both.encrypt(message, f"sent-{size}")) == message
    # The results are written with no prime more than 100 spare bits need. A prime has at most 60 bits.
    assert 100 <= capacity(both.run("decrypt", "client", "sent-1.result", "again")) < 160


@long
@pytest.mark.parametrize(
    ("domain", "m", "packing", "masks", "digits"),
    [
        (GF2, 1023, "sliced", False, 0),
        (GF2, 2113, "sliced", True, 0),
        (BYTES, 4369, "packed-2", False, 16),
        (prime_field(257), 128, "sliced", False, 0),
        (prime_field(257), 128, "packed-4", False, 4),
        (prime_field(7), 2 * 171 * 2, "sliced", False, 0),
    ],
    ids=str,
)
def test_every_kind_of_expansion_on_helib(builds, tmp_path, domain, m, packing, masks, digits):
    plan = fitted(toy(domain, words=9), m, packing)
    expansion = plan_expansion(plan)
    assert (not expansion.stages[0].step, expansion.digits) == (masks, digits)
    both = Parties(builds.helib(plan), plan.design, tmp_path)
    assert capacity(both.run()) > predicted_capacity(plan) - 5
    assert both.received(both.encrypt(b"a message", "sent")) == b"a message"


@long
@pytest.mark.parametrize(("packing", "m", "ciphertexts"), [("sliced", 64, 3), ("packed-4", 512, 1)])
def test_every_kind_of_expansion_on_lattigo(builds, tmp_path, packing, m, ciphertexts):
    plan = lattigo_plan(fitted(toy(prime_field(65537), words=9), m, packing), Spare(0))
    assert plan.expansion.ciphertexts == ciphertexts
    both = Parties(builds.go(lattigo_program(plan)), plan.design, tmp_path)
    assert capacity(both.run()) >= plan.moduli.capacity
    assert both.received(both.encrypt(b"a message", "sent")) == b"a message"


def statistics(x):
    """Idle lanes would count as low, if they counted."""
    low = sum_over_blocks(less_than(x[:2], 3, bits=3))
    return concat([low, sum_over_blocks(x[3]) ** 2])


@pytest.mark.parametrize("library", ["lattigo", pytest.param("helib", marks=long)])
def test_a_sum_gathers_every_batch_and_no_idle_lane(builds, tmp_path, library):
    plan = fitted(applied(toy(prime_field(65537)), function=statistics), 32)
    both = Parties(built(builds, plan, library), plan.design, tmp_path)
    assert "verified" in both.run()
    for blocks in (1, 16, 37):
        x = np.random.default_rng(blocks).integers(8, size=(blocks, 4))
        result = both.received(both.encrypt(x.astype(">u2").tobytes(), f"sent-{blocks}"))
        assert result.decode() == "{} {} {}\n".format(*(x[:, :2] < 3).sum(axis=0), x[:, 3].sum() ** 2 % 65537)
    assert both.received(both.encrypt(b"", "empty")) == b""


@long
def test_a_function_of_bits_gives_a_line_for_each_block_and_sees_zeros_after_the_end(builds, tmp_path):
    plan = fitted(applied(toy(BYTES), 2, lambda x: less_than(x, 100, bits=8)), 255)
    both = Parties(builds.helib(plan), plan.design, tmp_path)
    message = random.Random(0).randbytes(81)
    assert "verified" in both.run()
    lines = both.received(both.encrypt(message, "sent")).splitlines()
    assert len(lines) == 21 and [int(bit) for line in lines for bit in line.split()] == [
        byte < 100 for byte in message + bytes(3)
    ]


@long
def test_layers_that_a_batch_shares_take_one_key_and_a_new_nonce_for_each_batch(builds, tmp_path):
    plan = fitted(load_design("fasta:s=9,b=3,rounds=2,batch=32"), 127)
    both = Parties(builds.helib(plan), plan.design, tmp_path)
    message = random.Random(0).randbytes(3 * plan.message_bits // 8 + 5)
    assert both.received(both.encrypt(message, "sent")) == message
    nonces = both.parts("sent")[0]["nonce"].split()
    assert len(both.keys()) == 1 and len(set(nonces)) == 4 == len(both.parts("client/usage")[1].splitlines())
    both.refuses("import", "client", 1, "message", "out", saying="one nonce serves", status=1)
