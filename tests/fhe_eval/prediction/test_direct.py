"""The price of sending a message directly, against SEAL's own files and against counting byte by byte."""

import math

import pytest

import explorer
from ciphers.model.domain import GF2, prime_field
from fhe_eval.prediction.direct import Spare, break_even, direct_bytes, smallest_direct

PRIME = prime_field(65537)


@pytest.mark.parametrize(
    ("elements", "spare_bits"),
    [(32, 50), (32, 100), (16384, 200), (32768, 400)]
    + [pytest.param(32, bits, marks=pytest.mark.long) for bits in range(20, 700, 70)],
)
def test_the_size_is_that_of_the_smallest_seeded_ciphertext_of_seal(tmp_path, elements, spare_bits):
    """SEAL compresses a 64-bit word for each prime, and how many bits that wastes depends on the prime's width.

    So its file is measured with primes of equal width, and with as many as possible of 60, 56, 48 or 40 bits.
    """
    seal = pytest.importorskip("tenseal.sealapi")
    spare = Spare(128, "min", spare_bits)
    degree = smallest_direct(PRIME, elements, spare).dimension

    def encrypted(widths):
        parameters = seal.EncryptionParameters(seal.SCHEME_TYPE.BFV)
        parameters.set_poly_modulus_degree(degree)
        parameters.set_coeff_modulus(seal.CoeffModulus.Create(degree, [*widths, 30]))
        parameters.set_plain_modulus(65537)
        context = seal.SEALContext(parameters, True, seal.SEC_LEVEL_TYPE.TC128)
        secret, message, loaded = seal.KeyGenerator(context).secret_key(), seal.Plaintext(), seal.Ciphertext()
        seal.BatchEncoder(context).encode(list(range(degree)), message)
        path = tmp_path / "ciphertext"
        seal.Encryptor(context, secret).encrypt_symmetric(message).save(str(path))
        loaded.load(context, str(path))
        return seal.Decryptor(context, secret).invariant_noise_budget(loaded), path.stat().st_size

    # SEAL's own measure of the spare capacity decides its modulus.
    budget, _ = encrypted(equal_widths(spare_bits + 20))
    log2_q = 2 * spare_bits + 20 - budget
    chains = {equal_widths(log2_q), *(mostly(width, log2_q) for width in (60, 56, 48, 40))}
    size, budget = min(encrypted(widths)[::-1] for widths in chains)
    assert abs(budget - spare_bits) <= 1
    assert 0.9 <= direct_bytes(PRIME, elements, spare) / (math.ceil(elements / degree) * size) <= 1


def equal_widths(bits):
    primes = math.ceil(bits / 60)
    return tuple((bits + i) // primes for i in range(primes))


def mostly(width, bits):
    """What is left over gets at least 22 bits, so that SEAL finds a prime for it."""
    count = max(0, bits - 22) // width
    return (width,) * count + equal_widths(bits - count * width)


@pytest.mark.parametrize("space", [GF2, PRIME])
def test_from_the_break_even_on_transciphering_always_sends_less(space):
    spare, once, per_element = Spare(20, "helib", 40), 300_000, (space.size - 1).bit_length() / 8
    last = break_even(space, spare, once, per_element)
    assert direct_bytes(space, last, spare) <= once + per_element * last
    assert all(direct_bytes(space, n, spare) > once + per_element * n for n in range(last + 1, 3 * last, last // 500))


def test_there_is_no_break_even_if_transciphering_sends_more_for_each_element():
    assert break_even(PRIME, Spare(128, "min", 40), 1000, per_element=100) is None


def test_a_fit_and_a_timing_count_the_same_bytes():
    request = {"m": 8192, "security": 10, "backend": "builtin", "spare_bits": 50, "packing": "sliced"}
    fitted, timed = explorer.fit("hera:rounds=2", **request)[0], explorer.evaluate("hera:rounds=2", **request)
    for name in ("encrypted_key_bytes", "setup_upload_bytes", "direct_bytes", "break_even_bytes"):
        assert timed[name] == pytest.approx(fitted[name], rel=0.02)
