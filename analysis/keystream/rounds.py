"""The rounds of a keystream generator, found from its wires and not from its marks.

    key -> A_0 -> x_1 -> S_1 -> y_1 -> A_1 -> x_2 ... x_r -> S_r -> y_r -> A_r -> keystream

Each S is a fixed non-linear map of the whole state. Each A is affine, may change with the nonce, and may add the key.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from analysis.finding import MOST_ROUNDS, Unsupported
from analysis.keystream.nonlinear import Nonlinear, nonlinear_layer
from analysis.keystream.wires import PUBLIC, Flags, Ids, Window, Wires
from ciphers.design import Design
from ciphers.model.circuit import Circuit
from ciphers.model.clear import Draws
from ciphers.model.domain import Domain


@dataclass(frozen=True, eq=False)
class Rounds:
    design: Design
    wires: Wires
    sboxes: list[Window]  # from x_j to y_j
    affine: list[Window]  # from y_j to x_(j+1); the first has no given wires

    def __len__(self) -> int:
        return len(self.sboxes)

    @property
    def field(self) -> Domain:
        return self.design.key.domain

    @property
    def state(self) -> int:
        return len(self.sboxes[0].given)

    @cached_property
    def layers(self) -> list[Nonlinear]:
        return [nonlinear_layer(window) for window in self.sboxes]

    @cached_property
    def blank(self) -> Draws:
        """Draws that are all zero, for what does not depend on them."""
        return {name: np.broadcast_to(np.uint8(0), (1, *each.shape)) for name, each in self.design.drawn.items()}

    def gates(self, j: int) -> list[int]:
        """The nodes of A_j, in order, whose linear map on the state changes with the nonce."""
        wires = self.wires
        return wires.nodes_of(self.affine[j].inside & wires.drawn & (wires.stage > (0 if j else PUBLIC)))

    def around_gates(self, j: int) -> Window:
        """A_j without its gates: from y_j and the gates' outputs, to the gates' inputs and x_(j+1)."""
        wires, layer, gates = self.wires, self.affine[j], self.gates(j)
        read = [ids for gate in gates for ids in wires.operands(gate) if (wires.stage[ids] > PUBLIC).any()]
        given = np.concatenate([layer.given, *(wires.of[gate] for gate in gates)])
        return Window(wires, given, np.concatenate([*read, layer.targets]))


@lru_cache(maxsize=8)
def wires_of(circuit: Circuit) -> Wires:
    return Wires(circuit)


@lru_cache(maxsize=8)
def rounds_of(design: Design) -> Rounds:
    """Raises Unsupported, with the reason, for a design that is not of this form."""
    if design.kind != "stream":
        raise Unsupported("it is no keystream generator")
    field = design.key.domain
    if field.r > 1 or field.modulus or any(node.domain != field for node in design.core.nodes):
        raise Unsupported("its keystream is not computed in one prime field")
    if len(design.drawn) < 2:
        raise Unsupported("it has no series of layers that the nonce changes")
    wires = wires_of(design.core)
    count = (int(wires.stage[wires.used].max()) + 1) // 2
    if not 1 <= count <= MOST_ROUNDS:
        raise Unsupported(f"it has {count} non-linear layers" if count else "its keystream is affine in the key")
    sboxes = []
    for j in range(1, count + 1):
        layer = wires.used & (wires.stage == 2 * j - 1)
        inputs = _inputs(wires, layer, 2 * j - 1)
        sboxes.append(Window(wires, inputs, _outputs(wires, inputs, 2 * j - 1)))
    if len({len(ids) for window in sboxes for ids in (window.given, window.targets)}) > 1:
        raise Unsupported("it is not a series of non-linear layers that each replace one state, between drawn layers")
    starts = [wires.output[:0], *(window.targets for window in sboxes)]
    ends = [*(window.given for window in sboxes), wires.output]
    affine = [Window(wires, start, end) for start, end in zip(starts, ends, strict=True)]
    if any((window.inside & wires.nonlinear).any() for window in affine):
        raise Unsupported("a value passes around one of its non-linear layers")
    if any((window.inside & (wires.drawn | wires.varies & (wires.stage == PUBLIC))).any() for window in sboxes):
        raise Unsupported("its non-linear layers change with the nonce")
    return Rounds(design, wires, sboxes, affine)


def _read_from_before(wires: Wires, readers: Flags, stage: int) -> Flags:
    read = wires.flags(np.concatenate([wires.read_by(i, readers[wires.spans[i]]) for i in wires.nodes_of(readers)]))
    return read & (wires.stage > PUBLIC) & (wires.stage < stage)


def _inputs(wires: Wires, layer: Flags, stage: int) -> Ids:
    """x: the factors of the layer's products, and whatever else it reads that they do not determine.

    Fixed sums of those, such as the linear part of χ, belong to the layer although they come before its products.
    """
    inputs = _behind_constants(wires, _read_from_before(wires, layer & wires.nonlinear, stage))
    follows, touches = _fixed_functions(wires, inputs)
    inputs &= ~follows
    pending = _read_from_before(wires, layer, stage) & ~inputs & ~follows
    while (partly := pending & touches).any():
        pending = (pending & ~partly | _read_from_before(wires, partly, stage)) & ~inputs & ~follows
    return np.flatnonzero(inputs | _behind_constants(wires, pending))


def _behind_constants(wires: Wires, found: Flags) -> Flags:
    """Each wire that only adds a fixed constant to another, or scales it, replaced by that other."""
    found = found.copy()
    for index, span in reversed(wires.spans.items()):
        operands = wires.operands(index) if found[span].any() else []
        for own, other in (operands, operands[::-1]) if len(operands) == 2 else ():
            through = found[span] & (wires.stage[other] == PUBLIC) & ~wires.varies[other]
            found[span] &= ~through
            found[own[through]] = True
    return found


def _fixed_functions(wires: Wires, sources: Flags) -> tuple[Flags, Flags]:
    """The wires that fixed linear operations compute from the sources alone, and those that they compute in part."""
    constant = (wires.stage == PUBLIC) & ~wires.varies
    unknown, reached = ~(sources | constant), sources.copy()
    follows, touches = np.zeros_like(sources), np.zeros_like(sources)
    first, stage = wires.node[sources.argmax()], wires.stage[sources].max()
    for index, span in wires.spans.items():
        if index <= first or not wires.operands(index) or wires.stage[span].min() > stage:
            continue
        fixed = ~wires.drawn[span] & ~wires.nonlinear[span]
        touches[span] = fixed & np.logical_or.reduce(wires.carried(index, reached, False))
        follows[span] = touches[span] & ~np.logical_or.reduce(wires.carried(index, unknown, False))
        unknown[span] &= ~follows[span]
        reached[span] |= touches[span]
    return follows, touches


def _outputs(wires: Wires, inputs: Ids, stage: int) -> Ids:
    """y: the wires in use at the first moment, after the layer's last product, at which they are fewest."""
    region, outside = wires.flags(inputs), (wires.stage > PUBLIC) | wires.varies
    outside[inputs] = False
    last_read = np.zeros(wires.count, np.intp)
    end, first = len(wires.circuit.nodes), wires.node[inputs].min()
    for index, span in wires.spans.items():
        used = wires.used[span]
        if index <= first or not wires.operands(index) or not any(region[ids].any() for ids in wires.operands(index)):
            continue
        joins = used & (wires.stage[span] > PUBLIC) & (wires.stage[span] <= stage) & ~wires.drawn[span]
        joins &= ~np.logical_or.reduce(wires.carried(index, outside, False)) & ~region[span]
        region[span] |= joins
        outside[span] &= ~joins
        for readers, moment in ((joins, index), (used & ~joins, end)):
            if readers.any():
                read = wires.read_by(index, readers)
                last_read[read] = np.maximum(last_read[read], moment)
    last_read[wires.output] = end
    ids = np.flatnonzero(region & (last_read > 0))
    born = np.where(np.isin(ids, inputs), 0, wires.node[ids])
    in_use = np.cumsum(np.bincount(born, minlength=end + 1) - np.bincount(last_read[ids], minlength=end + 1))
    start = int(wires.node[region & wires.nonlinear].max(initial=0))
    moment = start + int(in_use[start:end].argmin())
    return np.compress((born <= moment) & (last_read[ids] > moment), ids)
