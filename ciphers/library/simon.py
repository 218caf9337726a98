"""SIMON32/64 (Beaulieu et al.), a yardstick for the trail searches. Index 0 is the most significant bit."""

from ciphers.components.nonlinear import bits_of
from ciphers.design import About, Design
from ciphers.family import Family, check_range
from ciphers.model.domain import GF2
from ciphers.model.trace import Tracer, Word, concat

Z0 = "1111101000100101011000011100110"  # one period


def feistel(c: Tracer, left: Word, right: Word, keys: list[Word]) -> tuple[Word, Word]:
    for i in c.rounds(len(keys)):
        with c.sbox("and"):
            mixed = left.rot(1) * left.rot(8)
        with c.linear():
            mixed = right + mixed + left.rot(2)
        left, right = mixed + keys[i], left
    return left, right


def build(rounds: int = 32, n: int = 16) -> Design:
    check_range("rounds", rounds, 1, 128)
    check_range("n", n, 4, 16)

    def round_keys(c: Tracer) -> list[Word]:
        key = c.key(4 * n)
        with c.key_schedule():
            k = key.split(4)[::-1]
            for i in range(rounds - 4):
                t = k[-1].rot(-3) + k[-3]
                k.append(k[-4] + t + t.rot(-1) + bits_of(2**n - 4 + int(Z0[i % 31]), n))
        return k[:rounds]

    def encrypt(c: Tracer) -> Word:
        keys = round_keys(c)
        left, right = c.data(2 * n).split(2)
        return concat(feistel(c, left, right, keys))

    def decrypt(c: Tracer) -> Word:
        keys = round_keys(c)
        left, right = c.data(2 * n).split(2)
        return concat(feistel(c, right, left, keys[::-1])[::-1])

    return Design(
        GF2,
        4 * n,
        encrypt=encrypt,
        decrypt=decrypt,
        about=About(
            source="Beaulieu et al.: SIMON and SPECK (2013); checked by its known answer, not against the text",
            claim="64 bits" if (rounds, n) == (32, 16) else "",
            attacks=("An integral distinguisher covers 14 rounds (as reported by Xiang et al., ePrint 2016/857)",),
            choices=("Words of fewer than 16 bits are ours, with the same rotations and constants",),
        ),
    )


simon = Family(build, "simon")
simon.alias("simon-32-64")
