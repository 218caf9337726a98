"""Vision (Aly et al.) and Seljuk (Ashur, Mahzoun, Toprakhisar): inversions in GF(2^n), two steps a round."""

import hashlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ciphers.components.nonlinear import Affine
from ciphers.design import About, Design
from ciphers.family import Family, check_range
from ciphers.model.domain import MAX_FIELD_DEGREE, Domain, Values, binary_field, least_irreducible
from ciphers.model.linalg import divide, invert, is_invertible
from ciphers.model.trace import Tracer, Word
from fhe_common.numbers import factor

VISION = {(8, 16): 10, (16, 8): 10, (32, 4): 10, (64, 2): 18}  # rounds, by (n, words)
SELJUK = {(16, 8): 10, (32, 4): 10, (64, 2): 13}


@dataclass(frozen=True)
class Constants:
    b: Affine
    matrix: Values
    first: Values  # step constants: C_0 = first, C_(s+1) = multiplier·C_s + addend
    multiplier: Values
    addend: Values


def mds_matrix(field: Domain, words: int) -> Values:
    """From the Vandermonde matrix of a primitive element z: the least one, but 19 in GF(2^8) as in the code."""
    orders = [(field.size - 1) // prime for prime, _ in factor(field.size - 1)]
    candidates = (field.array([z]) for z in itertools.count(19 if field.degree == 8 else 2))
    z = next(z for z in candidates if all(field.power(z, order) != 1 for order in orders))
    row = np.concatenate([field.power(z, j) for j in range(2 * words)])
    vandermonde = np.array([field.power(row, i) for i in range(words)])
    return divide(field, vandermonde[:, :words], vandermonde[:, words:])


def elements(field: Domain) -> Iterator[int]:
    """Each chunk of SHAKE256, bit-reversed over its own length, unless it lies in a subfield."""
    n, width, seed = field.degree, -(-field.degree // 8), hashlib.shake_256(b"winteriscoming")
    subfields = [n // prime for prime, _ in factor(n)]
    for end in itertools.count(width, width):
        e = field.array([int(f"{int.from_bytes(seed.digest(end)[-width:], 'little'):b}"[:n][::-1], 2)])
        if all(field.frobenius(e, degree) != e for degree in subfields):
            yield int(e[0])


@cache
def constants(field: Domain, words: int) -> Constants:
    source = elements(field)
    b0 = next(source)
    while not (b := Affine(field, {k: next(source) for k in range(3)}, b0)).is_bijection:
        pass
    while not is_invertible(field, (window := field.array([next(source) for _ in range(words**2)])).reshape(words, -1)):
        pass
    rows = np.concatenate([window, field.array([next(source) for _ in range(2 * words)])]).reshape(-1, words)
    return Constants(b, mds_matrix(field, words), rows[0], rows[1:-1], rows[-1])


def marvellous(n: int, words: int, rounds: int, affine: Callable[[Constants, int], Affine]) -> Design:
    """The cipher whose step s applies inversion, affine(constants, s) and the matrix."""
    check_range("n", n, 4, MAX_FIELD_DEGREE)
    check_range("words", words, 2, min(32, 2 ** (n - 1) - 1))
    check_range("rounds", rounds, 1, 64)
    field = binary_field(least_irreducible(n))

    def step(c: Tracer, x: Word, s: int) -> Word:
        with c.sbox():
            x = affine(constants(field, words), s)(x.inverse())
        with c.linear():
            mixed: Word = constants(field, words).matrix @ x
        return mixed

    def step_keys(c: Tracer) -> list[Word]:
        key, k = c.key(words), constants(field, words)
        with c.key_schedule():
            constant = c.constant(k.first)
            keys = [key + constant]
            for s in range(2 * rounds):
                constant = k.multiplier @ constant + k.addend
                keys.append(step(c, keys[-1], s) + constant)
        return keys

    def encrypt(c: Tracer) -> Word:
        keys = step_keys(c)
        x = c.data(words) + keys[0]
        for i in c.rounds(rounds):
            for s in (2 * i, 2 * i + 1):
                x = step(c, x, s) + keys[s + 1]
        return x

    def decrypt(c: Tracer) -> Word:
        keys, k = step_keys(c), constants(field, words)
        unmix = invert(field, k.matrix)
        x = c.data(words) + keys[-1]
        for i in c.rounds(rounds):
            for s in (2 * (rounds - i) - 1, 2 * (rounds - i) - 2):
                with c.linear():
                    x = unmix @ x
                with c.sbox():
                    x = affine(k, s + 1)(x).inverse()  # consecutive steps' affine maps undo each other
                x = x + keys[s]
        return x

    return Design(field, min(128, n * words), encrypt=encrypt, decrypt=decrypt)


def build_vision(n: int = 8, words: int = 16, rounds: int = 10) -> Design:
    about = About(
        source="Aly, Ashur, Ben-Sasson, Dhooghe, Szepieniec: Vision (ToSC 2020), as implemented in "
        "KULeuven-COSIC/Marvellous",
        claim="128 bits" if VISION.get((n, words)) == rounds else "",
        attacks=(
            "Overdefined systems lower the estimated cost of Groebner-basis attacks (Liu, Mahzoun, Meier, ePrint "
            "2024/786, as its abstract reports)",
        ),
        choices=() if n in (8, 16, 32, 64) else ("The matrix comes from the smallest primitive element",),
    )
    return replace(marvellous(n, words, rounds, lambda k, s: k.b if s % 2 else k.b.inverse), about=about)


def build_seljuk(n: int = 16, words: int = 8, rounds: int = 10) -> Design:
    return replace(
        marvellous(n, words, rounds, lambda k, s: Affine(k.b.field, {3: 1, 0: 1})),
        decrypt=None,
        no_decryption="its affine map x^8 + x sends both 0 and 1 to 0, so it runs forward only",
        about=About(
            source="Ashur, Mahzoun, Toprakhisar: How not to design an efficient FHE-friendly block cipher: Seljuk",
            claim="None: its authors did not analyse it, and advise against using it",
            attacks=(
                "It is not a permutation: plaintexts collide",
                "The trace of each word of M^-1·C depends on the key alone, so two ciphertexts distinguish it",
            ),
            choices=("The modulus, matrix and step constants are those of Vision at the same size",),
        ),
    )


vision = Family(build_vision, "vision", always_named=("n", "words", "rounds"), attacks=())
seljuk = Family(build_seljuk, "seljuk", always_named=("n", "words", "rounds"), attacks=())
for _family, _instances in ((vision, VISION), (seljuk, SELJUK)):
    for (_n, _words), _rounds in _instances.items():
        _family.alias(f"{_family.name}-{_n}x{_words}", n=_n, words=_words, rounds=_rounds)
