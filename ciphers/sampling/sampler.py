"""A sampler as data: for each block, streams of an extendable-output function, and the draws that each supplies."""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import Any, Literal, get_args

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ciphers.model.clear import Draws
from ciphers.model.domain import Values
from ciphers.model.draws import Declared
from ciphers.sampling.apart import Apart
from ciphers.sampling.draws import Companion, Counter, Digit, Digits, Draw, Multiplication, Uniform
from ciphers.sampling.parts import Part
from ciphers.sampling.permutations import Public as Public
from ciphers.sampling.permutations import Segments, Shuffles
from ciphers.sampling.reader import Reader, usual_tries
from fhe_common.errors import ExplorerError, InputError, unknown

Xof = Literal["shake128", "shake256"]
Order = Literal["big", "little"]
FieldName = Literal["nonce", "number", "attempt", "counter"]

_SHAKE = {"shake128": hashlib.shake_128, "shake256": hashlib.shake_256}
_BYTES_AT_ONCE = 2**19  # of the XOF's output, so that decoding it stays in the cache


@dataclass(frozen=True)
class Field(Part):
    """A part of the block's public input, as `size` bytes of a seed.

    The "counter" is the nonce plus the block number, cut to that size. It serves a cipher with a nonce for each block.
    A block number must be below 2^`bits`, which by default is all that the bytes hold.
    """

    of: FieldName
    size: int
    order: Order = "big"
    bits: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_among("field of a seed", self.of, FieldName)
        _check_among("byte order", self.order, Order)
        object.__setattr__(self, "bits", self.bits or 8 * self.size)
        if not 0 <= self.bits <= 8 * self.size or (self.of != "number" and self.bits < 8 * self.size):
            raise InputError("only a block number can be held to fewer bits than its bytes have, and none to more")

    def of_blocks(self, blocks: Sequence[Public]) -> list[bytes]:
        size, order = self.size, self.order
        if self.of == "counter":
            values = [(nonce + number) % (1 << 8 * size) for nonce, number, _ in blocks]
        else:
            values = list(map(itemgetter(("nonce", "number", "attempt").index(self.of)), blocks))
        if self.of == "number" and max(values, default=0) >> self.bits:
            raise InputError(
                f"the block number {max(values)} does not fit the sampler's {self.bits} bits: one nonce serves "
                f"{2**self.bits} blocks, and a longer message must go on under a new nonce"
            )
        try:
            return [value.to_bytes(size, order) for value in values]
        except OverflowError:
            value = next(value for value in values if value >> 8 * size)
            raise InputError(f"the {self.of} {value} does not fit the sampler's {size} bytes") from None


