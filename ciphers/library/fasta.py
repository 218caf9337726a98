"""Fasta (Cid, Indrøy, Raddum), and its family for any odd word size and any number of words.

The linear layer alternates column parity mixers with word rotations until one input bit can reach every position of a
word. After the first mixer it reaches A = 3·taps + 1 of them. While A < s, word k is rotated by k·h plus a drawn amount
below h = ⌊A/2⌋, another mixer follows, and A grows by (b - 1)·h + 3·taps.
"""

import hashlib
import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from ciphers.components.nonlinear import check_chi_length, chi
from ciphers.design import About, Block, Design, each_block
from ciphers.family import Family, check_range
from ciphers.model.domain import GF2
from ciphers.model.trace import Tracer, Word, concat, total
from ciphers.text.notation import read_word
from fhe_common.errors import InputError
from fhe_common.json_file import Entry

Triple = tuple[int, int, int]


@cache
def mixer_triples(s: int, b: int, taps: int) -> tuple[Triple, ...]:
    """The rotations (r1, r2, r3) that a mixer may draw, r1 varying fastest, each from its own run of `taps` amounts.

    With b odd, a mixer multiplies the parity by X^r1 + X^r2 + X^r3, so that must be coprime to X^s + 1. Where the
    published rule for r3 fails this, the next r3 is tried; a pair (r1, r2) with none is left out.
    """
    from flint import nmod_poly

    x = nmod_poly([0, 1], 2)
    triples = []
    for r2 in range(taps + 1, 2 * taps + 1):
        for r1 in range(1, taps + 1):
            for r3 in (2 * taps + 1 + (2 * r1 + r2 + 1 + j) % taps for j in range(taps)):
                trinomial = x**r1 + x**r2 + x**r3
                if b % 2 == 0 or trinomial.gcd(x.pow_mod(s, trinomial) + 1).degree() == 0:
                    triples.append((r1, r2, r3))
                    break
    if not triples:
        raise InputError(f"no mixer with taps={taps} is invertible at s={s}; raise taps")
    return tuple(triples)


