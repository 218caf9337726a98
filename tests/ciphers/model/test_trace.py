"""The tracer, clear evaluation, the shared parts and the default sampler."""

import hashlib
import json

import flint
import numpy as np
import pytest

from ciphers.components.nonlinear import bits_of, chi, lookup, product
from ciphers.design import Block, Design
from ciphers.fingerprint import fingerprint
from ciphers.model.circuit import Op, Source
from ciphers.model.clear import evaluate
from ciphers.model.domain import GF2, binary_field, integers, prime_field
from ciphers.model.trace import concat, interleave, trace
from ciphers.stats import depths
from explorer.describe import describe
from fhe_common.errors import InputError

F17 = prime_field(17)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda c, x: x.rot(1), [2, 3, 4, 1]),
        (lambda c, x: x.rot(-1), [4, 1, 2, 3]),
        (lambda c, x: 2 - x, [1, 0, 16, 15]),
        (lambda c, x: -x * [1, 2, 3, 4], [16, 13, 8, 1]),
        (lambda c, x: x**3, [1, 8, 10, 13]),
        (lambda c, x: x.inverse(), [1, 9, 6, 13]),
        (lambda c, x: x[[3, -1, 0]], [4, 4, 1]),
        (lambda c, x: concat(x.deal(2)), [1, 3, 2, 4]),
        (lambda c, x: interleave(x.split(2)), [1, 3, 2, 4]),
        (lambda c, x: product(x), [7]),
        (lambda c, x: [[1, 1, 1, 1], [0, -1, 0, 0]] @ x, [10, 15]),
        (lambda c, x: x.rot(c.choice("r", [0, 3])), [4, 1, 2, 3]),
        (lambda c, x: x[c.drawn_indices("i", 2)], [3, 1]),
        (lambda c, x: c.drawn_matrix("m", 1, 4) @ x + c.drawn("w", 1), [14]),
    ],
)
def test_operations(function, expected):
    draws = {"r": [1], "i": [[2, 0]], "m": [[[1, 0, 0, 2]]], "w": [[5]]}
    assert evaluate(trace(lambda c: function(c, c.key(4)), F17), [1, 2, 3, 4], None, draws).tolist() == [expected]


def test_top_bits_and_lift():
    circuit = trace(lambda c: c.key(2).top_bits(2).lift(integers(8)) * 100, integers(5))
    assert evaluate(circuit, [7, 31]).tolist() == [[0, 300 % 256]]


def nested(c, x):
    with c.sbox(), c.linear():
        return x


def schedule_on_data(c, x):
    with c.key_schedule():
        return x + c.data(4)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda c, x: x + c.data(3), "length 4 with one of length 3"),
        (lambda c, x: x * c.data(4, GF2), "GF(17) with one over GF(2)"),
        (lambda c, x: x if x[0] else -x, "branch"),
        (lambda c, x: x == 0, "compare"),
        (lambda c, x: [1, 2][x[0]], "branch"),
        (lambda c, x: x[x], "lookup"),
        (lambda c, x: x[4], "index 4 is outside"),
        (lambda c, x: x + 17, "17 is not an element"),
        (lambda c, x: x * 0.5, "whole numbers"),
        (lambda c, x: x ^ x, "binary fields only"),
        (lambda c, x: x << 1, "rot"),
        (lambda c, x: x**-1, "inverse"),
        (lambda c, x: x.split(3), "3 equal parts"),
        (lambda c, x: [[1, 2]] @ x, "cannot act"),
        (lambda c, x: c.key(4), "declared twice"),
        (lambda c, x: [x, x], "one word"),
        (lambda c, x: c.data(2**30), "a word has 1 to"),
        (lambda c, x: list(c.rounds(10**9)), "rounds"),
        (lambda c, x: lookup([0, 1], [x]), "has 17 entries"),
        (lambda c, x: lookup(range(17), x), "lookup(table, [x])[0]"),
        (lambda c, x: lookup(range(4), [c.data(1, integers(2))]), "over a field"),
        (nested, "inside another layer"),
        (schedule_on_data, "key alone"),
    ],
)
def test_mistakes(function, message):
    with pytest.raises(InputError) as caught:
        trace(lambda c: function(c, c.key(4)), F17)
    assert message in str(caught.value)


