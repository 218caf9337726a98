"""A plan's tuned schedule as a program on HElib's public interface."""

import math
from collections.abc import Iterable

import numpy as np

from ciphers.model.circuit import Op
from fhe_eval.bgv.chain import context_builder
from fhe_eval.emit.clear_values import ClearValues
from fhe_eval.emit.limits import NotEmittable
from fhe_eval.emit.roles import SHARED_FILES, Batch, copied, role_files
from fhe_eval.emit.syntax import in_parts, quoted, wrapped
from fhe_eval.plan import Plan
from fhe_eval.prediction.predict import key_plan, late_key_capacities, plan_expansion, plan_profile, plan_schedule
from fhe_eval.schedule import steps as ops
from fhe_eval.schedule.slot_sums import slot_sum
from fhe_eval.timing.key_expansion import dual_table

_WRITTEN, _COPIED = ("main.cpp", "CMakeLists.txt"), ("bgv.h", "decoding.h", "expansion.h", "parties.h")
HELIB_FILES = (*_WRITTEN, *_COPIED, *SHARED_FILES)


def helib_program(plan: Plan, result_capacity: float, warning: str = "", blocks: int | None = None) -> dict[str, str]:
    """The files' texts, by name, for a plan on HElib. May raise NotEmittable.

    The server writes its results with the least modulus that keeps `result_capacity` bits. With `blocks`, only so many
    lanes carry a block, and the others stay idle.
    """
    if plan.params.subring:
        raise NotEmittable("HElib has no subrings")
    if plan.packing.stack > 1:
        raise NotEmittable(f"the packing {plan.packing.name} has several elements in a slot")
    writer = _Writer(plan)
    schedule, code = writer.schedule, writer.clear.code
    keys = key_plan(plan, plan_profile(plan).demand)
    degree = schedule.slot_domain.degree
    cycle = plan.ring.cycle(plan.lane_length, degree) or 1

    def elements(numbers: Iterable[int]) -> list[int]:
        m, p = plan.params.m, plan.params.p
        return [pow(cycle, number // degree, m) * pow(p, number % degree, m) % m for number in numbers]

    moves = [divmod(number, degree) for number in np.flatnonzero(keys.wanted.uses).tolist()]
    expansion, space = plan_expansion(plan), schedule.slot_domain
    doublings = slot_sum(plan.ring) if schedule.circuit.summed else ()
    stages = expansion.stages if expansion else ()
    others = [stage.key for stage in stages] + [step.element for step in doublings]
    tables = {each: dual_table(each, plan.params.m, space.p, plan.params.t).ravel() for each in stages if each.step}
    values = {
        "context": context_builder(plan.params),
        "cycle": cycle,
        "keys": list(dict.fromkeys(elements(keys.keys) + others)),
        "anchor": (plan.lane_length == 1 < degree and plan.ring.anchor(degree)) or 1,
        "doublings": doublings,
        "stages": [(stage, tables[stage].tolist() if stage.step else []) for stage in stages],
        "in_digits": bool(expansion and expansion.digits),
        "result_capacity": math.ceil(result_capacity),
        "streams": schedule.streams,
        "paths": {move: elements(keys.path(*move)) for move in moves},
        "key_registers": writer.key_registers(),
        "parts": writer.parts(),
        "outputs": writer.clear.outputs,
        "field_modulus": [i for i in range(degree + 1) if (space.modulus or 2) >> i & 1],
    }
    texts = {name: code.render(f"helib/{name}.j2", warning=warning, **values) for name in _WRITTEN}
    chain = ", ".join(f"{name} = {getattr(plan.params, name)}" for name in ("m", "p", "r", "bits", "c"))
    batch = Batch(plan.lanes, blocks or plan.lanes, plan.key_per_lane)
    shared = role_files(writer.clear, batch, f"HElib, {chain}", repr(values), warning)
    return texts | copied("helib", *_COPIED) | shared


class _Writer:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.schedule = plan, plan_schedule(plan)
        self.clear = ClearValues(plan.design, self.schedule)

    def key_registers(self) -> list[str]:
        late = late_key_capacities(self.plan)
        return [
            f"{{{step.outputs[0]}, {self.clear.plain(step.op.plain)}{_enough(late.get(step.outputs[0]))}}}"
            for step in self.schedule.steps
            if isinstance(step.op, ops.Encrypt)
        ]

    def parts(self) -> list[tuple[int, list[str]]]:
        """The server's statements, in runs that each lie within one round."""
        circuit, parts, layer = self.schedule.circuit, [], None
        outputs = set(self.clear.outputs)
        steps = [each for each in zip(self.schedule.steps, self.schedule.last_uses(), strict=True) if each[0].inputs]
        for round_, part in in_parts(steps, lambda each: circuit.nodes[each[0].node].round):
            lines = []
            for step, dead in part:
                if layer != (layer := circuit.nodes[step.node].layer):
                    lines.append(f"// {'Outside the layers' if layer is None else quoted(circuit.layers[layer].name)}")
                leaving = "".join(f".output({register})" for register in dead if register in outputs)
                lines.append(self._step(step) + leaving + (f".release({_listed(dead)});" if dead else ";"))
            parts.append((round_, lines))
        return parts

    def _step(self, step: ops.Step) -> str:
        result, results, inputs = step.outputs[0], _listed(step.outputs), _listed(step.inputs)
        match step.op:
            case ops.Sum(weights) if set(weights) == {1}:
                return f"s.sum({result}, {inputs})"
            case ops.Sum(weights):
                return f"s.sum({result}, {inputs}, {_listed(weights)})"
            case ops.AddPlain(plain):
                return f"s.add_plain({result}, {step.inputs[0]}, {self.clear.plain(plain)})"
            case ops.Product():
                return f"s.product({result}, {inputs})"
            case ops.Moves(moves, False) if self.schedule.circuit.nodes[step.node].op is Op.BITS:
                moved = f"move({results}, {step.inputs[0]}, {_listed(map(self._move, moves))})"
                return f"s.settle({inputs}).{moved}.settle({results})"
            case ops.Moves(moves, summed):
                start = f"s.move_sum({result}" if summed else f"s.move({results}"
                return f"{start}, {step.inputs[0]}, {_listed(map(self._move, moves))})"
            case ops.PlainProducts(rows):
                terms = (
                    f"{{{output}, {step.inputs[i]}, {self.clear.plain(plain)}}}"
                    for output, row in zip(step.outputs, rows, strict=True)
                    for i, plain in row
                )
                return f"s.plain_products({_listed(terms)})"
            case ops.Total():
                return f"s.total({result}, {step.inputs[0]}, SLOT_SUM)"
            case ops.Divide():
                return f"s.divide({result}, {step.inputs[0]})"
            case ops.Select(node):
                return f"s.select({results}, {inputs}, {self.clear.source(self.clear.taken(node, 'i'))})"
            case ops.BitMatrix(node):
                entries = self.clear.code.value(self.clear.program.matrix(self.schedule.circuit.nodes[node]))
                matrix = self.clear.source(f"{entries}[i]")
                return f"s.bit_matrix({results}, {inputs}, {matrix}, {ops.table_bits(len(step.outputs))})"
        raise ValueError("the server does not encrypt")

    def _move(self, move: ops.Move) -> str:
        drawn = f", {self.clear.source(self.clear.code.amount(move.amount))}" if move.amount else ""
        return f"{{{move.shift}, {move.frobenius}{drawn}}}"


def _enough(capacity: float | None) -> str:
    return "" if capacity is None else f", {capacity:.1f}"


def _listed(items: Iterable[object]) -> str:
    return wrapped("{", map(str, items), "}")
