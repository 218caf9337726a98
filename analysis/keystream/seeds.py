"""Whether every block gets public values of its own. This is read from a sampler that is data, and never sampled."""

import math

from ciphers.design import Design
from ciphers.sampling.draws import Digits, Draw, Uniform
from ciphers.sampling.sampler import Stream

_COUNTER_BITS = 64  # no sender counts through more messages
_LEAST_WITHOUT_ZERO = 256  # Among fewer values, leaving out zero is a bias that matters.
_LOG2_COLLISION = -32  # the chance of a repeat that is accepted among random nonces


def nonce_bits(design: Design) -> int:
    """The bits of the nonces that the sampler takes. A seed refuses a nonce that does not fit its field."""
    streams = design.xof_sampler.streams if design.xof_sampler else ()
    return min([design.nonce_bits, *(8 * part.size for stream in streams for part in stream.fields("nonce"))])


def too_few_nonces(design: Design, log2_blocks: float) -> str | None:
    """A message may be a single block, so there must be a nonce for each block that the data limit allows."""
    bits, sampler = nonce_bits(design), design.xof_sampler
    if sampler and sampler.counters and not sampler.streams:
        bits = min(bits, max(counter.bits for counter in sampler.counters))
    if bits >= min(log2_blocks, _COUNTER_BITS):
        return None
    return (
        f"it has only 2^{bits} nonces, and a key may encrypt 2^{log2_blocks:.4g} blocks in as many messages, "
        "so two messages will share their keystream"
    )


def nonce_rule(design: Design, log2_blocks: float) -> str:
    """What senders must do for the verdict to hold."""
    bits = nonce_bits(design)
    batch = f", which serves at most {design.blocks_per_nonce} blocks," if design.shared_draws else ""
    rule = f"a nonce of {bits} bits{batch} must never repeat under one key"
    log2_messages = (bits + _LOG2_COLLISION) // 2
    if log2_messages >= log2_blocks:
        return f"{rule}, and may be a counter or random"
    if log2_messages <= 0:
        return f"{rule}, so it must be a counter"
    return f"{rule}, so it must be a counter, or random for at most 2^{log2_messages} messages a key"


def sampler_gap(design: Design) -> str | None:
    """Why the draws cannot be taken for uniform, and independent of each other and of those of other blocks.

    Over GF(2) the blocks of a nonce may share rotations and matrices, since the round rule for χ counts that cost.
    """
    sampler = design.xof_sampler
    if sampler is None:
        return "its sampler is a Python function, which cannot be read, and a few samples say nothing of other blocks"
    if sampler.shuffles:
        return "its shuffles are one chain, so those of different blocks cannot be taken to be independent"
    if sampler.counter_bytes:
        return "it adds the block number to the nonce, so senders must keep their counters apart"
    for stream in (stream for stream in sampler.streams if stream.draws):
        names = [name for draw in stream.draws for name in draw.bounds()]
        if not stream.fields("nonce"):
            return f"the seed of {next(iter(names), '')!r} leaves out the nonce"
        own = [name for name in names if not (stream.is_shared and _may_be_shared(design, name))]
        if own and not stream.fields("number"):
            return f"the seed of {own[0]!r} leaves out the block number"
    if sampler.shared and sampler.number_bits is None:
        return "no seed of its sampler has the block number"
    seed_bits = nonce_bits(design) + (sampler.number_bits or 0)
    if sampler.streams and (design.data_limit or 0) > seed_bits:
        return f"its sampler has 2^{seed_bits} seeds, which is fewer than the blocks that its data limit allows"
    if _seeds_may_meet(sampler.streams):
        return "two streams of its sampler can have the same seed"
    narrow = (name for draw in sampler.draws for name in _narrow(design, draw))
    return next((f"its sampler draws {name!r} unevenly, or from only a part of its values" for name in narrow), None)


def _may_be_shared(design: Design, name: str) -> bool:
    return design.domain.size == 2 and name in design.drawn and design.drawn[name].kind in ("choice", "matrix")


def _seeds_may_meet(streams: tuple[Stream, ...]) -> bool:
    """Seeds are kept apart by their XOF, their length, or bytes that are fixed in all the seeds of that length."""
    padded = any(stream.own_padding for stream in streams)  # then a seed's length does not reach the sponge
    groups: dict[tuple[str, int], list[list[int | None]]] = {}
    for stream in streams:
        seed = [byte for part in stream.seed for byte in (part if isinstance(part, bytes) else [None] * part.size)]
        groups.setdefault((stream.xof, 0 if padded else len(seed)), []).append(seed)
    for seeds in groups.values():
        fixed = [column for column in zip(*seeds, strict=False) if None not in column]
        if len({tuple(column[i] for column in fixed) for i in range(len(seeds))}) < len(seeds):
            return True
    return False


def _narrow(design: Design, draw: Draw) -> list[str]:
    """The values that cannot reach their whole range, or reach a part of it in several ways."""
    reached = draw.bounds()
    if isinstance(draw, Uniform) and draw.non_zero and draw.bound < _LEAST_WITHOUT_ZERO:
        return [draw.name]
    if isinstance(draw, Digits):
        if math.prod(digit.radix for digit in draw.digits) > 2**draw.width:
            return [draw.digits[-1].name]
        reached = {name: len(_sums(draw, name)) for name in reached}
        ways = {name: math.prod(each.radix for each in draw.digits if each.name == name) for name in reached}
        if uneven := [name for name in reached if ways[name] > reached[name]]:
            return uneven
    return [name for name, count in reached.items() if name in design.drawn and count < design.drawn[name].bound]


def _sums(draw: Digits, name: str) -> set[int]:
    sums = {0}
    for digit in (digit for digit in draw.digits if digit.name == name):
        sums = {total + digit.weight * value for total in sums for value in range(digit.radix)}
    return sums