def test_rounds_layers_and_sources():
    def description(c):
        x = c.key(2) + c.data(2)
        for _ in c.rounds(3):
            with c.sbox():
                x = x.inverse()
        return x

    circuit = trace(description, binary_field(0x13))
    assert [(layer.kind, layer.round) for layer in circuit.layers] == [("sbox", 1), ("sbox", 2), ("sbox", 3)]
    output = circuit.nodes[circuit.output]
    assert (circuit.rounds, output.op, output.source) == (3, Op.POWER, Source.KEY | Source.DATA)


@pytest.mark.parametrize(("n", "width"), [(1, 1), (3, 3), (4, 4), (6, 4), (8, 8)])
def test_lookup_equals_its_table(n, width):
    table = [*np.random.default_rng(n).integers(0, 2**width, 2**n - 1).tolist(), 2**width - 1]
    circuit = trace(lambda c: concat(lookup(table, list(c.key(n)))), GF2)
    assert evaluate(circuit, [bits_of(x, n) for x in range(2**n)]).tolist() == [bits_of(y, width) for y in table]
    assert depths(circuit).max() <= (n - 1).bit_length()


@pytest.mark.parametrize(
    ("field", "n"), [(F17, 1), (F17, 2), (prime_field(3), 3), (binary_field(7), 2), (binary_field(0x11B), 1)], ids=str
)
def test_lookup_over_other_fields(field, n):
    shape = (field.size,) * n
    table = np.random.default_rng(n).permutation(field.size**n)
    circuit = trace(lambda c: concat(lookup(table, list(c.key(n)))), field)
    inputs = np.indices(shape).reshape(n, -1).T
    assert np.array_equal(evaluate(circuit, inputs), inputs[table])
    assert depths(circuit).max() <= (n * field.degree * (field.p - 1) - 1).bit_length()


def test_numpy_numbers_give_the_same_design():
    def make(number):
        def keystream(c):
            x = c.key(number(4)) * number(1) + c.drawn("w", number(4)) + number(0)
            for _ in c.rounds(number(2)):
                x = c.drawn_matrix("m", number(4), number(4)) @ concat(x.split(number(2))[::-1]) ** number(3)
                x = interleave(x.rot(number(1)).deal(number(2))).frobenius(number(1)) + bits_of(number(5), number(4))
            return x[c.drawn_indices("i", number(2))]

        design = Design(binary_field(number(19)), number(80), keystream, nonce_bits=number(16), data_limit=number(9))
        ciphertext, _ = design.encrypt_blocks([1, 2, 3, 4], [0, 0], [Block(number(7), number(1))])
        return fingerprint(design), ciphertext.tolist(), json.dumps(describe(design))

    assert make(int) == make(np.int64) == make(np.uint8)
    assert (prime_field(np.int32(17)).size, integers(np.uint8(32)).size) == (17, 2**32)


def test_a_keyless_permutation():
    def encrypt(c):
        x = c.data(5)
        for _ in c.rounds(2):
            x = chi(x)
        return x

    design = Design(GF2, 8, encrypt=encrypt)
    keyed = Design(GF2, 8, encrypt=lambda c: c.key(5) + encrypt(c))
    inputs = [bits_of(x, 5) for x in range(32)]
    assert (design.keyless, keyed.keyless) == (True, False)
    assert np.array_equal(design.encrypt_blocks([], inputs, [])[0], keyed.encrypt_blocks([0] * 5, inputs, [])[0])
    assert [describe(design)[field] for field in ("key_bits", "depth", "products")] == [0, 2, 10]
    with pytest.raises(InputError, match="must declare its key"):
        describe(Design(GF2, 8, keystream=encrypt))


def test_a_keystream_without_a_nonce_takes_a_fresh_key():
    assert Design(GF2, 5, lambda c: chi(c.key(5))).fresh_key
    assert not Design(GF2, 5, lambda c: chi(c.key(5) + c.drawn("iv", 5))).fresh_key


def test_default_sampler():
    def keystream(c):
        return (c.drawn_matrix("m", 3, 3) @ c.key(3)).rot(c.choice("r", range(3))) + c.drawn("w", 3)

    draws = Design(prime_field(3), 8, keystream).draw([Block(7, number) for number in range(50)])
    stream = hashlib.shake_128((7).to_bytes(8) + (49).to_bytes(8) + b"w").digest(64)
    assert draws["w"][49].tolist() == [byte & 3 for byte in stream if byte & 3 < 3][:3]
    assert all(flint.nmod_mat(matrix.tolist(), 3).rank() == 3 for matrix in draws["m"])
    assert set(draws["r"].tolist()) == {0, 1, 2}
