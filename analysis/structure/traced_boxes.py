"""The S-boxes of a scalar graph, so that all that is left between them is linear.

In a marked layer an S-box is a connected group of gates. Elsewhere, or where a key is added inside the layer, it grows
from the non-linear gates: back to the last key addition or the start of the round, and on through the sums that read
nothing else. A Frobenius map counts as non-linear here, since it is not linear over the field. An addition
modulo 2^n is one S-box.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from graphlib import TopologicalSorter
from itertools import groupby

import numpy as np

from analysis.finding import Unsupported
from analysis.structure.gates import Gate, Graph
from ciphers.model.domain import Domain, Values
from ciphers.model.linalg import has_full_rank

MAX_TABLE = 2**18


def to_digits(numbers: Values, base: int, count: int) -> Values:
    """The digits of each number as a row, the lowest first."""
    return np.asarray(numbers[:, None] // base ** np.arange(count) % base)


@dataclass(frozen=True)
class Function:
    """What an S-box computes. Wires 0 to width - 1 are its inputs, and its gates follow. Equal boxes compare equal."""

    field: Domain
    width: int
    gates: tuple[Gate, ...]
    outputs: tuple[int, ...]
    adds: bool = False  # whether it is the sum modulo 2^n of the two halves of its input, the highest bit first

    def __call__(self, inputs: Sequence[Values]) -> list[Values]:
        field, values = self.field, list(inputs)
        for gate in self.gates:
            operands = [values[wire] for wire in gate.operands]
            if gate.kind == "sum":
                terms = (
                    x if f == 1 else field.multiply(x, field.array([f]))
                    for x, f in zip(operands, gate.factors, strict=True)
                )
                values.append(reduce(field.add, terms, field.array([gate.constant])))
            else:
                values.append(
                    field.power(operands[0], gate.constant) if gate.kind == "power" else field.multiply(*operands)
                )
        return [values[wire] for wire in self.outputs]

    def table(self) -> np.ndarray[tuple[int], np.dtype[np.int64]]:
        """The output for each input, both as numbers in base q with the first element lowest."""
        q = self.field.size
        outputs = self(list(to_digits(np.arange(q**self.width), q, self.width).T.astype(self.field.dtype)))
        return sum((y.astype(np.int64) * q**i for i, y in enumerate(outputs)), np.zeros(q**self.width, np.int64))

    def is_additive(self, gate: Gate) -> bool:
        return gate.kind == "sum" or (gate.kind == "power" and self.field.is_binary and gate.constant.bit_count() == 1)

    @property
    def is_affine(self) -> bool:
        """Over the prime field. Such a box only joins wires: it has no weight, and is not counted as an S-box."""
        return all(map(self.is_additive, self.gates))


@lru_cache(maxsize=256)
def power_permutation(function: Function) -> int | None:
    """e, if the S-box is a bijection x^e between two additive bijections."""
    field, gates = function.field, list(function.gates)
    powers = [wire for wire, gate in enumerate(gates, function.width) if not function.is_additive(gate)]
    if (function.width, len(function.outputs), len(powers)) != (1, 1, 1):
        return None
    around = {0}
    for wire, gate in enumerate(gates, 1):
        around.update([wire] if wire not in powers and not around.isdisjoint(gate.operands) else [])
    power = gates[powers[0] - 1]
    if power.kind != "power" or function.outputs[0] in around or math.gcd(power.constant, field.size - 1) > 1:
        return None
    gates[powers[0] - 1] = power._replace(constant=1)
    (images,) = replace(function, gates=tuple(gates))([np.append(field.basis, np.uint64(0))])
    images = field.subtract(images[:-1], images[-1:])
    injective = has_full_rank(images[:, None] & field.basis != 0) if field.is_binary else images.all()
    return power.constant if injective else None


@lru_cache(maxsize=256)
def is_bijection(function: Function) -> bool:
    """Whether its form or a table shows that it is."""
    size = function.field.size**function.width
    if function.width != len(function.outputs):
        return False
    return bool(power_permutation(function)) or (size <= MAX_TABLE and len(np.unique(function.table())) == size)


@dataclass(frozen=True)
class Box:
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    function: Function
    round: int


@dataclass(frozen=True)
class Layered:
    """A graph as S-boxes, and the wires of the sums between them, in an order in which they can be computed."""

    graph: Graph
    parts: list[Box | int]
    outputs: list[int]

    @property
    def boxes(self) -> list[Box]:
        return [part for part in self.parts if isinstance(part, Box)]


def layered(graph: Graph) -> Layered:
    gates, needed = graph.gates, graph.needed()
    if any(gates[wire].keyed and gates[wire].kind == "product" for wire in needed):
        raise Unsupported("the state is multiplied by a key or by a drawn value, so its S-boxes are not fixed")
    readers = defaultdict[int, list[int]](list, {wire: [-1] for wire in graph.outputs})
    for wire in needed:
        for operand in gates[wire].operands:
            readers[operand].append(wire)
    boxes, in_adders = [], set[int]()
    for adder in graph.adders:
        group = [wire for wire in adder.gates if readers[wire]]
        if {wire for wire in group if any(reader not in adder.gates for reader in readers[wire])} == {*adder.outputs}:
            boxes.append(_box(graph, group, adder.inputs, adder.outputs, adds=True))
            in_adders.update(group)
    inside = set(in_adders)
    groups = _groups(gates, needed, readers, in_adders)
    for group in sorted(groups, key=lambda group: next(wire for wire in group if gates[wire].kind != "sum")):
        boxes.append(_box(graph, group, *_ends(gates, group, readers)))
        inside.update(group)
    sums = [wire for wire in needed if wire not in inside and gates[wire].kind == "sum"]
    return Layered(graph, in_order(graph, [*sums, *boxes]), graph.outputs)


def connected(links: Iterable[tuple[int, Iterable[object]]]) -> list[list[int]]:
    """The items in groups, two being together if they have a label in common."""
    holders, labels = defaultdict[object, list[int]](list), {item: list(tags) for item, tags in links}
    for item, tags in labels.items():
        for tag in tags:
            holders[tag].append(item)
    groups, seen = [], set()
    for start in labels:
        if start not in seen:
            seen.add(start)
            group = [start]
            for item in group:
                fresh = {other for tag in labels[item] for other in holders.pop(tag, ())} - seen
                seen |= fresh
                group += fresh
            groups.append(sorted(group))
    return groups


def _groups(gates: list[Gate], needed: list[int], readers: dict[int, list[int]], adders: set[int]) -> list[list[int]]:
    """The gates of each S-box. All lie in one zone: a run of one round and layer, behind equally many barriers.

    The barriers are the key additions and the gates of `adders`.
    """
    barriers, behind = adders | {wire for wire in needed if gates[wire].keyed}, dict[int, int]()
    for wire in needed:
        behind[wire] = (wire in barriers) + max((behind[operand] for operand in gates[wire].operands), default=0)
    broken_layers = {gates[wire].sbox for wire in barriers} | {None}
    whole = {wire for wire in needed if gates[wire].sbox not in broken_layers and gates[wire].operands}
    runs = groupby(needed, lambda wire: (gates[wire].round, gates[wire].layer))
    zones = {
        wire: (number, 0 if wire in whole else behind[wire])
        for number, (_, run) in enumerate(runs)
        for wire in run
        if gates[wire].operands and wire not in barriers
    }
    chosen = set(whole)
    for wire in reversed(zones):
        if gates[wire].kind != "sum" or any(r in chosen and zones[r] == zones[wire] for r in readers[wire]):
            chosen.add(wire)
    links = ((wire, [(zones[wire], w) for w in (wire, *gates[wire].operands)]) for wire in sorted(chosen))
    groups = [group for group in connected(links) if any(gates[wire].kind != "sum" for wire in group)]
    owners = {(zones[w], end): i for i, group in enumerate(groups) for w in group for end in (w, *gates[w].operands)}
    grown: list[list[int]] = [[] for _ in groups]
    for wire, zone in zones.items():
        if wire not in chosen:
            owner, *others = {owners.get((zone, operand)) for operand in gates[wire].operands}
            if owner is not None and not others:
                owners[zone, wire] = owner
                grown[owner].append(wire)
    return [_peeled(gates, group, extra, readers) for group, extra in zip(groups, grown, strict=True)]


def _peeled(gates: list[Gate], core: list[int], extra: list[int], readers: dict[int, list[int]]) -> list[int]:
    """An S-box with the `extra` sums after its core, less those that only combine its inputs or its outputs."""
    members = set(core)
    for wire in extra:
        if any(operand in members for operand in gates[wire].operands):
            members.add(wire)
    for wire in reversed(extra):
        if not members.isdisjoint(readers[wire]):
            members.add(wire)
    for wire in reversed(extra):
        exposed = (operand in members and not members.issuperset(readers[operand]) for operand in gates[wire].operands)
        if members.isdisjoint(readers[wire]) and all(exposed):
            members.discard(wire)
    return sorted(members)


def _ends(gates: list[Gate], group: list[int], readers: dict[int, list[int]]) -> tuple[Collection[int], list[int]]:
    """An S-box's inputs and outputs, in an order that added constants do not change, so that rounds compare equal."""
    members, origin = set(group), dict[int, int]()
    for wire in group:
        if gates[wire].kind == "sum" and len(gates[wire].operands) == 1:
            origin[wire] = origin.get(gates[wire].operands[0], gates[wire].operands[0])
    read = (origin.get(w, w) for wire in sorted(group, key=origin.__contains__) for w in gates[wire].operands)
    outputs = (wire for wire in group if not members.issuperset(readers[wire]))
    return dict.fromkeys(w for w in read if w not in members), sorted(outputs, key=lambda w: origin.get(w, w))


