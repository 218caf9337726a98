"""A design over GF(p) as a Go program on Lattigo, with a ring and moduli of its own."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ciphers.design import Design
from fhe_eval.emit.clear_values import ClearValues
from fhe_eval.emit.levels import Ciphertext, Instruction, Levels, Rescale
from fhe_eval.emit.limits import NotEmittable
from fhe_eval.emit.moduli import Moduli, choose_moduli
from fhe_eval.emit.roles import SHARED_FILES, Batch, role_files
from fhe_eval.emit.syntax import in_parts, wrapped
from fhe_eval.plan import Plan
from fhe_eval.prediction.direct import Spare
from fhe_eval.prediction.growth import Factors
from fhe_eval.prediction.predict import key_plan
from fhe_eval.prediction.profile import schedule_of
from fhe_eval.rings.ring import ring
from fhe_eval.rings.security import level_at, max_log2_pq
from fhe_eval.schedule import steps as ops
from fhe_eval.schedule.expansion import Expansion, best_expansion
from fhe_eval.schedule.key_sharing import allowed_blocks, needs_key_per_lane
from fhe_eval.schedule.packing import Packing
from fhe_eval.schedule.plain import Constant, Plain, key_positions
from fhe_eval.schedule.rotation_keys import KeyPlan, demand

_WRITTEN = ("schedule.go", "clear.cpp", "main.go", "steps.go", "expansion.go", "go.mod", "go.sum")
LATTIGO_FILES = (*_WRITTEN, *SHARED_FILES)
_LEAST_LOG_N, _MOST_LOG_N = 4, 17
_LEAST_SLOTS = 8
_WIDEST_FIELD = 54  # bits
_KEY_SIZE = 4  # of a rotation key, in ciphertexts; it is typical, and only chooses among expansions


class LattigoPlan(NamedTuple):
    design: Design
    n: int
    batch: Batch
    schedule: ops.Schedule
    keys: KeyPlan
    expansion: Expansion | None
    levels: Levels
    moduli: Moduli
    security: float


def lattigo_plan(like: Plan, spare: Spare, blocks: int | None = None) -> LattigoPlan:
    """On the least ring with the security and the spare capacity that is as large as `like`'s, or has every slot.

    It keeps that plan's packing if a row of slots holds it, and is sliced otherwise. `blocks` is the number of that
    plan's lanes that carry a block. If that is not all, or if each lane needs a key, no more lanes are used here.
    May raise NotEmittable.
    """
    design, p = like.design, like.params.p
    most_slots = ((p - 1) & (1 - p)) // 2
    if most_slots < _LEAST_SLOTS or p.bit_length() > _WIDEST_FIELD:
        raise NotEmittable(f"Lattigo needs a prime that is 1 modulo 16 and below 2^{_WIDEST_FIELD}, and {p} is not")
    least_n = min(like.params.dimension, most_slots)  # a larger ring has no more slots
    for log_n in range(max(_LEAST_LOG_N, (least_n - 1).bit_length()), _MOST_LOG_N + 1):
        n, slots = 2**log_n, min(2**log_n, most_slots)
        packing = like.packing if like.packing.width <= slots // 2 and like.packing.stack == 1 else Packing("sliced", 1)
        lane_length = 1 << (packing.width - 1).bit_length()
        schedule = schedule_of(design, packing, lane_length, like.tuned, Factors.NONE)
        keys = key_plan(like, demand(schedule))
        longest_path = max(map(len, _paths(keys).values()), default=0)
        key_per_lane, expansion = needs_key_per_lane(design, packing), None
        if like.tuned and not (like.direct_key or key_per_lane):
            registers = sum(isinstance(step.op, ops.Encrypt) for step in schedule.steps)
            expansion = best_expansion(ring(2 * n, p), registers, packing.width, 1, _KEY_SIZE)
        levels = Levels(schedule, n, slots, longest_path, spare.depth, expansion)
        if moduli := choose_moduli(levels, spare.bits, max_log2_pq(2 * n, n, spare.security, spare.estimate)):
            batch = _batch(like, blocks or like.lanes, slots // lane_length, key_per_lane)
            security = level_at(2 * n, n, moduli.log2_pq, None, spare.estimate)
            return LattigoPlan(design, n, batch, schedule, keys, expansion, levels, moduli, security)
    raise NotEmittable(f"no ring of dimension up to 2^{_MOST_LOG_N} has the capacity at {spare.security} bits")


def _batch(like: Plan, blocks: int, lanes: int, key_per_lane: bool) -> Batch:
    if key_per_lane:
        return Batch(lanes, min(lanes, blocks if like.key_per_lane else 1), True)
    most = blocks if blocks < like.lanes else allowed_blocks(like.design)
    return Batch(lanes, min(lanes, most, like.design.blocks_per_nonce or lanes), False)


def _paths(keys: KeyPlan) -> dict[int, list[int]]:
    """For each shift that some nonce needs, the shifts with keys that compose it."""
    return {shift: keys.path(shift, 0) for shift in np.flatnonzero(keys.wanted.uses).tolist()}


def lattigo_program(plan: LattigoPlan) -> dict[str, str]:
    """The files' texts, by name."""
    writer, moduli, design = _Writer(plan), plan.moduli, plan.design
    values = {
        "log_n": plan.n.bit_length() - 1,
        "p": plan.levels.p,
        "moduli": moduli,
        "lane_length": plan.schedule.lane_length,
        "shifts": plan.keys.keys,
        "paths": _paths(plan.keys),
        "top_levels": {used: writer.level(at) for at, used in sorted(moduli.relinearisation.items(), reverse=True)},
        "own_key": writer.own_key(),
        "doublings": plan.levels.doublings,
        "stages": plan.expansion.stages if plan.expansion else (),
        "key_pieces": writer.key_pieces(),
        "parts": writer.parts(),
        "outputs": [(writer.number(a), a.scale % plan.levels.p) for a in plan.levels.outputs],
        "plains": list(writer.plains),
        "sources": list(writer.sources),
    }
    weak = plan.security < design.security
    warning = f"these parameters are below the design's {design.security} bits" if weak else ""
    facts = {"warning": warning, "security": math.floor(plan.security)}
    texts = {name: writer.clear.code.render(f"lattigo/{name}.j2", **facts, **values) for name in _WRITTEN}
    parameters = f"Lattigo, m = {2 * plan.n}, p = {plan.levels.p}, log2_pq = {moduli.log2_pq:.0f}"
    return texts | role_files(writer.clear, plan.batch, parameters, repr(values), warning)


