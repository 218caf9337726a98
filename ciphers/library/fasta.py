"""Fasta (Cid, Indrøy, Raddum), and its family for any odd word size and any number of words."""

import math
from typing import cast, get_args

from numpy.typing import ArrayLike

from ciphers.components.mixers import MOST_TAPS
from ciphers.components.mixers import Layer as Layer
from ciphers.components.mixers import mixer_triples as mixer_triples
from ciphers.components.mixers import spreads as spreads
from ciphers.components.nonlinear import check_chi_length, chi
from ciphers.design import About, Block, Design
from ciphers.family import Family, check_choice, check_range
from ciphers.library import attacks
from ciphers.model.domain import GF2
from ciphers.model.trace import Tracer, Word, concat
from ciphers.sampling.sampler import Field, Stream, Xof, XofSampler, batch_bits
from ciphers.text.notation import read_word
from fhe_common.json_file import Entry


def read_alpha(layer: Layer, entry: Entry, blocks: int, layers: int) -> list[dict[str, ArrayLike]]:
    """The α values that a known-answer file lists, block after block."""
    draws: list[dict[str, ArrayLike]] = [{} for _ in range(blocks)]
    for i, alpha in enumerate(entry.items(blocks * layers)):
        fields = alpha.fields(("rotations", "constant"))
        rotations, constant = layer.rotations(i % layers), layer.constant(i % layers)
        number = fields["rotations"].integer(2**rotations.width)
        if not rotations.accepts(number):
            raise fields["rotations"].error("with apart=1 the sampler skips this number")
        draws[i // layers] |= rotations.choices(number)
        draws[i // layers][constant.name] = read_word(fields["constant"], GF2, constant.count)
    return draws


def _sampler(layer: Layer, layers: int, xof: Xof, nonce: Field, batch: int) -> XofSampler:
    """With a batch, the rotations come from a stream that does not read the block number."""
    if not batch:
        alphas = tuple(draw for j in range(layers) for draw in (layer.rotations(j), layer.constant(j)))
        return XofSampler((Stream(xof, (nonce, Field("number", 8)), alphas, "big"),))
    bits = batch_bits(batch)
    number = Field("number", -(-bits // 8), bits=bits)
    rotations = Stream(xof, (b"layers", nonce), tuple(map(layer.rotations, range(layers))), "big")
    constants = Stream(xof, (b"lanes", nonce, number), tuple(map(layer.constant, range(layers))), "big")
    return XofSampler((rotations, constants))


def build(
    s: int = 329,
    b: int = 5,
    rounds: int = 6,
    key_words: int = 1,
    taps: int = 3,
    extra_mixers: int = 0,
    security: int = 128,
    xof: str = "shake128",
    apart: int = 0,
    batch: int = 0,  # the blocks of one nonce, which share their rotations; 0: each block draws its own
) -> Design:
    check_range("s", s, 3, 2**16)
    check_range("b", b, 2, 64)
    check_range("rounds", rounds, 1, 64)
    check_range("key_words", key_words, 1, b)
    check_range("taps", taps, 1, MOST_TAPS)
    check_range("extra_mixers", extra_mixers, 0, 8)
    check_range("security", security, 1, 512)
    check_range("apart", apart, 0, 1)
    check_choice("xof", xof, *get_args(Xof))
    check_chi_length("s", s)
    layer, nonce_bytes = Layer(s, b, taps, extra_mixers, bool(apart)), 16 if xof == "shake128" else 32
    sampler = _sampler(layer, rounds + 1, cast(Xof, xof), Field("nonce", nonce_bytes), batch)
    number_bytes = sampler.streams[-1].fields("number")[0].size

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

        first = {name: values[0] for name, values in sampler([Block(0, 0)]).items()}
        shape = {"s": s, "b": b, "rounds": rounds, "key_words": key_words, "nonce_bytes": nonce_bytes}
        shape |= {"batch": batch, "number_bytes": number_bytes}
        return render("fasta.md.j2", layer=layer, xof=xof.upper(), first=first, **shape)

    published = (s, b, key_words, taps, extra_mixers) == (329, 5, 1, 3, 0)
    return Design(
        GF2,
        security,
        keystream=keystream,
        sampler=sampler,
        nonce_bits=8 * nonce_bytes,
        data_limit=security / 2 - math.log2(b * s),
        vector_fields={"alpha": lambda entry, blocks: read_alpha(layer, entry, blocks, rounds + 1)},
        specification=specification,
        about=About(
            source="Cid, Indrøy, Raddum: FASTA, a stream cipher for fast FHE evaluation (ePrint 2021/1205)",
            claim="128 bits, for at most 2^64 keystream bits a key; related keys are excluded"
            if published and (rounds, security, apart, batch) == (6, 128, 0, 0)
            else "None: this instance is not the published one, and has had no third-party analysis",
            choices=(
                f"The paper names no XOF. Ours is {xof.upper()} of the nonce ({nonce_bytes} bytes) and block number "
                f"({number_bytes}), big-endian",
                *((f"A nonce serves at most {batch} blocks, which share its rotations",) if batch else ()),
                *(("Rotations are drawn again while two words are rotated alike modulo a period",) if apart else ()),
                *(() if published else ("The linear layer and key loading for these sizes are our generalisation",)),
            ),
        ),
    )


fasta = Family(build, "fasta", always_named=("s", "b", "rounds"), attacks=attacks.FASTA)
fasta.alias("fasta")