def spreads(s: int, b: int, taps: int, extra_mixers: int) -> list[int]:
    """The h of each word rotation step."""
    steps, reach = [], 3 * taps + 1
    while reach < s:
        steps.append(reach // 2)
        reach += (b - 1) * steps[-1] + 3 * taps
    return steps + [s // 2] * extra_mixers


class Layer:
    """The affine layers of one instance, and how a number selects one of them."""

    def __init__(self, s: int, b: int, taps: int, extra_mixers: int) -> None:
        self.s, self.b, self.taps = s, b, taps
        self.triples = mixer_triples(s, b, taps)
        self.spreads = spreads(s, b, taps, extra_mixers)
        self.mixers = len(self.spreads) + 1
        self.count = len(self.triples) ** self.mixers * math.prod(self.spreads) ** (b - 1)

    def apply(self, c: Tracer, words: list[Word], j: int) -> list[Word]:
        for t in range(self.mixers):
            if t:
                h = self.spreads[t - 1]
                with c.linear("rotate"):
                    words = words[:1] + [
                        words[k].rot(c.choice(f"shift{j}.{t}.{k}", range(k * h, (k + 1) * h))) for k in range(1, self.b)
                    ]
            with c.linear("mixer"):
                u = total(words)
                theta = total([u, *(u.rot(c.choice(f"mixer{j}.{t}", r)) for r in zip(*self.triples, strict=True))])
                words = [word + theta for word in words]
        with c.linear("constant"):
            constants = c.drawn(f"constant{j}", self.b * self.s).split(self.b)
            return [word + constant for word, constant in zip(words, constants, strict=True)]

    def draws(self, j: int, rotations: int, constant: ArrayLike) -> dict[str, ArrayLike]:
        """Layer j's values from α_j. `rotations` is read in mixed radix, lowest digit first."""

        def digits(radix: int, count: int) -> list[int]:
            nonlocal rotations
            rotations, low = divmod(rotations, radix**count)
            return [low // radix**i % radix for i in range(count)]

        if len(self.triples) == self.taps**2:
            first, second = digits(self.taps, self.mixers), digits(self.taps, self.mixers)
            mixers = [a + self.taps * b for a, b in zip(first, second, strict=True)]
        else:
            mixers = digits(len(self.triples), self.mixers)
        draws: dict[str, ArrayLike] = {f"mixer{j}.{t}": index for t, index in enumerate(mixers)}
        for t, h in enumerate(self.spreads, 1):
            draws |= {f"shift{j}.{t}.{k}": digit for k, digit in enumerate(digits(h, self.b - 1), 1)}
        return draws | {f"constant{j}": constant}

    def sample(self, block: Block, layers: int) -> dict[str, ArrayLike]:
        """α_0, α_1, ... from SHAKE128, each `rotations` (top bit first) and then the constant."""
        width = (self.count - 1).bit_length()
        size = width + self.b * self.s
        seed = block.nonce.to_bytes(16, "big") + block.number.to_bytes(8, "big")
        bits = np.unpackbits(np.frombuffer(hashlib.shake_128(seed).digest(-(-layers * size // 8)), dtype=np.uint8))
        draws: dict[str, ArrayLike] = {}
        for j, alpha in enumerate(bits[: layers * size].reshape(layers, size)):
            rotations = int.from_bytes(np.packbits(alpha[:width]).tobytes(), "big") >> (-width % 8)
            draws |= self.draws(j, rotations, alpha[width:])
        return draws

    def read_alpha(self, entry: Entry, blocks: int, layers: int) -> list[dict[str, ArrayLike]]:
        """The α values that a known-answer file lists, block after block."""
        draws: list[dict[str, ArrayLike]] = [{} for _ in range(blocks)]
        for i, alpha in enumerate(entry.items(blocks * layers)):
            fields = alpha.fields(("rotations", "constant"))
            rotations = fields["rotations"].integer(2 ** (self.count - 1).bit_length())
            draws[i // layers] |= self.draws(i % layers, rotations, read_word(fields["constant"], GF2, self.b * self.s))
        return draws


def build(
    s: int = 329,
    b: int = 5,
    rounds: int = 6,
    key_words: int = 1,
    taps: int = 3,
    extra_mixers: int = 0,
    security: int = 128,
) -> Design:
    check_range("s", s, 3, 2**16)
    check_range("b", b, 2, 64)
    check_range("rounds", rounds, 1, 64)
    check_range("key_words", key_words, 1, b)
    check_range("taps", taps, 1, 16)
    check_range("extra_mixers", extra_mixers, 0, 8)
    check_range("security", security, 1, 512)
    check_chi_length("s", s)
    layer = Layer(s, b, taps, extra_mixers)

    def keystream(c: Tracer) -> Word:
        key = c.key(key_words * s).split(key_words)
        words = [key[k % key_words].rot(k // key_words) for k in range(b)]
        for j in c.rounds(rounds):
            words = layer.apply(c, words, j)
            with c.sbox("chi"):
                words = [chi(word) for word in words]
        words = layer.apply(c, words, rounds)
        return concat(word + key[k % key_words] for k, word in enumerate(words))

    def specification() -> str:
        from ciphers.text.templates import render

        first = layer.sample(Block(0, 0), 1)
        return render("fasta.md.j2", layer=layer, s=s, b=b, rounds=rounds, key_words=key_words, first=first)

    published = (s, b, key_words, taps, extra_mixers) == (329, 5, 1, 3, 0)
    return Design(
        GF2,
        security,
        keystream=keystream,
        sampler=each_block(lambda block: layer.sample(block, rounds + 1)),
        nonce_bits=128,
        data_limit=security / 2 - math.log2(b * s),
        vector_fields={"alpha": lambda entry, blocks: layer.read_alpha(entry, blocks, rounds + 1)},
        specification=specification,
        about=About(
            source="Cid, Indrøy, Raddum: FASTA, a stream cipher for fast FHE evaluation (ePrint 2021/1205)",
            claim="128 bits, for at most 2^64 keystream bits a key; related keys are excluded"
            if published and (rounds, security) == (6, 128)
            else "None: this instance is not the published one, and has had no third-party analysis",
            attacks=("4 of Fasta's 6 rounds fall to a chosen-IV algebraic attack, in time 2^118.8",),
            choices=(
                "The paper names no XOF. Ours is SHAKE128 of the nonce (16 bytes) and block number (8), big-endian",
                *(() if published else ("The linear layer and key loading for these sizes are our generalisation",)),
            ),
        ),
    )


fasta = Family(build, "fasta", always_named=("s", "b", "rounds"))
fasta.alias("fasta")
