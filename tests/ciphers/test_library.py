"""Check values beyond the vector files, and properties that every library design has."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import flint
import numpy as np
import pytest
from Cryptodome.Cipher import AES

from ciphers.components.grain import grain
from ciphers.components.nonlinear import Affine, bits_of
from ciphers.design import Block
from ciphers.library import chaghri, fasta, pasta, pasta2, rasta, vision, yux
from ciphers.model.clear import evaluate
from ciphers.model.domain import GF2, binary_field, least_irreducible, prime_field
from ciphers.model.trace import trace
from ciphers.registry import library_names, load_design
from ciphers.sampling.draws import Uniform
from ciphers.sampling.sampler import XofSampler
from fhe_common.errors import InputError
from fhe_eval.backends import registry

ROOT = Path(__file__).parents[2]
TOYS = json.loads((ROOT / "tests/data/toy_designs.json").read_text())


def encrypt(name, key, plaintext):
    return load_design(name).encrypt_blocks(key, plaintext, [Block(0, 0)])[0][0].tolist()


def random_run(design, count):
    rng = np.random.default_rng(0)
    key = design.key.domain.random(rng, design.key.length)
    plaintext = design.plaintext.domain.random(rng, (count, design.plaintext.length))
    return key, plaintext, *design.encrypt_blocks(key, plaintext, [Block(5, i) for i in range(count)], rng)


def test_every_design_has_a_toy_of_its_family():
    assert {name: load_design(toy).family for name, toy in TOYS.items()} == {
        name: load_design(name).family for name in library_names()
    }


FULL_SIZE = [name for name in library_names() if name.endswith(("-c", "-sym", "-extract")) or "chaghri" in name]


@pytest.mark.parametrize("name", sorted({*TOYS.values(), *FULL_SIZE} - {TOYS["seljuk-16x8"]}))
def test_decryption_undoes_encryption(name):
    design = load_design(name)
    key, plaintext, ciphertext, blocks = random_run(design, 12)
    assert not design.differs(design.decrypt_blocks(key, ciphertext, blocks), plaintext).any()
    other_key = design.key.domain.random(np.random.default_rng(1), design.key.length)
    assert design.differs(design.decrypt_blocks(other_key, ciphertext, blocks), plaintext).any()


@pytest.mark.parametrize("name", sorted(set(TOYS.values())))
def test_rounds_and_batches(name):
    design = load_design(name)
    assert design.rounds == design.parameters.get("rounds", 0)
    assert not design.decryptable or design.decryption.rounds == design.rounds
    blocks = [Block(3, 4), Block(9, 0), Block(3, 1), Block(3, 4)]
    together = design.draw(blocks)
    assert together.keys() == design.drawn.keys()
    for i, block in enumerate(blocks):
        assert all(np.array_equal(values[0], together[key][i]) for key, values in design.draw([block]).items())


@pytest.mark.parametrize(
    ("name", "key", "plaintext", "ciphertext"),
    [
        ("present-80", 0, 0, 0x5579C1387B228445),
        ("present-80", 2**80 - 1, 0, 0xE72C46C0F5945049),
        ("present-80", 0, 2**64 - 1, 0xA112FFC72F68417B),
        ("present-80", 2**80 - 1, 2**64 - 1, 0x3333DCD3213210D2),
        ("simon-32-64", 0x1918111009080100, 0x65656877, 0xC69BE9BB),
        (f"{ROOT}/examples/simeck.py:simeck", 0x1918111009080100, 0x65656877, 0x770D2C76),
    ],
)
def test_published_answers(name, key, plaintext, ciphertext):
    design = load_design(name)
    key, plaintext, ciphertext = (
        bits_of(value, node.length)
        for value, node in ((key, design.key), (plaintext, design.plaintext), (ciphertext, design.plaintext))
    )
    assert encrypt(name, key, plaintext) == ciphertext
    assert design.decrypt_blocks(key, ciphertext, [])[0].tolist() == plaintext


@pytest.mark.parametrize(
    ("size", "plaintext", "ciphertext"),
    [
        ("48-72", "6120676e696c", "dae5ac292cac"),
        ("48-96", "72696320646e", "6e06a5acf156"),
        ("64-96", "6f7220676e696c63", "5ca2e27f111a8fc8"),
        ("64-128", "656b696c20646e75", "44c8fc20b9dfa07a"),
        ("96-96", "2072616c6c69702065687420", "602807a462b469063d8ff082"),
        ("96-144", "74616874207473756420666f", "ecad1c6c451e3f59c5db1ae9"),
        ("128-128", "63736564207372656c6c657661727420", "49681b1e1e54fe3f65aa832af84e0bbc"),
        ("128-192", "206572656874206e6568772065626972", "c4ac61effcdc0d4f6c9c8d6e2597b85b"),
        ("128-256", "74206e69206d6f6f6d69732061207369", "8d2b5579afc8a3a03bf72a87efe7b868"),
    ],
)
def test_simon_at_every_size(size, plaintext, ciphertext):
    """Byte j of the key's word i is 8i + j."""
    block, key_bits = map(int, size.split("-"))
    key = bytes(8 * i + j for i in range(2 * key_bits // block) for j in range(block // 16))
    key, plaintext = bits_of(int.from_bytes(key, "little"), key_bits), bits_of(int(plaintext, 16), block)
    assert encrypt(f"simon-{size}", key, plaintext) == bits_of(int(ciphertext, 16), block)


@pytest.mark.parametrize("bits", [128, 192, 256])
def test_aes_against_pycryptodome(bits):
    design = load_design(f"aes-{bits}")
    key, plaintext, ciphertext, _ = random_run(design, 3)
    expected = AES.new(bytes(key.tolist()), AES.MODE_ECB).encrypt(bytes(plaintext.ravel().tolist()))
    assert bytes(ciphertext.ravel().tolist()) == expected
    assert np.array_equal(design.decrypt_blocks(key, ciphertext, []), plaintext)


def test_the_example_is_short():
    assert len((ROOT / "examples/simeck.py").read_text().splitlines()) < 40


def test_bit_sources():
    stream = replace(rasta.sampler(351, 6).streams[0], draws=(Uniform("bits", (32,), 2),))
    assert XofSampler((stream,))([Block(0, 1)])["bits"][0].tolist() == bits_of(0b00100011111011011111101011100001, 32)
    assert grain().read(32).tolist() == bits_of(0b00110001110000010001001000110110, 32)


def test_flip_with_true_aes():
    iv = int.from_bytes(bytes([0xAB, *range(1, 16)]))
    design = load_design("flip-530:bits=5")
    stream = evaluate(design.core, [0] * 265 + [1] * 265, None, design.draw([Block(iv, 0), Block(iv, 1)]))
    assert stream.ravel().tolist() == bits_of(0b0001011011, 10)


def test_trivium_blocks_add_to_the_iv():
    ivs = load_design("trivium").draw([Block(2**80 - 1, 0), Block(2**80 - 1, 3)])["iv"]
    assert ivs.tolist() == [[1] * 80, bits_of(2, 80)]


def test_fasta_layers():
    layer = fasta.Layer(329, 5, 3, 0)
    assert (layer.count, layer.spreads) == (7896437765612010000, [5, 19, 62])
    for s, singular in [(3, {(1, 5, 9), (3, 5, 7)}), (31, {(2, 4, 7), (3, 6, 8)}), (127, {(1, 4, 8), (2, 6, 9)})]:
        assert set(layer.triples) - set(fasta.mixer_triples(s, 5, 3)) == singular


def test_yu2x_16_with_the_papers_schedule():
    assert encrypt("yu2x-16:schedule=paper", range(16), [0] * 16) == [
        *(706, 62435, 63571, 52667, 44780, 6799, 37275, 48253, 14397, 31566, 31839, 12552, 2585, 33098, 10682, 59859)
    ]


def test_yux_inverse_layer():
    def first_row(field):
        return evaluate(trace(lambda c: yux.unmix(c.key(16)), field), np.eye(16, dtype=int))[:, 0].tolist()

    assert np.flatnonzero(first_row(binary_field(0x11B))).tolist() == [1, 2, 3, 5, 6, 7, 8, 12, 13, 14, 15]
    assert first_row(prime_field(65537)) == [9363, *[53054] * 3] * 2 + [9362, *[53053] * 3, 9362, *[53054] * 3]


@pytest.mark.parametrize("field", [prime_field(3), binary_field(7), prime_field(5)], ids=str)
def test_yux_sbox_has_differential_uniformity_q_squared(field):
    q, circuit = field.size, trace(lambda c: yux.inverse_sbox(c.key(4)), field)
    inputs = field.array(np.indices([q] * 4).reshape(4, -1).T)
    outputs, weights = evaluate(circuit, inputs), q ** np.arange(4)
    differences = (field.subtract(evaluate(circuit, field.add(inputs, delta)), outputs) for delta in inputs[1:])
    assert max(np.bincount(rows.astype(int) @ weights).max() for rows in differences) == q**2


@pytest.mark.parametrize(
    ("n", "words", "low", "values"),
    [
        (8, 16, 0x1B, "47 2d f5 5f ab"),
        (16, 8, 0x2B, "472d 11ff 7fb 1a51 4e9b"),
        (32, 4, 0x8D, "472df55f d28f353 8dd1efd3 d0eaff4b 1ecad681"),
        (64, 2, 0x1B, "8e5beabf560dbcb 33c59ef25d0a325b 1bb25904a8e9b251 2716937c329815d 725602fafd73ebb"),
    ],
)
def test_vision_constants(n, words, low, values):
    assert least_irreducible(n) == 2**n + low
    k = vision.constants(binary_field(2**n + low), words)
    assert [f"{value:x}" for value in (k.b.constant, *k.b.terms.values(), k.first[0])] == values.split()


def test_seljuk_runs_forward_only_and_collides():
    ciphertext = encrypt("seljuk-16x8", range(8), [0] * 8)
    assert ciphertext == [40213, 23682, 41539, 19381, 42139, 13074, 28576, 9890]
    design = load_design("seljuk-16x8")
    field = design.domain
    whitening = vision.constants(field, 8).first ^ field.array(range(8))
    assert encrypt("seljuk-16x8", range(8), field.inverse(field.inverse(whitening) ^ 1) ^ whitening) == ciphertext
    with pytest.raises(InputError, match="cannot be decrypted: its affine map"):
        design.decrypt_blocks(range(8), ciphertext, [])


def test_chaghri():
    plaintext = load_design("chaghri").decrypt_blocks([1, 2, 3], [0, 0, 0], [])
    assert plaintext.tolist() == [[0x32C4E93BB9771C44, 0x3F94B78022DC4123, 0x682ABC1AF7210629]]


def test_chaghri_as_its_authors_code_has_it():
    b, matrix, constants = chaghri.constants(63, "patched")
    field, (c2, c1, c3) = b.field, b.terms.values()
    unexchanged = Affine(field, {8: c1, 2: c2, 0: c3}, b.constant)
    assert unexchanged.linear_part(field.array([0x3294BAB7958CABF8])).tolist() == [0]

    def decrypt_zero(c):
        x = k = c.key(3) + constants[0]
        for constant in constants[1:]:
            k = matrix @ unexchanged(k ** (2**32 + 1)) + constant
            x = matrix @ unexchanged(x ** (2**32 + 1)) + k
        return x

    def faulty_schedule(c):
        k = c.key(3)[[0, 1, 1]] + constants[0]
        for constant in constants[1:]:
            k = matrix @ Affine(field, {3: c1, 1: c2, 0: c3}, b.constant)(k**33) + constant
        return k

    assert [evaluate(trace(f, field), [1, 2, 3])[0].tolist() for f in (decrypt_zero, faulty_schedule)] == [
        [0x10F81C0DBA0EF54D, 0x0B60BC10D8A9E153, 0x1F5F224A8F8DD44E],
        [0x447ED4F225D3C043, 0x6E126D5395A91CCA, 0x1B42D74BCBBFDF80],
    ]


def drawn_a(block, bits, count):
    width = -(-bits // 8)
    stream = hashlib.shake_128(b"".join(part.to_bytes(8) for part in block)).digest(width * count)
    return [int.from_bytes(stream[i * width : (i + 1) * width], "little") % 2**bits for i in range(count)]


@pytest.mark.parametrize(
    ("name", "half"),
    [("lwr-sym", 0), ("lwe-sym", 2**23), ("lwr-sym:k=32,log_q=128,log_p=4", 0), ("lwr-sym:k=8,log_q=64,log_p=40", 0)],
)
def test_rounding_schemes_against_integers(name, half):
    design = load_design(name)
    k, log_p, log_q = (design.parameters[each] for each in ("k", "log_p", "log_q"))
    key, plaintext, ciphertext, blocks = random_run(design, 6)
    for x, y, block in zip(plaintext.astype(object), ciphertext, blocks, strict=True):
        mask = np.array(drawn_a(block, log_q, k), dtype=object) @ key.reshape(k, 81).astype(object)
        assert np.array_equal(y, (x + (mask + half) // 2 ** (log_q - log_p)) % 2**log_p)
    assert np.array_equal(design.decrypt_blocks(key, ciphertext, blocks), plaintext)


def test_rubatos_noise():
    design = load_design("rubato-128l")
    key, plaintext, ciphertext, blocks = random_run(design, 200)
    recovered = design.decrypt_blocks(key, ciphertext, blocks)
    p = design.domain.size
    noise = (recovered.astype(int) - plaintext.astype(int) + p // 2) % p - p // 2
    assert noise.std() == pytest.approx((1.63566**2 + 1 / 12) ** 0.5, rel=0.03) and abs(noise.mean()) < 0.05
    assert abs(noise).max() <= design.tolerance == 9 and design.element_bits == 20
    assert not design.differs(recovered, plaintext).any()
    off = design.domain.array([[-10, -9, 0, 9, 10]])
    assert design.differs(off, np.zeros_like(off)).tolist() == [[True, False, False, False, True]]


@pytest.mark.parametrize(("p", "backend"), [(pasta.PRIMES[1], "builtin"), (pasta.PRIMES[2], "seal")])
def test_pasta_verifies_at_its_large_primes(cli, p, backend):
    if why := registry.unavailable(backend):
        pytest.skip(why)
    flags = ("--backend", backend, "--m", 64, "--insecure", "--repeat", 1, "--format", "json")
    assert cli("evaluate", f"pasta:t=4,rounds=2,p={p}", *flags).json["true_capacity_left"] > 0


@pytest.mark.parametrize("name", [f"hera:p={pasta.PRIMES[2]}", "lwr-sym:k=32,log_q=128,log_p=4"])
def test_a_modulus_beyond_the_back_end_is_refused(cli, name):
    assert cli("show", name).status == 0
    outcome = cli("fit", name, "--backend", "builtin")
    assert outcome.status == 2 and "plaintext modulus" in outcome.err


def test_pasta2_constants():
    fixed = pasta2.constants(prime_field(65537), 32, 4)
    assert [*fixed.added[0, 0, :2], fixed.matrix[0, 0]] == [2222, 53201, 7014]
    assert [flint.nmod_mat(matrix.tolist(), 65537).rank() for matrix in (fixed.matrix, *fixed.first)] == [32, 31, 31]


def test_lwe_accepts_about_61_percent():
    blocks = random_run(load_design("lwe-sym"), 400)[3]
    assert np.mean([block.attempt == 0 for block in blocks]) == pytest.approx(0.61, abs=0.07)


@pytest.mark.parametrize(("name", "k", "d"), [("rlwr-sym", 1, 128), ("mlwr-sym", 4, 32)])
def test_ring_rounding_against_flint(name, k, d):
    key, plaintext, ciphertext, blocks = random_run(load_design(name), 1)
    a, s = (map(flint.fmpz_poly, np.reshape(v, (k, d)).tolist()) for v in (drawn_a(blocks[0], 22, k * d), key))
    mask = sum(x * y for x, y in zip(a, s, strict=True)) % flint.fmpz_poly([1] + [0] * (d - 1) + [1])
    assert ciphertext[0].tolist() == [(int(x) + (int(mask[i]) >> 14)) % 256 for i, x in enumerate(plaintext[0])]


def test_rlpn_against_flint():
    key, plaintext, ciphertext, blocks = random_run(load_design("rlpn-c:eta=0"), 1)
    a, x = flint.nmod_poly(drawn_a(blocks[0], 1, 512), 2), flint.nmod_poly([0, 1], 2)
    products = (a * flint.nmod_poly(s, 2) % (x**512 + x**8 + x**5 + x**2 + 1) for s in key.reshape(3, -1).tolist())
    v = GF2.array([[int(product[i]) for i in range(512)] for product in products])
    for shift in (1, 4):
        v = v ^ np.roll(v, (-1, -shift), (0, 1)) & np.roll(v, (-2, -2 * shift), (0, 1))
    assert np.array_equal(ciphertext.reshape(3, -1), v ^ plaintext)


@pytest.mark.parametrize("name", ["lpn-c:k=4,u=50,eta=0.05", "mlpn-c:k=4,u=50,d=8,eta=0.05"])
def test_lpn_corrects_one_noisy_copy(name):
    design = load_design(name)
    key, plaintext, _, blocks = random_run(design, 100)
    noise = design.noise(np.random.default_rng(1), 100)
    hits = (noise["e"] != 0).reshape(100, 3, 50)
    assert hits.mean() == pytest.approx(0.05, abs=0.006)
    ciphertext = evaluate(design.encryption, key, plaintext, {**design.draw(blocks), **noise})
    wrong = design.decrypt_blocks(key, ciphertext, blocks) != plaintext
    assert wrong.any() and not wrong[hits.sum(axis=1) <= 1].any()