def _box(graph: Graph, group: list[int], inputs: Collection[int], outputs: list[int], adds: bool = False) -> Box:
    gates = [graph.gates[wire] for wire in group]
    local = {wire: place for place, wire in enumerate((*inputs, *group))}
    renamed = tuple(Gate(g.kind, tuple(local[wire] for wire in g.operands), g.factors, g.constant) for g in gates)
    function = Function(graph.field, len(inputs), renamed, tuple(local[wire] for wire in outputs), adds)
    return Box(tuple(inputs), tuple(outputs), function, gates[0].round)


def in_order(graph: Graph, parts: list[Box | int]) -> list[Box | int]:
    """By round, then by the number of S-boxes before a part, with S-boxes before sums, and then as given."""
    reads = [part.inputs if isinstance(part, Box) else graph.gates[part].operands for part in parts]
    writes = [part.outputs if isinstance(part, Box) else (part,) for part in parts]
    writer = {wire: index for index, wires in enumerate(writes) for wire in wires}
    earlier = {index: {writer[wire] for wire in wires if wire in writer} for index, wires in enumerate(reads)}
    keys: dict[int, tuple[int, int, bool, int]] = {}
    for index in TopologicalSorter(earlier).static_order():
        is_box, first = isinstance(parts[index], Box), writes[index][0]
        depth = max((keys[other][1] for other in earlier[index]), default=0) + is_box
        keys[index] = graph.gates[first].round, depth, not is_box, index
    return [parts[index] for index in sorted(keys, key=keys.__getitem__)]
