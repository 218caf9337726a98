"""The check `light-trails`: a trail with few active S-boxes that dense matrices hide, in a cipher like LowMC.

On w rounds of m S-boxes, the 3mw bits that enter the S-boxes are linear in the n bits of the first difference and in
what leaves the S-boxes between. That gives 3mw - n parity checks, and the columns of a trail's active S-boxes are
dependent in them. The search decodes these checks, and follows each solution through the cipher. If it finds none, that
bounds the active S-boxes of all trails. Matrices that provably come from a public generator need no search.
"""

import hashlib
import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from analysis.block_ciphers.certain_trails import Kind
from analysis.block_ciphers.checks import BY_CHANCE
from analysis.block_ciphers.decoding import Decoder
from analysis.block_ciphers.keyed import keyed_layers
from analysis.evidence import AttackModel, Distinguisher, Flaw, Gap
from analysis.finding import Finding, Request, Unsupported, not_applicable
from analysis.layers.sbox_tables import difference_rows, walsh_rows
from analysis.rules.premises import has_grain_matrices, partial_sboxes
from analysis.structure.sbox import Sbox, in_base
from ciphers.design import Design
from ciphers.model.domain import GF2, Values
from ciphers.model.linalg import invert, is_invertible, kernel

NAME = "light-trails"
MISSED = 20  # The search misses a trail with chance 2^-20.
_SELDOM = 10  # Random matrices have a trail that is looked for in one window out of 2^10, at most.
_MOST_WORK = 3e9
_MOST_FOLLOWED = 6  # active S-boxes in one round
_BEAM = 8


@dataclass(frozen=True)
class Chain:
    """How differences or masks run through the cipher. A state has the bits of its S-boxes first."""

    outputs: list[list[Values]]  # For each S-box of each layer, whether an input can lead to an output.
    matrices: list[Values]

    @cached_property
    def reversed(self) -> "Chain":
        tables = [[table.T for table in layer] for layer in self.outputs[::-1]]
        return Chain(tables, [invert(GF2, matrix) for matrix in self.matrices[::-1]])

    def follow(self, layer: int, state: Values, most: int) -> list[int]:
        """The active S-boxes of a light trail on 0, 1, 2... layers, from this input of a layer on."""
        boxes, totals, beam = len(self.outputs[0]), [0], [(0, state)]
        for tables, matrix in zip(self.outputs[layer:], [*self.matrices[layer:], None], strict=False):
            active = (np.flatnonzero(each[: 3 * boxes].reshape(-1, 3).any(axis=1)) for _, each in beam)
            ranked = sorted(zip(beam, active, strict=True), key=lambda each: each[0][0] + len(each[1]))[:_BEAM]
            if not ranked or (total := ranked[0][0][0] + len(ranked[0][1])) > most:
                break
            totals.append(total)
            beam = [
                (paid + len(places), image)
                for (paid, entering), places in ranked
                if matrix is not None and len(places) <= _MOST_FOLLOWED
                for image in _lightest(GF2.apply(matrix, _leaving(tables, entering, places)), boxes)
            ]
        return totals


