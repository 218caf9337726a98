"""Known-answer files: reading them, checking them and making them. docs/library.md gives the format."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ciphers.design import Block, Design
from ciphers.model.clear import Draws, evaluate
from ciphers.model.domain import GF2, Values
from ciphers.model.draws import Declared, declared
from ciphers.registry import DesignName, load_design
from ciphers.text.notation import read_word, written
from fhe_common.json_file import Entry

_NOTES = ("origin", "comment")


@dataclass(frozen=True)
class Case:
    design: Design
    key: Values
    plaintext: Values  # of one or more blocks; a stream cipher's last one may be cut short
    ciphertext: Values
    blocks: Sequence[Block]  # empty if the case gives no nonce
    given: Draws  # the public values and noise that the case spells out

    def failure(self) -> str | None:
        """What is wrong, or None if the case passes."""
        design = self.design
        draws = dict(design.draw(self.blocks)) if self.blocks else {}
        for name in draws.keys() & self.given.keys():
            if np.any(draws[name] != self.given[name]):
                return f"the nonce gives another {name!r} than the file has"
        draws |= self.given
        checks = []
        if declared(design.encryption).keys() <= draws.keys():  # without its noise, an encryption cannot be repeated
            checks.append(("encryption", design.encryption, self.plaintext, self.ciphertext))
        if design.decryptable:
            checks.append(("decryption", design.decryption, self.ciphertext, self.plaintext))
        for direction, circuit, data, expected in checks:
            length = circuit.data.length
            padded = np.pad(data, (0, -len(data) % length)).reshape(-1, length)
            result = evaluate(circuit, self.key, padded, draws).ravel()[: len(expected)]
            if len(wrong := np.flatnonzero(result != expected)):
                at = wrong[0]
                return (
                    f"{direction} gives {result[at]} at index {at} where the file has {expected[at]} "
                    f"({len(wrong)} of {len(expected)} elements differ)"
                )
        return None if checks else "it can be checked in neither direction; give its noise under 'drawn'"


def read_vectors(path: Path) -> tuple[Design, list[Case]]:
    fields = Entry.read(path).fields(("design", "cases"), _NOTES)
    name = fields["design"].value
    if not isinstance(name, str):
        raise fields["design"].error("expected a design's name in quotes")
    beside = os.path.isfile(path.parent / DesignName.parse(name).file)
    with fields["design"].blame():
        design = load_design(os.path.join(path.parent, name.strip()).removeprefix("./") if beside else name)
    return design, [_read_case(design, entry) for entry in fields["cases"].items()]


def _read_case(design: Design, entry: Entry) -> Case:
    public = ["nonce", "iv", "first_block", "drawn", *design.vector_fields] if declared(design.core) else []
    public += ["attempts"] if design.attempt else []
    fields = entry.fields(("key", "plaintext", "ciphertext"), (*public, *_NOTES))
    key = read_word(fields["key"], design.key.domain, design.key.length)
    block, stream = design.plaintext, design.kind == "stream"
    plaintext = read_word(fields["plaintext"], block.domain, block.length if design.kind == "block" else None)
    if design.length_parameter and len(plaintext) > block.length:
        with fields["plaintext"].blame():
            design = design.variant(**{design.length_parameter: len(plaintext)})
        block = design.plaintext
    count, extra = -(-len(plaintext) // block.length), len(plaintext) % block.length
    if extra and not stream:
        raise fields["plaintext"].error(f"expected whole blocks of {block.length} elements, not {len(plaintext)}")
    output = design.core.nodes[design.core.output]
    ciphertext = read_word(fields["ciphertext"], output.domain, len(plaintext) if stream else count * output.length)
    sources = [name for name in ("nonce", "iv", "drawn", *design.vector_fields) if name in fields]
    if design.drawn and not sources:
        raise entry.error("'nonce' or 'iv' is missing")
    for group in ({"nonce", "iv"}, {"drawn", *design.vector_fields}):
        if len(both := sorted(group.intersection(sources))) > 1:
            raise entry.error(f"give {' or '.join(both)}, not both")
    return Case(design, key, plaintext, ciphertext, _blocks(design, fields, count), _given(design, fields, count))


def _blocks(design: Design, fields: Mapping[str, Entry], count: int) -> list[Block]:
    if "iv" in fields:
        nonce = int("".join(map(str, read_word(fields["iv"], GF2, design.nonce_bits))), 2)
    elif "nonce" in fields:
        nonce = fields["nonce"].integer(2**design.nonce_bits)
    else:
        return []
    first = fields["first_block"].integer(2**64 - count + 1) if "first_block" in fields else 0
    attempts = [item.integer(2**64) for item in fields["attempts"].items(count)] if "attempts" in fields else []
    return [Block(nonce, first + i, attempt) for i, attempt in enumerate(attempts or [0] * count)]


def _given(design: Design, fields: Mapping[str, Entry], count: int) -> Draws:
    blocks: Sequence[Mapping[str, ArrayLike]] = []
    if "drawn" in fields:
        wanted = declared(design.core)
        blocks = [
            {name: _read_drawn(entry, wanted[name]) for name, entry in block.fields(wanted).items()}
            for block in fields["drawn"].items(count)
        ]
    for name, read in design.vector_fields.items():
        if name in fields:
            blocks = read(fields[name], count)
    return {name: np.array([block[name] for block in blocks]) for name in blocks[0]} if blocks else {}


def _read_drawn(entry: Entry, wanted: Declared) -> ArrayLike:
    if wanted.kind == "choice":
        return entry.integer(wanted.bound)
    if wanted.domain is None:
        return [item.integer(wanted.bound) for item in entry.items(*wanted.shape)]
    if wanted.kind == "matrix":
        return np.array([read_word(row, wanted.domain, wanted.shape[1]) for row in entry.items(wanted.shape[0])])
    return read_word(entry, wanted.domain, wanted.shape[0])


def make_case(design: Design, rng: np.random.Generator, count: int, spell_out: bool) -> dict[str, object]:
    """A case with random inputs, of `count` blocks where the format allows that. `spell_out` adds the drawn values."""
    count = 1 if design.kind == "block" or design.length_parameter else count
    key = design.key.domain.random(rng, design.key.length)
    plaintext = design.plaintext.domain.random(rng, (count, design.plaintext.length))
    nonce = int.from_bytes(rng.bytes(design.nonce_bits // 8))
    blocks = design.settle_attempts(key, [Block(nonce, number) for number in range(count)], rng)
    draws = {**design.draw(blocks), **(design.noise(rng, count) if design.noise else {})}
    ciphertext = evaluate(design.encryption, key, plaintext, draws)
    case = {
        "key": written(key, design.key.domain),
        **({"nonce": str(nonce)} if design.drawn else {}),
        **({"attempts": [block.attempt for block in blocks]} if design.attempt else {}),
        "plaintext": written(plaintext.ravel(), design.plaintext.domain),
        "ciphertext": written(ciphertext.ravel(), design.core.nodes[design.core.output].domain),
    }
    if spell_out and (wanted := declared(design.core)):
        case["drawn"] = [
            {name: written(draws[name][i % len(draws[name])], value.domain) for name, value in wanted.items()}
            for i in range(count)
        ]
    return case
