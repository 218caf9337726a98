"""`modular_add` and SPECK: their values, their depth and degree, and their trails."""

import math

import numpy as np
import pytest

from analysis.structure.propagation import Rules, propagate
from ciphers.components.arithmetic import additions, modular_add
from ciphers.components.nonlinear import bits_of
from ciphers.design import Block
from ciphers.model.circuit import Op
from ciphers.model.clear import evaluate
from ciphers.model.domain import GF2, prime_field
from ciphers.model.trace import trace
from ciphers.registry import load_design
from fhe_common.errors import InputError

# Key, plaintext and ciphertext from the appendix of Beaulieu et al., as the Cryptol course quotes them.
KNOWN_ANSWERS = {
    "speck-32-64": (0x1918111009080100, 0x6574694C, 0xA86842F2),
    "speck-48-72": (0x1211100A0908020100, 0x20796C6C6172, 0xC049A5385ADC),
    "speck-48-96": (0x1A19181211100A0908020100, 0x6D2073696874, 0x735E10B6445D),
    "speck-64-96": (0x131211100B0A090803020100, 0x74614620736E6165, 0x9F7952EC4175946C),
    "speck-64-128": (0x1B1A1918131211100B0A090803020100, 0x3B7265747475432D, 0x8C6FA548454E028B),
    "speck-96-96": (0x0D0C0B0A0908050403020100, 0x65776F68202C656761737520, 0x9E4D09AB717862BDDE8F79AA),
    "speck-96-144": (0x1514131211100D0C0B0A0908050403020100, 0x656D6974206E69202C726576, 0x2BF31072228A7AE440252EE6),
    "speck-128-128": (
        0x0F0E0D0C0B0A09080706050403020100,
        0x6C617669757165207469206564616D20,
        0xA65D9851797832657860FEDF5C570D18,
    ),
    "speck-128-192": (
        0x17161514131211100F0E0D0C0B0A09080706050403020100,
        0x726148206665696843206F7420746E65,
        0x1BE4CF3A13135566F9BC185DE03C1886,
    ),
    "speck-128-256": (
        0x1F1E1D1C1B1A191817161514131211100F0E0D0C0B0A09080706050403020100,
        0x65736F6874206E49202E72656E6F6F70,
        0x4109010405C0F53E4EEEB48D9C188F43,
    ),
}


def adder(n):
    return trace(lambda c: modular_add(c.key(n), c.data(n)), GF2)


@pytest.mark.parametrize("n", [*range(1, 19), 24, 33, 64])
def test_sums_depth_and_degrees(n):
    circuit, rng = adder(n), np.random.default_rng(n)
    x = rng.integers(0, 2, (300, n), dtype=np.uint8)
    y = np.vstack([rng.integers(0, 2, (150, n)), ~x[150:] & 1 ^ (rng.random((150, n)) < 1.5 / n)]).astype(np.uint8)
    numbers = [[int("".join(map(str, row)), 2) for row in side] for side in (x, y)]
    assert evaluate(circuit, x, y).tolist() == [bits_of(a + b, n) for a, b in zip(*numbers, strict=True)]
    depths = []
    for node in circuit.nodes:
        depths.append(max((depths[i] for i in node.operands), default=0) + (node.op is Op.MULTIPLY))
    assert depths[circuit.output] == math.ceil(math.log2(n))
    degrees = propagate(circuit, dict.fromkeys((0, 1), np.ones(n, np.int64)), Rules(2 * n))
    assert degrees[circuit.output].tolist() == list(range(n, 0, -1))
    assert len(list(additions(circuit))) == (n > 1)


@pytest.mark.parametrize("constant", [200, np.int64(200), bits_of(200, 8)])
def test_a_constant_is_added(constant):
    circuit = trace(lambda c: modular_add(c.key(8), constant), GF2)
    assert evaluate(circuit, GF2.array(bits_of(77, 8))).tolist() == [bits_of(277, 8)]


@pytest.mark.parametrize(
    ("field", "description", "message"),
    [
        (prime_field(5), lambda c: modular_add(c.key(4), c.data(4)), "over GF\\(2\\)"),
        (GF2, lambda c: modular_add(3, c.key(4)), "over GF\\(2\\)"),
        (GF2, lambda c: modular_add(c.key(4), c.data(5)), "length 4 with one of length 5"),
        (GF2, lambda c: modular_add(c.key(4), 16), "from 0 to 2\\^4 - 1"),
    ],
)
def test_bad_operands_are_refused(field, description, message):
    with pytest.raises(InputError, match=message):
        trace(description, field)


@pytest.mark.parametrize("name", KNOWN_ANSWERS)
def test_speck_has_its_known_answers(name):
    design, blocks = load_design(name), [Block(0, 0)]
    lengths = design.key.length, design.plaintext.length, design.plaintext.length
    key, plaintext, ciphertext = map(bits_of, KNOWN_ANSWERS[name], lengths)
    assert design.encrypt_blocks(key, [plaintext], blocks)[0].tolist() == [ciphertext]
    assert design.decrypt_blocks(key, [ciphertext], blocks).tolist() == [plaintext]