def _leaving(tables: list[Values], entering: Values, active: Values) -> Values:
    states = entering[None]
    for place in active:
        outputs = in_base(np.flatnonzero(tables[place][entering[3 * place : 3 * place + 3] @ [1, 2, 4]]), 2, 3)
        states = np.repeat(states, len(outputs), axis=0)
        states[:, 3 * place : 3 * place + 3] = np.tile(outputs, (len(states) // len(outputs), 1))
    return states


def _lightest(states: Values, boxes: int) -> Values:
    counts = states[:, : 3 * boxes].reshape(len(states), -1, 3).any(axis=2).sum(axis=1)
    return states[np.argsort(counts, kind="stable")[:_BEAM]]


@lru_cache(maxsize=8)
def _possible(sbox: Sbox, kind: Kind) -> Values:
    """Whether an input difference or mask can lead to an output one. Each such step takes 2^2 times more texts."""
    if kind == "differential":
        return np.array(list(difference_rows(sbox.table(), 2, range(8), 8))) > 0
    return np.vstack(list(walsh_rows(sbox.table(), 2, range(8)))).T > 0


def _chain(design: Design, kind: Kind) -> Chain:
    cipher, tables, entering, leaving = keyed_layers(design, 0), [], [], []
    for layer in cipher.structure.sboxes:
        parts = sorted(layer.parts, key=lambda box: box.sbox.is_affine)
        if any(len(box.inputs) != len(box.outputs) or (box.sbox.is_affine and len(box.inputs) > 1) for box in parts):
            raise Unsupported("its non-linear layers mix the bits that pass the S-boxes")
        tables.append([_possible(box.sbox, kind) for box in parts if not box.sbox.is_affine])
        entering.append([place for box in parts for place in box.inputs])
        leaving.append([place for box in parts for place in box.outputs])
    matrices = [cipher.matrices[j][np.ix_(entering[j], leaving[j - 1])] for j in range(1, len(cipher))]
    if not all(is_invertible(GF2, matrix) for matrix in matrices):
        raise Unsupported("one of its linear layers is not invertible")
    return Chain(tables, matrices if kind == "differential" else [invert(GF2, matrix).T for matrix in matrices])


class _Plan(NamedTuple):
    """A search of equal windows. A trail that is to be found has at most `active` S-boxes in one of them."""

    work: float
    window: int
    firsts: list[int]
    active: int
    trials: int  # for each window


def _decoder(n: int, m: int, window: int) -> Decoder:
    return Decoder(3 * m * window - n, m * (window - 2), 2 * m)


def _log2_expected(n: int, m: int, rounds: int, active: int) -> float:
    """How many trails random matrices have. An active S-box has 7 inputs, and 4 outputs for each."""
    return math.log2(math.comb(m * rounds, min(active, m * rounds)) * 28**active) + n - 3 * m * rounds


def _plans(n: int, m: int, rounds: int, span: int, most: int) -> Iterator[_Plan]:
    """The searches that find each trail with at most `most` active S-boxes on any `span` rounds in a row.

    Such a trail holds `count` windows side by side. Spans that start close together share these.
    """
    for window in range(2, span + 1):
        decoder, count = _decoder(n, m, window), span // window
        active, step = most // count, span % window + 1
        if not decoder.is_possible or _log2_expected(n, m, window, active) > -_SELDOM:
            continue
        if chance := _least_chance(decoder, count, most):
            starts = {min(start, rounds - span) for start in range(step - 1, rounds - span + step, step)}
            firsts = sorted({start + i * window for start in starts for i in range(count)})
            trials = math.ceil(MISSED * math.log(2) / chance)
            yield _Plan(len(firsts) * trials * decoder.work, window, firsts, active, trials)


def _least_chance(decoder: Decoder, count: int, most: int) -> float:
    """The sum over the windows of one trial's chance, for the worst spread of the active S-boxes among them."""
    chances = [*map(decoder.chance, range(most // count + 1)), 0.0]
    least = [0.0] * (most + 1)
    for _ in range(count):
        least = [min(p + least[left - a] for a, p in enumerate(chances[: left + 1])) for left in range(most + 1)]
    return least[most]


@dataclass(frozen=True)
class _Window:
    """Some rounds of a chain. A trail on them is a list of bits: all that enter its S-boxes, then all that leave them.

    In the first round, the bits that leave the S-boxes stand in the place of those that enter.
    """

    chain: Chain
    first: int
    length: int

    @property
    def bits(self) -> int:
        return 3 * len(self.chain.outputs[0])

    @cached_property
    def forms(self) -> tuple[Values, Values]:
        """The entering bits as linear forms, in the state after the first S-boxes and in the leaving bits."""
        n, bits = len(self.chain.matrices[0]), self.bits
        state = np.eye(n, n + bits * self.length, dtype=np.uint8)
        seen = [state[:bits].copy()]
        for round_ in range(1, self.length):
            state = GF2.apply(state.T, self.chain.matrices[self.first + round_ - 1])
            seen.append(state[:bits].copy())
            state[:bits] = np.eye(bits, state.shape[1], n + bits * round_, dtype=np.uint8)
        return np.vstack(seen)[:, :n], np.vstack(seen)[:, n:]

    @cached_property
    def columns(self) -> Values:
        """For each bit of a trail, its column of the parity checks."""
        checks = kernel(GF2, self.forms[0].T)
        return np.vstack([checks.T, GF2.apply(checks, self.forms[1].T)])

    @cached_property
    def basis(self) -> Values:
        """For each of the decoder's columns, the bits of a trail that it stands for."""
        units = np.eye(len(self.columns), dtype=np.uint8).reshape(2, self.length, self.bits // 3, 3, -1)
        found = []
        for round_ in range(1, self.length - 1):
            for place, table in enumerate(self.chain.outputs[self.first + round_]):
                outputs = np.argsort([1, 2, 4] @ table[[1, 2, 4]])[[1, 2, 4]]  # Each follows one input bit alone.
                found += [units[0, round_, place], in_base(outputs, 2, 3) @ units[1, round_, place]]
        return np.vstack([*found, *units[0, 0], *units[0, -1]]).astype(np.uint8)

    def starts(self, trials: int, rng: np.random.Generator) -> Iterator[tuple[int, Values]]:
        """For each trail that is found, its active S-boxes, and the state after the first layer of them."""
        if len(idle := kernel(GF2, self.forms[0])):  # These meet no S-box at all.
            yield from ((0, state) for state in idle)
            return
        decoder = _decoder(len(self.chain.matrices[0]), self.bits // 3, self.length)
        for ones in decoder.solutions(GF2.apply(self.basis, self.columns.T), trials, rng):
            entering, leaving = np.bitwise_xor.reduce(self.basis[ones]).reshape(2, -1)
            known = entering ^ GF2.apply(self.forms[1], leaving[None])[0]
            active = int(entering.reshape(-1, 3).any(axis=1).sum())
            yield active, kernel(GF2, np.column_stack([self.forms[0], known]))[0, :-1]


class _Trail(NamedTuple):
    rounds: int
    log2_expected: float  # Random matrices have so many such trails.
    active: int
    first: int


def _too_light(chain: Chain, layer: int, state: Values, most: int) -> _Trail | None:
    """The longest trail through this output of a layer that random matrices would not have."""
    n, m, rounds = len(state), len(chain.outputs[0]), len(chain.outputs)
    ahead = chain.follow(layer + 1, GF2.apply(chain.matrices[layer], state[None])[0], most)
    behind = chain.reversed.follow(rounds - 1 - layer, state, most)
    trails = (
        _Trail(i + j, _log2_expected(n, m, i + j, a + b), a + b, layer + 1 - i)
        for (i, a), (j, b) in product(enumerate(behind), enumerate(ahead))
    )
    return max((each for each in trails if each.active <= most and each.log2_expected < -BY_CHANCE), default=None)


@lru_cache(maxsize=16)
def _best_plan(n: int, m: int, rounds: int, span: int, most: int, effort: int) -> tuple[int, _Plan | None]:
    """The most active S-boxes, up to `most`, that the effort lets a search cover, and that search."""

    def plan(active: int) -> _Plan | None:
        plans = _plans(n, m, rounds, span, active)
        return min((each for each in plans if each.work <= _MOST_WORK * effort), default=None)

    if whole := plan(most):
        return most, whole
    covered = bisect(range(most), False, key=lambda active: plan(active) is None) - 1
    return covered, plan(covered) if covered >= 0 else None


def _search(chain: Chain, plan: _Plan, most: int, seed: int) -> _Trail | None:
    """The longest trail that is too light. The trials depend on the matrices, so these cannot be made to avoid them."""
    n, m, rounds = len(chain.matrices[0]), len(chain.outputs[0]), len(chain.outputs)
    rng = np.random.default_rng([seed, *hashlib.sha256(np.array(chain.matrices).tobytes()).digest()])
    trails: list[_Trail] = []
    for first in plan.firsts:
        for active, state in _Window(chain, first, plan.window).starts(plan.trials, rng):
            if trail := _too_light(chain, first, state, most):
                trails.append(trail)
                break
            if active <= plan.active:
                trails.append(_Trail(plan.window, _log2_expected(n, m, plan.window, active), active, first))
                break
        if trails and trails[-1].rounds == rounds:
            break
    return max(trails, default=None)


def check(request: Request) -> list[Finding]:
    design = request.design
    if (m := partial_sboxes(design)) is None:
        return [not_applicable(NAME, "it needs a cipher like LowMC; the searches for trails cover the others")]
    if has_grain_matrices(design):
        note = (
            "its matrices are the first that the Grain LFSR gives, in LowMC's wiring, so no trail was planted in them"
        )
        return [Finding(NAME, design.rounds, None, None, "bound", note)]
    return [finding for kind in ("differential", "linear") for finding in _findings(request, m, kind)]


def _dangers(request: Request, m: int) -> dict[int, int]:
    """The rounds on which a trail would leave too little margin, each with the most active S-boxes that it may have.

    Guessing 3m key bits adds a round, and multiplies the data as in the check `key-guessing`.
    """
    design = request.design
    data = min(request.log2_blocks, request.level - 1, design.plaintext.length)
    alone = max(1, design.rounds - max(1, request.least_margin) + 1)
    guessed = min(design.key.length, math.ceil(request.level)) // (3 * m)
    return {max(1, alone - guessed): max(0, int(data - math.log2(3 * m))) // 2, alone: int(data) // 2}


def _findings(request: Request, m: int, kind: Kind) -> list[Finding]:
    design, details, dangers = request.design, {"kind": kind}, _dangers(request, m)
    chain, covered = _chain(design, kind), {}
    for span, most in reversed(dangers.items()):
        covered[span], plan = _best_plan(design.plaintext.length, m, design.rounds, span, most, request.effort)
        if plan and (trail := _search(chain, plan, max(dangers.values()), request.seed)):
            return _of_trail(design, kind, trail)
    fewest = " and ".join(f"{active + 1} on {span} rounds" for span, active in covered.items())
    note = f"except with chance 2^-{MISSED}, the active S-boxes of a {kind} trail are at least {fewest}"
    needed = " and ".join(str(dangers[span] + 1) for span in covered)
    gap = f"{note}; it takes {needed} to rule out a planted trail, unless the matrices are those of grain_matrices"
    found = Finding(NAME, design.rounds, None, None, "bound", note, details=details)
    return [found.showing(None if covered == dangers else Gap(gap))]


def _of_trail(design: Design, kind: Kind, trail: _Trail) -> list[Finding]:
    details = {"kind": kind}
    note = (
        f"a {kind} trail with {trail.active} active S-boxes crosses {trail.rounds} rounds, from round {trail.first + 1}"
    )
    model: AttackModel = "chosen-plaintext" if kind == "differential" else "known-plaintext"
    found = Finding(NAME, trail.rounds, None, trail.active, "estimate", note, details=details)
    reason = f"{note}, which random matrices would allow with chance 2^{trail.log2_expected:.0f}"
    fault = Flaw(reason) if trail.rounds == design.rounds else Gap(reason)
    return [
        found.showing(Distinguisher(trail.rounds, model, max(1.0, 2.0 * trail.active))),
        Finding(NAME, design.rounds, None, None, "estimate", reason).showing(fault),
    ]
