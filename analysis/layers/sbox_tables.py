"""Differential uniformity and linearity of the S-boxes, by counting.

The uniformity is the most inputs x with S(x + a) - S(x) = b, over a ≠ 0. The linearity is the largest modulus of a
Walsh coefficient with a non-zero output mask. Both see only the additive group, so elements are read as digits modulo
p. For a bijective power map between affine bijections, a = 1 and one output mask already give every value.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from analysis.finding import Finding, Request, Status, not_applicable
from analysis.structure.invertibility import MOST_TABLE, verdicts
from analysis.structure.sboxes import MOST_WIDTH, Box, is_affine, sboxes
from analysis.structure.stages import distinct, layers
from ciphers.design import Design
from ciphers.model.circuit import Op
from ciphers.model.domain import Values

MOST_INPUTS = 2**12  # of an S-box that is no power map
_BATCH = 2**20


def _digits(numbers: Values, p: int, count: int) -> Values:
    digits: Values = numbers[:, None] // p ** np.arange(count) % p
    return digits


def _length(size: int, p: int) -> int:
    return next(count for count in range(1, 64) if p**count >= size)


def uniformity(table: Values, p: int, rows: int | None = None) -> int:
    """Over the input differences below `rows`, or all."""
    count, places = _length(len(table), p), _length(int(table.max()) + 1, p)
    x = np.arange(len(table))
    inputs, outputs = _digits(x, p, count), _digits(table, p, places)

    def differences(a: int) -> Values:
        if p == 2:
            return np.asarray(table[x ^ a] ^ table)
        moved = (inputs + inputs[a]) % p @ p ** np.arange(count)
        return np.asarray((outputs[moved] - outputs) % p @ p ** np.arange(places))

    return max(int(np.bincount(differences(a)).max()) for a in range(1, rows or len(table)))


def linearity(table: Values, p: int, masks: int) -> float:
    """Over the output masks below `masks`."""
    count, places = _length(len(table), p), _length(max(masks, int(table.max()) + 1), p)
    outputs, most = _digits(table, p, places).astype(np.float64), 0.0
    roots = np.array([1, -1], np.int32) if p == 2 else np.exp(2j * np.pi * np.arange(p) / p)
    for batch in np.array_split(np.arange(1, masks), 1 + (masks - 2) * len(table) // _BATCH):
        walsh = roots[(outputs @ _digits(batch, p, places).T).astype(np.int64) % p]
        for digit in range(count):
            parts = walsh.reshape(p**digit, p, -1)
            walsh = (
                np.stack([parts[:, 0] + parts[:, 1], parts[:, 0] - parts[:, 1]], 1)
                if p == 2
                else np.fft.fft(parts, axis=1)
            )
        most = max(most, float(np.abs(walsh).max()))
    return round(most) if abs(most - round(most)) < 1e-6 else most


def _exponent(box: Box, design: Design) -> int | None:
    """e, if the S-box is a bijective x^e between affine maps."""
    graph = box.layer.circuit.nodes
    nonlinear = [graph[i] for link in box.layer.links if not is_affine(link) for i in link.state_nodes]
    verdict = verdicts(design, [box.layer]).get(box.layer)
    if len(box.inputs) > 1 or not verdict or not verdict.invertible or {node.op for node in nonlinear} != {Op.POWER}:
        return None
    single = len(nonlinear) == len(box.layer.inputs) and len({node.attribute for node in nonlinear}) == 1
    return nonlinear[0].held(int) if single else None


def different_sboxes(design: Design) -> list[Box]:
    fixed = [layer for layer in distinct(layers(design.core, "sbox")) if not layer.drawn_operations]
    return [box for layer in fixed if design.domain.r == 1 and layer.width <= MOST_WIDTH for box in sboxes(layer)]


def is_small(box: Box) -> bool:
    return max(box.size, box.domain.size ** len(box.outputs)) <= MOST_INPUTS


@lru_cache(maxsize=16)
def _table(box: Box) -> Values:
    return box.table()


def _worst(check: str, request: Request, measure: Callable[[Values, int, int | None, int], float]) -> list[Finding]:
    design, values = request.design, {}
    found = different_sboxes(design)
    for box in found:
        field = box.domain
        if is_small(box):
            values[box] = measure(_table(box), field.p, None, field.size ** len(box.outputs))
        elif box.size <= MOST_TABLE and (exponent := _exponent(box, design)):
            values[box] = measure(
                field.power(np.arange(box.size, dtype=np.uint64), exponent).astype(np.int64), field.p, 2, 2
            )
    if not values:
        reason = f"its S-boxes have more than {MOST_INPUTS} inputs; try a smaller member of the family"
        return [
            not_applicable(
                check, reason if found else f"no S-box layer over a field has {MOST_WIDTH} elements or fewer"
            )
        ]
    worst = max(values, key=lambda box: values[box] / box.size)
    listed = [{"layer": box.layer.name, "inputs": box.size, "value": value} for box, value in values.items()]
    note = f"out of {worst.size} inputs, for the S-box of the layer {worst.layer.name!r}"
    note += f"; {len(found) - len(values)} larger S-boxes were left out" if len(values) < len(found) else ""
    status: Status = "exact" if len(values) == len(found) else "bound"
    return [Finding(check, None, None, values[worst], status, note, details={"sboxes": listed})]


def uniformity_check(request: Request) -> list[Finding]:
    return _worst("differential-uniformity", request, lambda table, p, rows, _: uniformity(table, p, rows))


def linearity_check(request: Request) -> list[Finding]:
    return _worst("linearity", request, lambda table, p, _, masks: linearity(table, p, masks))