@dataclass(frozen=True)
class Stream(Part):
    """The XOF of a seed, from which the draws are read in turn with no gap between them.

    In the `order` "little", bytes and numbers start at their lowest bit, and in "big" at their highest. With
    `own_padding` the seed holds SHAKE's padding byte 0x1F itself, and the sponge adds only the last bit of the block.
    """

    xof: Xof
    seed: tuple[Field | bytes, ...]
    draws: tuple[Draw, ...]
    order: Order = "little"
    own_padding: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_among("XOF", self.xof, Xof)
        _check_among("bit order", self.order, Order)
        if not all(isinstance(part, Field | bytes) for part in self.seed):
            raise InputError('a seed is made of bytes and fields, such as Field("nonce", 16)')

    def fields(self, of: FieldName) -> list[Field]:
        return [part for part in self.seed if isinstance(part, Field) and part.of == of]

    @property
    def is_shared(self) -> bool:
        """Whether all blocks of one nonce get the same draws from it."""
        return all(isinstance(part, bytes) or part.of == "nonce" for part in self.seed)

    @cached_property
    def runs(self) -> list[tuple[list[Uniform], int] | Digits]:
        """Consecutive draws that can be read at once, each run with its number of entries."""

        def kind(at: int) -> object:
            draw = self.draws[at]
            return at if isinstance(draw, Digits) or draw.invertible_over else (draw.bound, draw.width, draw.kept_bits)

        runs: list[tuple[list[Uniform], int] | Digits] = []
        for _, places in itertools.groupby(range(len(self.draws)), kind):
            draws = [self.draws[at] for at in places]
            alike = [draw for draw in draws if isinstance(draw, Uniform)]
            runs.append(draws[0] if isinstance(draws[0], Digits) else (alike, sum(draw.count for draw in alike)))
        return runs

    def reader(self, block: Public) -> Reader:
        seed, usual = self._seeds([block])[0], self._usual_bytes
        if usual is None:
            return Reader(self._sponge(seed), self.order == "big")
        digest = _SHAKE[self.xof](seed).digest
        return Reader(lambda size: digest(usual if size <= usual else 2 * size), self.order == "big")

    def draw(self, blocks: Sequence[Public]) -> dict[str, Values]:
        drawn: dict[str, Values] = {}
        for run, values in zip(self.runs, self.read_blocks(blocks), strict=True):
            if isinstance(run, Digits):
                choices = np.array([list(one.values()) for one in values])
                drawn.update(zip(values[0], choices.T, strict=True))
                continue
            entries, start = np.asarray(values), 0
            for draw in run[0]:
                drawn[draw.name] = draw.values(entries[:, start : (start := start + draw.count)])
        return drawn

    def read_blocks(self, blocks: Sequence[Public]) -> Iterable[Sequence[Any] | Values]:
        """For each run, every block's values. A stream of one run is decoded for many blocks at once, for speed."""
        if len(self.runs) != 1 or isinstance(self.runs[0], Digits) or self._usual_bytes is None:
            return zip(*(self.read(self.reader(block)) for block in blocks), strict=True)
        (draws, count), step = self.runs[0], 1 + _BYTES_AT_ONCE // self._usual_bytes
        parts = [
            self._entries(blocks[start : start + step], draws, count) for start in range(0, len(blocks) or 1, step)
        ]
        return [np.concatenate(parts)]

    def _entries(self, blocks: Sequence[Public], draws: list[Uniform], count: int) -> Values:
        """(blocks, count), from equally many numbers of each block. The few that need more are read one by one."""
        first, shake = draws[0], _SHAKE[self.xof]
        tries = -(-usual_tries(first, count) // 8) * 8  # so that every block takes whole bytes
        size = tries * first.width // 8
        joined = b"".join([shake(seed).digest(size) for seed in self._seeds(blocks)])
        numbers = Reader(lambda _: joined, self.order == "big").numbers(len(blocks) * tries, first)
        if first.bound == 1 << first.kept_bits and not any(draw.non_zero for draw in draws):
            return numbers.reshape(-1, tries)[:, :count]
        kept = numbers <= first.bound - 1
        found = np.count_nonzero(kept.reshape(-1, tries), axis=1)
        accepted = np.concatenate([numbers.compress(kept), numbers[:count]])  # padded, in case the last block is short
        rows: Values = sliding_window_view(accepted, count)[found.cumsum() - found]
        unsettled = found < count
        if any(draw.non_zero for draw in draws):
            unsettled |= ~rows.all(axis=1)
        for i in np.flatnonzero(unsettled).tolist():
            rows[i] = self.reader(blocks[i]).entries(draws, count)
        return rows

    def _seeds(self, blocks: Sequence[Public]) -> list[bytes]:
        seed = self.seed or (b"",)
        parts = [[part] * len(blocks) if isinstance(part, bytes) else part.of_blocks(blocks) for part in seed]
        return list(map(b"".join, zip(*parts, strict=True)))

    def read(self, reader: Reader) -> list[Values | dict[str, int]]:
        """One block's values for each run."""
        values: list[Values | dict[str, int]] = []
        for run in self.runs:
            if isinstance(run, Digits):
                values.append(reader.choices(run))
            else:
                values.append(reader.invertible(run[0][0]) if run[0][0].invertible_over else reader.entries(*run))
        return values

    @cached_property
    def _usual_bytes(self) -> int | None:
        """What nearly every block stays within. None where hashlib, which cannot resume a stream, would not serve."""
        if self.own_padding or any(isinstance(draw, Uniform) and draw.invertible_over for draw in self.draws):
            return None
        bits = (r.width if isinstance(r, Digits) else usual_tries(r[0][0], r[1]) * r[0][0].width for r in self.runs)
        return -(-sum(bits) // 8)

    def _sponge(self, seed: bytes) -> Callable[[int], bytes]:
        from Cryptodome.Hash import SHAKE128, SHAKE256

        sponge = (SHAKE128 if self.xof == "shake128" else SHAKE256).new(seed)
        if self.own_padding:
            if vars(sponge).get("_padding") != 0x1F:
                raise ExplorerError("this release of pycryptodomex cannot omit SHAKE's padding; install release 3.23")
            vars(sponge)["_padding"] = 0
        squeezed: bytes = b""

        def prefix(size: int) -> bytes:
            nonlocal squeezed
            squeezed += bytes(sponge.read(size - len(squeezed)))
            return squeezed

        return prefix


@dataclass(frozen=True)
class XofSampler(Part):
    """Stands as a design's `sampler`."""

    streams: tuple[Stream, ...] = ()
    counters: tuple[Counter, ...] = ()
    segments: tuple[Segments, ...] = ()
    shuffles: Shuffles | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        names = [name for draw in self.draws for name in draw.bounds()] + [each.name for each in self.counters]
        names += [name for each in self.permutations for name, _, _ in each.shapes]
        if len(set(names)) < len(names):
            raise InputError(f"the sampler draws {max(names, key=names.count)!r} twice")

    @property
    def draws(self) -> list[Draw]:
        return [draw for stream in self.streams for draw in stream.draws]

    @property
    def permutations(self) -> list[Segments | Shuffles]:
        return [*self.segments, self.shuffles] if self.shuffles else [*self.segments]

    @property
    def counter_bytes(self) -> int:
        """How much of the sum of nonce and block number is read; 0 if none is."""
        sizes = [part.size for stream in self.streams for part in stream.fields("counter")]
        sizes += [each.size for each in self.segments]
        return max(sizes + [-(-each.bits // 8) for each in self.counters], default=0)

    @property
    def number_bits(self) -> int | None:
        """It refuses a block number of more bits. None if it takes any."""
        return min((part.bits for stream in self.streams for part in stream.fields("number")), default=None)

    @cached_property
    def shared(self) -> frozenset[str]:
        """The names of the values that are the same in all blocks of one nonce."""
        return _names(stream for stream in self.streams if stream.is_shared)

    @cached_property
    def fixed(self) -> frozenset[str]:
        """The names of the values that are the same for every nonce too."""
        return _names(stream for stream in self.streams if stream.is_shared and not stream.fields("nonce"))

    @property
    def apart(self) -> tuple[Apart, ...]:
        """The rules that every block's rotations keep."""
        return tuple(rule for draw in self.draws if isinstance(draw, Digits) for rule in draw.apart)

    def __call__(self, blocks: Sequence[Public]) -> Draws:
        drawn = {each.name: each.values([nonce + number for nonce, number, _ in blocks]) for each in self.counters}
        for each in self.permutations:
            drawn |= each.draw(blocks)
        one_nonce = bool(self.shared) and len({nonce for nonce, _, _ in blocks}) == 1
        for stream in self.streams:
            if one_nonce and stream.is_shared:
                for name, values in stream.draw(blocks[:1]).items():
                    drawn[name] = np.broadcast_to(values, (len(blocks), *values.shape[1:]))
            else:
                drawn |= stream.draw(blocks)
        return drawn

    def bytes_read(self, block: Public) -> int:
        """The XOF's output that this block uses, rejected draws included."""
        readers = [stream.reader(block) for stream in self.streams]
        for stream, reader in zip(self.streams, readers, strict=True):
            stream.read(reader)
        return sum(-(-reader.position // 8) for reader in readers) + (self.shuffles.bytes_read if self.shuffles else 0)


@dataclass(frozen=True)
class DefaultSampler(Part):
    """How a design without a sampler draws: each value from its own stream, of the nonce, block number and its name.

    An entry takes whole bytes or, without `whole_bytes`, just the bits that it needs. Choices that rules in `apart`
    tie together are the digits of one number, from the stream of the first of them.

    With a `batch`, a nonce serves at most so many blocks. Each draws its own words, and all take the choices, matrices
    and indices of block 0. If such a design is on bits and has choices, every seed starts with a hash of its circuit.
    """

    xof: Xof = "shake128"
    whole_bytes: bool = True
    apart: tuple[Apart, ...] = ()
    batch: int = field(default=0, repr=False)  # left out, so that stored fingerprints of other designs still match

    def of(self, wanted: Mapping[str, Declared], nonce_bits: int) -> XofSampler:
        draws: dict[str, Draw] = {name: self._uniform(name, value) for name, value in wanted.items()}
        for names, rules in self._tied():
            digits = tuple(Digit(name, value.bound) for name, value in wanted.items() if name in names)
            width = (math.prod(digit.radix for digit in digits) - 1).bit_length()
            tied = Digits(width, digits, True, rules)
            draws = {name: draw for name, draw in draws.items() if name not in names}
            draws |= {digit.name: tied for digit in digits[:1]}
        nonce, number = Field("nonce", -(-nonce_bits // 8)), Field("number", 8, bits=batch_bits(self.batch))
        streams = []
        for name, draw in draws.items():
            shared = self.batch and wanted[name].kind != "word"
            streams.append(Stream(self.xof, (nonce, bytes(8) if shared else number, name.encode()), (draw,)))
        return XofSampler(tuple(streams))

    def _uniform(self, name: str, value: Declared) -> Uniform:
        bits = max(1, (value.bound - 1).bit_length())
        width = bits + (-bits % 8 if self.whole_bytes else 0)
        return Uniform(
            name, value.shape, value.bound, width, invertible_over=value.domain if value.invertible else None
        )

    def _tied(self) -> list[tuple[set[str], tuple[Apart, ...]]]:
        """The rules in groups that share no choice, each with its choices."""
        groups: list[tuple[set[str], tuple[Apart, ...]]] = []
        for rule in self.apart:
            names = {amount.choice for amount in rule.amounts}
            met = [group for group in groups if group[0] & names]
            joined = names.union(*(others for others, _ in met)), (*(r for _, rules in met for r in rules), rule)
            groups = [*(group for group in groups if group not in met), joined]
        return groups


def batch_bits(batch: int) -> int:
    """The bits of the block numbers in a batch of so many blocks. A batch of 0 stands for none."""
    if batch and not (2 <= batch <= 2**32 and batch.bit_count() == 1):
        raise InputError(f"batch must be 0, or a power of two from 2 to 2^32, not {batch}")
    return max(0, batch.bit_length() - 1)


def prime_field_sampler(p: int, length: int, vectors: Mapping[str, Companion | Multiplication | None]) -> XofSampler:
    """Named vectors over GF(p), some expanded to matrices, as Pasta, Masta and HERA draw them."""
    draws = tuple(
        Uniform(name, (length,), p, 64, isinstance(expand, Companion), expand=expand, kept_bits=p.bit_length())
        for name, expand in vectors.items()
    )
    return XofSampler((Stream("shake128", (Field("nonce", 8), Field("number", 8)), draws, "big"),))


def binary_sampler(name: str, bits: int, length: int) -> XofSampler:
    """One word of numbers of `bits` bits, as the schemes from learning problems draw it."""
    seed = (Field("nonce", 8), Field("number", 8), Field("attempt", 8))
    return XofSampler((Stream("shake128", seed, (Uniform(name, (length,), 2**bits, bits + -bits % 8),)),))


def _names(streams: Iterable[Stream]) -> frozenset[str]:
    return frozenset(name for stream in streams for draw in stream.draws for name in draw.bounds())


def _check_among(what: str, value: str, names: object) -> None:
    if value not in get_args(names):
        raise unknown(what, str(value), get_args(names))
