"""LowMC (Albrecht et al.): m three-bit S-boxes a round, between dense matrices that come from the Grain LFSR."""

from functools import lru_cache

from ciphers.components.grain import grain
from ciphers.design import About, Design
from ciphers.family import Family, check_range
from ciphers.library import attacks
from ciphers.model.domain import GF2, Values
from ciphers.model.linalg import invert
from ciphers.model.trace import Tracer, Word, concat, interleave

PUBLISHED = {(256, 128, 63, 14): 128, (256, 80, 49, 12): 64}  # (n, k, m, rounds): log2 of the data limit


@lru_cache(maxsize=8)
def constants(n: int, k: int, rounds: int) -> tuple[list[Values], list[Values], list[Values]]:
    """The linear layers, the round constants and the key matrices."""
    source = grain()
    return (
        [source.full_rank_matrix(n, n) for _ in range(rounds)],
        [source.read(n) for _ in range(rounds)],
        [source.full_rank_matrix(n, k) for _ in range(rounds + 1)],
    )


def sbox_layer(x: Word, m: int, inverse: bool = False) -> Word:
    c, b, a = x[: 3 * m].deal(3)
    if inverse:
        boxes = interleave([a + b + c + a * b, b + a * c, a + b + b * c])
    else:
        boxes = interleave([a + b + c + a * b, a + b + a * c, a + b * c])
    return concat([boxes, x[3 * m :]]) if 3 * m < len(x) else boxes


def build(n: int = 256, k: int = 128, m: int = 63, rounds: int = 14) -> Design:
    check_range("n", n, 3, 1024)
    check_range("k", k, 1, 512)
    check_range("m", m, 1, n // 3)
    check_range("rounds", rounds, 1, 512)

    def round_keys(c: Tracer) -> list[Word]:
        _, round_constants, key_matrices = constants(n, k, rounds)
        key = c.key(k)
        with c.key_schedule():
            first, *rest = (matrix @ key for matrix in key_matrices)
            return [first, *(word + constant for word, constant in zip(rest, round_constants, strict=True))]

    def encrypt(c: Tracer) -> Word:
        keys, matrices = round_keys(c), constants(n, k, rounds)[0]
        x = c.data(n) + keys[0]
        for i in c.rounds(rounds):
            with c.sbox():
                x = sbox_layer(x, m)
            with c.linear():
                x = matrices[i] @ x
            x = x + keys[i + 1]
        return x

    def decrypt(c: Tracer) -> Word:
        keys, matrices = round_keys(c)[::-1], constants(n, k, rounds)[0][::-1]
        x = c.data(n) + keys[0]
        for i in c.rounds(rounds):
            with c.linear():
                x = invert(GF2, matrices[i]) @ x
            with c.sbox():
                x = sbox_layer(x, m, inverse=True)
            x = x + keys[i + 1]
        return x

    limit = PUBLISHED.get((n, k, m, rounds))
    return Design(
        GF2,
        k,
        encrypt=encrypt,
        decrypt=decrypt,
        data_limit=limit or min(n, 128 if k > 80 else 64),
        about=About(
            source="Albrecht et al.: Ciphers for MPC and FHE (ePrint 2016/687), as implemented in LowMC/lowmc",
            claim=f"{k} bits, for at most 2^{limit} blocks a key" if limit else "",
            choices=("Each instance starts the generator afresh, so its matrices change with the number of rounds",),
        ),
    )


lowmc = Family(build, "lowmc", always_named=("n", "k", "m", "rounds"), attacks=attacks.LOWMC)
lowmc.alias("lowmc-256-128-63-14")
lowmc.alias("lowmc-256-80-49-12", k=80, m=49, rounds=12)
