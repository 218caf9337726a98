"""The tracer, clear evaluation, the shared parts and the default sampler."""

import hashlib

import flint
import numpy as np
import pytest

from ciphers.components.nonlinear import bits_of, lookup, product
from ciphers.design import Block, Design
from ciphers.model.circuit import Op, Source
from ciphers.model.clear import evaluate
from ciphers.model.domain import GF2, binary_field, integers, prime_field
from ciphers.model.trace import concat, interleave, trace
from ciphers.stats import depths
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
        (lambda c, x: lookup([0, 1], [x]), "over GF(2)"),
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


def test_default_sampler():
    def keystream(c):
        return (c.drawn_matrix("m", 3, 3) @ c.key(3)).rot(c.choice("r", range(3))) + c.drawn("w", 3)

    draws = Design(prime_field(3), 8, keystream).draw([Block(7, number) for number in range(50)])
    stream = hashlib.shake_128((7).to_bytes(8) + (49).to_bytes(8) + b"w").digest(64)
    assert draws["w"][49].tolist() == [byte & 3 for byte in stream if byte & 3 < 3][:3]
    assert all(flint.nmod_mat(matrix.tolist(), 3).rank() == 3 for matrix in draws["m"])
    assert set(draws["r"].tolist()) == {0, 1, 2}
