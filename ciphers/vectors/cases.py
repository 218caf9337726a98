"""Known answers, and checking a design against them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ciphers.design import Block, Design
from ciphers.model.circuit import Circuit
from ciphers.model.clear import Draws, evaluate
from ciphers.model.domain import GF2, Values
from ciphers.model.draws import declared
from ciphers.model.trace import Tracer, Word, trace
from ciphers.vectors.orders import DEFAULT_ORDER, ORDERS
from fhe_common.errors import InputError

_CASES_AT_ONCE = 256
_DRAWN_AT_ONCE = 2**22  # elements


@dataclass(frozen=True)
class Case:
    """Its words are as the file writes them, in `order`."""

    design: Design
    key: Values
    plaintext: Values  # of one or more blocks; a stream cipher's last one may be cut short
    ciphertext: Values
    label: str = ""
    order: str = DEFAULT_ORDER
    iv: Values | None = None  # the nonce, where it is given as a word of bits; zeros follow a short one
    blocks: Sequence[Block] = ()  # empty if the case gives no nonce
    given: Draws = field(default_factory=dict)  # the public values and noise that the case spells out
    associated_data: Values | None = None  # with this, the ciphertext ends in a tag
    iterations: int = 1  # of a block cipher on its own output
    known: Values | None = None  # which elements of the ciphertext the file gives, if not all
    digest: Values | None = None  # the sum of the ciphertext's parts of this length
    unchecked: Sequence[str] = ()  # the fields of the file that cannot be compared

    def failure(self) -> str | None:
        """What is wrong, or None if the case passes."""
        return failures([self])[0]

    def other_order(self) -> str | None:
        """Another order in which this case holds."""
        for order in ORDERS:
            try:
                if order != self.order and replace(self, order=order).failure() is None:
                    return order
            except InputError:  # the words are not whole bytes
                continue
        return None


@dataclass(frozen=True)
class _Run:
    """One evaluation that a case calls for."""

    case: Case
    direction: str
    circuit: Circuit
    data: Values  # in the design's order
    expected: Values  # in the file's
    draws: Draws

    def rows(self) -> Values:
        length = self.circuit.data.length
        return np.pad(self.data, (0, -len(self.data) % length)).reshape(-1, length)

    def fault(self, result: Values) -> str | None:
        case, expected, output = self.case, self.expected, self.circuit.nodes[self.circuit.output]
        result = ORDERS[case.order].text.apply(result[: len(expected)], output.domain, output.length)
        known = np.ones(len(expected), dtype=bool) if case.known is None else case.known
        if len(result) != len(expected):
            return f"{self.direction} gives {len(result)} elements where the file has {len(expected)}"
        if len(wrong := np.flatnonzero((result != expected) & known)):
            at = wrong[0]
            return (
                f"{self.direction} gives {result[at]} at index {at} where the file has {expected[at]} "
                f"({len(wrong)} of {np.count_nonzero(known)} elements differ)"
            )
        if case.digest is not None:
            parts = result.reshape(-1, len(case.digest))
            if np.any(np.bitwise_xor.reduce(parts) != case.digest):
                return "the keystream gives another xor-digest than the file has"
        return None


def failures(cases: Sequence[Case]) -> list[str | None]:
    """What is wrong with each case, or None. Cases that share a circuit are evaluated together."""
    found: list[str | None] = []
    for batch in _batches(cases):
        groups: dict[tuple[Circuit, int], list[tuple[int, _Run]]] = defaultdict(list)
        for case in batch:
            runs = _runs(case)
            for run in [] if isinstance(runs, str) else runs:
                groups[run.circuit, case.iterations].append((len(found), run))
            found.append(runs if isinstance(runs, str) else None)
        for group in groups.values():
            for (at, run), result in zip(group, _evaluate([run for _, run in group]), strict=True):
                found[at] = found[at] or run.fault(result)
    return found


def _batches(cases: Sequence[Case]) -> Iterator[Sequence[Case]]:
    start, drawn = 0, 0
    for end, case in enumerate(cases, 1):
        drawn += len(case.blocks) * sum(math.prod(value.shape) for value in case.design.drawn.values())
        if drawn > _DRAWN_AT_ONCE or end in (start + _CASES_AT_ONCE, len(cases)):
            yield cases[start:end]
            start, drawn = end, 0


def _evaluate(runs: Sequence[_Run]) -> list[Values]:
    circuit, rows = runs[0].circuit, [run.rows() for run in runs]
    counts = [len(each) for each in rows]
    keys = [ORDERS[run.case.order].key.apply(run.case.key, circuit.key.domain) for run in runs]
    draws = {
        name: np.concatenate(
            [np.broadcast_to(run.draws[name], (n, *value.shape)) for run, n in zip(runs, counts, strict=True)]
        )
        for name, value in declared(circuit).items()
    }
    key, data = np.repeat(keys, counts, axis=0), np.concatenate(rows)
    for _ in range(runs[0].case.iterations):
        data = evaluate(circuit, key, data, draws)
    return [part.ravel() for part in np.split(data, np.cumsum(counts)[:-1])]


def _runs(case: Case) -> list[_Run] | str:
    """The evaluations, or why the case fails without any."""
    design, order, blocks = case.design, ORDERS[case.order], case.blocks
    if case.iv is not None:
        nonce = int("".join(map(str, order.key.apply(case.iv, GF2))).ljust(design.nonce_bits, "0"), 2)
        blocks = [block._replace(nonce=nonce) for block in blocks]
    draws = dict(design.draw(blocks)) if blocks else {}
    for name in draws.keys() & case.given.keys():
        if np.any(draws[name] != case.given[name]):
            return f"the nonce gives another {name!r} than the file has"
    draws |= case.given

    def run(direction: str, circuit: Circuit, data: Values, expected: Values) -> _Run:
        data = order.text.apply(data, circuit.data.domain, circuit.data.length)
        return _Run(case, direction, circuit, data, expected, draws)

    runs, plaintext, ciphertext = [], case.plaintext, case.ciphertext
    if case.associated_data is not None:
        parts = [order.text.apply(part, design.domain) for part in (case.associated_data, plaintext)]
        circuit, data = _authenticated(design, *map(len, parts)), np.concatenate([*parts, design.domain.array([0])])
        runs.append(_Run(case, "authenticated encryption", circuit, data, ciphertext, draws))
        if len(case.associated_data) or not len(plaintext):
            return runs
        plaintext = plaintext[: design.plaintext.length]  # this much is also a block of the design's keystream
        ciphertext = ciphertext[: len(plaintext)]
    if declared(design.encryption).keys() <= draws.keys():  # without its noise, an encryption cannot be repeated
        runs.append(run("encryption", design.encryption, plaintext, ciphertext))
    if design.decryptable and case.known is None:
        runs.append(run("decryption", design.decryption, ciphertext, plaintext))
    return runs or "it can be checked in neither direction; give its noise under 'drawn'"


def _authenticated(design: Design, associated: int, message: int) -> Circuit:
    """For these lengths. The data is the associated data, the message and a filler, since both may be empty."""

    def description(c: Tracer) -> Word:
        assert design.authenticated is not None
        data = c.data(associated + message + 1)
        return design.authenticated(
            c, data[:associated] if associated else None, data[associated:-1] if message else None
        )

    return trace(description, design.domain)