class _Writer:
    """Registers, clear vectors and their sources are numbered as they appear."""

    def __init__(self, plan: LattigoPlan) -> None:
        self.plan, self.p, self.clear = plan, plan.levels.p, ClearValues(plan.design, plan.schedule)
        self.registers: dict[Ciphertext, int] = {}
        self.plains: dict[str, int] = {}
        self.sources: dict[str, int] = {}

    def level(self, depth: int) -> int:
        """Lattigo's count: the primes that are left, less one."""
        return len(self.plan.moduli.q) - 1 - depth

    def number(self, a: Ciphertext) -> int:
        return self.registers.setdefault(a, len(self.registers))

    def own_key(self) -> int:
        """The special primes of the key for the user's products: that of the first reserved one, or else that of the
        schedule's highest. Without any product there is no key."""
        keys = self.plan.moduli.relinearisation
        return keys.get(min((each.depth for each in self.plan.levels.reserved), default=min(keys, default=0)), 0)

    def key_pieces(self) -> list[str]:
        """A piece for each of the key's registers, or for each of its elements if the server assembles it."""
        pieces = []
        for each in self.plan.levels.instructions:
            if isinstance(each.op, ops.Encrypt):
                register = self.number(each.outputs[0]), self.level(each.depth), self._plain(each.op.plain)
                if self.plan.expansion and self.plan.expansion.digits:
                    pieces += [_listed("{", (*register, at, self._unit(at))) for at in key_positions(each.op.plain)]
                else:
                    pieces.append(_listed("{", (*register, 0, "none")))
        return pieces

    def _unit(self, position: int) -> int:
        return self._plain(Constant(np.eye(1, self.plan.schedule.lane_length, position, dtype=np.uint64)))

    def parts(self) -> list[tuple[int, list[str]]]:
        """The server's statements, in runs that each lie within one round."""
        instructions = [each for each in self.plan.levels.instructions if each.inputs]
        last = {a: each for each in instructions for a in (*each.outputs, *each.inputs)}
        for output in self.plan.levels.outputs:
            last.pop(output, None)
        parts = []
        for round_, part in in_parts(instructions, lambda each: each.round):
            lines = []
            for each in part:
                dead = [a for a in dict.fromkeys([*each.inputs, *each.outputs]) if last.get(a) is each]
                release = _listed(".release(", map(self.number, dead), ")") if dead else ""
                lines.append(f"s.at({self.level(each.depth)}).{self._call(each)}{release}")
            parts.append((round_, lines))
        return parts

    def _call(self, each: Instruction) -> str:
        read, written = (list(map(self.number, side)) for side in (each.inputs, each.outputs))
        result, results, inputs = written[0], _listed("list{", written), _listed("list{", read)
        match each.op:
            case Rescale():
                return f"rescale({result}, {read[0]})"
            case ops.Sum(weights):
                return f"sum({result}, {inputs}, {_listed('list{', weights)})"
            case ops.AddPlain(plain):
                return f"addPlain({result}, {read[0]}, {self._plain(plain)}, {each.inputs[0].scale % self.p})"
            case ops.Product():
                return f"product({result}, {inputs}, {self.plan.moduli.relinearisation[each.depth]})"
            case ops.PlainProducts():
                terms = (
                    (output, read[i], self._plain(plain), row.scale * pow(each.inputs[i].scale, -1, self.p) % self.p)
                    for output, row in zip(written, each.rows, strict=True)
                    for i, plain in row.terms
                )
                return f"plainProducts({_listed('[]term{', (_listed('{', term) for term in terms))})"
            case ops.Moves(moves, summed):
                amounts = (
                    self._source(self.clear.code.amount(move.amount)) if move.amount else "none" for move in moves
                )
                listed = _listed("[]move{", (f"{{{m.shift}, {at}}}" for m, at in zip(moves, amounts, strict=True)))
                return f"moveSum({result}, {read[0]}, {listed})" if summed else f"move({results}, {read[0]}, {listed})"
            case ops.Total():
                return f"total({result}, {read[0]})"
            case ops.Select(node):
                return f"choose({results}, {inputs}, {self._source(self.clear.taken(node, 'i'))})"
        raise ValueError("the server does not encrypt")

    def _plain(self, plain: Plain) -> int:
        return self.plains.setdefault(self.clear.plain(plain), len(self.plains))

    def _source(self, expression: str) -> int:
        return self.sources.setdefault(self.clear.source(expression), len(self.sources))


def _listed(start: str, items: Iterable[object], end: str = "}") -> str:
    return wrapped(start, map(str, items), end, "\t\t")
