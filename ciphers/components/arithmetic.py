"""Addition modulo 2^n as gates over GF(2), and where a circuit computes it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ciphers.components.nonlinear import bits_of
from ciphers.model.circuit import Circuit, Node, Op
from ciphers.model.domain import GF2
from ciphers.model.trace import Word, concat, trace
from fhe_common.errors import InputError


def modular_add(x: Word, y: Word | int | Sequence[int]) -> Word:
    """x + y modulo 2^n, for words of n bits with the most significant first. `~modular_add(~x, y)` is x - y.

    `y` may be a number, or a list of bits. The adder is Sklansky's, with the lowest bits kept apart from the others:
    the top bit has degree n, and the multiplicative depth is ⌈log2 n⌉, the least that this degree allows.
    """
    if not isinstance(x, Word) or x.domain.size != 2:
        raise InputError("modular_add takes a word over GF(2) first, with the most significant bit at index 0")
    n = len(x)
    if isinstance(y, int | np.integer):
        if not 0 <= y < 2**n:
            raise InputError(f"modular_add on {n} bits takes a number from 0 to 2^{n} - 1")
        y = bits_of(int(y), n)
    y = y if isinstance(y, Word) else x.tracer.constant(y, x.domain)
    plain = x + y
    if n == 1:
        return plain
    # From here on the lowest bit comes first. Bits 1 to n - 2 lie in runs of `span`, each starting at bit k·span - 1.
    # For each bit, `generates` says that its run makes a carry up to there, and `passes` that it would hand one on.
    both = x[:0:-1] * y[:0:-1]
    carries, span = both[0], 2
    if n > 2:
        generates, passes = _longer_runs(both[1:], plain[-2:0:-1], 1)
    while len(carries) < n - 1:
        run = min(span, len(generates))
        carries = concat([carries, generates[:run] + passes[:run] * carries[[-1] * run]])
        if run < len(generates):
            generates, passes = _longer_runs(generates[run:], passes[run:], span)
        span *= 2
    return concat([plain[:-1] + carries[::-1], plain[-1]])


def _longer_runs(generates: Word, passes: Word, span: int) -> tuple[Word, Word]:
    """Joins the runs of `span` bits in pairs."""
    places = np.arange(len(generates))
    upper = places[places & span != 0]
    if not upper.size:
        return generates, passes
    below, merged = upper // span * span - 1, places.copy()
    merged[upper] = len(places) + np.arange(len(upper))
    through = passes[upper]
    return (
        concat([generates, generates[upper] + through * generates[below]])[merged],
        concat([passes, through * passes[below]])[merged],
    )


class Addition(NamedTuple):
    """The nodes of one `modular_add`. The last holds the sum."""

    operands: tuple[int, ...]
    nodes: range


def additions(circuit: Circuit) -> Iterator[Addition]:
    """Each run of nodes that is, operation by operation, what `modular_add` records. No mark is trusted for this."""
    nodes = circuit.nodes
    for start, node in enumerate(nodes):
        if node.domain.size == 2 and node.length > 1 and [n.op for n in nodes[start : start + 4]] == _OPENING:
            pattern = _adder(node.length)
            places = [*node.operands, *range(start, start + len(pattern))]
            run = nodes[start : start + len(pattern)]
            if len(run) == len(pattern) and all(
                (a.op, a.round, a.operands) == (b.op, node.round, tuple(places[i] for i in b.operands))
                and (a.op is not Op.GATHER or (not a.is_drawn and np.array_equal(a.array, b.array)))
                for a, b in zip(run, pattern, strict=True)
            ):
                yield Addition(node.operands, range(start, start + len(pattern)))


_OPENING = [Op.ADD, Op.GATHER, Op.GATHER, Op.MULTIPLY]


@lru_cache(maxsize=16)
def _adder(n: int) -> tuple[Node, ...]:
    """The nodes of an adder whose operands are the nodes 0 and 1."""
    return trace(lambda c: modular_add(c.key(n), c.data(n)), GF2).nodes[2:]
