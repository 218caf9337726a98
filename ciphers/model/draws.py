"""The values that a circuit expects from outside, and the sampler of a design that gives none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ciphers.model.circuit import Amount, Circuit, DrawnIndices, DrawnMatrix, Op
from ciphers.model.clear import Draws
from ciphers.model.domain import GF2, Domain, Values
from ciphers.model.linalg import is_invertible
from fhe_common.errors import InputError


@dataclass(frozen=True)
class Declared:
    """One block's value has this shape, and entries below `bound`. Words and matrices have a domain."""

    kind: Literal["word", "noise", "matrix", "indices", "choice"]
    shape: tuple[int, ...]
    bound: int
    domain: Domain | None = None
    invertible: bool = False


def declared(circuit: Circuit) -> dict[str, Declared]:
    """Every drawn value and noise word, by name, in order of first use."""
    found: dict[str, Declared] = {}
    for node in circuit.nodes:
        item, domain = node.attribute, node.domain
        if node.op in (Op.DRAWN, Op.NOISE):
            name = node.held(str)
            value = Declared("word" if node.op is Op.DRAWN else "noise", (node.length,), domain.size, domain)
        elif isinstance(item, Amount):
            name, value = item.choice, Declared("choice", (), len(item.options))
        elif isinstance(item, DrawnIndices):
            name, value = item.name, Declared("indices", (item.length,), circuit.nodes[node.operands[0]].length)
        elif isinstance(item, DrawnMatrix):
            name, value = item.name, Declared("matrix", (item.rows, item.columns), domain.size, domain, item.invertible)
        else:
            continue
        if found.setdefault(name, value) != value:
            raise InputError(f"{name!r} names two drawn values of different kinds or sizes; rename one")
    return found


def default_draws(wanted: dict[str, Declared], blocks: Sequence[tuple[int, int, int]], nonce_bits: int) -> Draws:
    """Uniform values. Each comes from its own SHAKE128 of the nonce, the block number and its name."""
    from Cryptodome.Hash import SHAKE128

    seeds = [nonce.to_bytes(-(-nonce_bits // 8)) + number.to_bytes(8) for nonce, number, _ in blocks]
    return {
        name: np.array([_uniform(SHAKE128.new(seed + name.encode()).read, value) for seed in seeds])
        for name, value in wanted.items()
    }


def _uniform(read: Callable[[int], bytes], value: Declared) -> Values:
    """Entries are the low bits of whole little-endian bytes; those too large, and singular matrices, are skipped."""
    bits, count = max(1, (value.bound - 1).bit_length()), int(np.prod(value.shape))
    while True:
        entries = np.zeros(0, dtype=value.domain.dtype if value.domain else np.uint64)
        while missing := count - len(entries):
            more = little_endian(read(missing * -(-bits // 8)), bits)
            entries = np.concatenate([entries, more[more <= value.bound - 1].astype(entries.dtype)])
        entries = entries.reshape(value.shape)
        if not (value.invertible and value.domain):
            return entries
        if is_invertible(value.domain, entries) if value.domain.r == 1 else is_invertible(GF2, entries % 2):
            return entries


def little_endian(stream: bytes, bits: int) -> Values:
    """The low `bits` bits of each run of ⌈bits/8⌉ bytes."""
    runs = np.frombuffer(stream, dtype=np.uint8).reshape(-1, -(-bits // 8))
    padded = np.zeros((len(runs), 8), dtype=np.uint8)
    padded[:, : runs.shape[1]] = runs
    numbers: Values = padded.view("<u8")[:, 0] & np.uint64(2**bits - 1)
    return numbers
