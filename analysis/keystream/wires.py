"""A circuit element by element, without its wiring and its marks.

A wire is one element of a node that computes something. Slices, joins, fixed rotations and permutation matrices only
move elements, so they make no wires, and two spellings that differ only in those have the same wires.

A wire's *stage* counts the layers that the key has crossed: 0 up to the first product, 2j - 1 inside the j-th
non-linear layer, and 2j in the affine layer after it, which begins at the first operation that the nonce changes or
that adds the key again.
"""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from ciphers.model import clear
from ciphers.model.circuit import Circuit, Node, Op
from ciphers.model.domain import Values

Ids = NDArray[np.intp]
Flags = NDArray[np.bool_]
Step = Callable[[Node, Sequence[Values]], Values]

PUBLIC = -1  # the stage of a wire that does not depend on the key


def _moved(node: Node, operands: list[Ids]) -> Ids | None:
    if node.is_drawn:
        return None
    if node.op is Op.CONCAT:
        return np.concatenate(operands)
    if node.op in (Op.ROTATE, Op.GATHER):
        return np.asarray(operands[0][clear.indices(node, len(operands[0]), {})[0]])
    if node.op is Op.MATRIX and (node.array.max(axis=1) == 1).all() and np.count_nonzero(node.array) == node.length:
        return np.asarray(operands[0][node.array.argmax(axis=1)])
    return None


class Wires:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self.of: list[Ids] = []  # for each node, the wire of each element
        self.spans: dict[int, slice] = {}  # for each node that computes, its own wires
        count = 0
        for index, node in enumerate(circuit.nodes):
            ids = _moved(node, [self.of[j] for j in node.operands])
            if ids is None:
                self.spans[index], ids = slice(count, count + node.length), np.arange(count, count + node.length)
                count += node.length
            self.of.append(ids)
        self.count, self.output = count, self.of[circuit.output]
        self.node = np.repeat(list(self.spans), [circuit.nodes[i].length for i in self.spans])
        self._starts = [span.start for span in self.spans.values()]
        self.stage = np.full(count, PUBLIC, np.int32)
        self.varies = np.zeros(count, bool)  # with the nonce
        self.nonlinear = np.zeros(count, bool)
        self.drawn = np.zeros(count, bool)  # the nonce picks this linear operation on the key, beyond adding a word
        for index in self.spans:
            self._classify(index)
        self.used = self.ancestors(self.output)

    def operands(self, index: int) -> list[Ids]:
        return [self.of[j] for j in self.circuit.nodes[index].operands]

    def mixes(self, index: int) -> bool:
        """Whether an element of the node may read any element of its operand, and not only the one at its own place."""
        node = self.circuit.nodes[index]
        return node.is_drawn or node.op is Op.MATRIX

    def carried(self, index: int, values: NDArray[np.generic], lowest: object) -> list[Values]:
        """For each operand, and each element of the node, the largest value among the wires that it reads."""
        node, given = self.circuit.nodes[index], [values[ids] for ids in self.operands(index)]
        if not self.mixes(index):
            return given
        if node.is_drawn:
            return [np.full(node.length, given[0].max())]
        return [np.where(node.array != 0, given[0], np.asarray(lowest, values.dtype)).max(axis=1)]

    def read_by(self, index: int, elements: Flags) -> Ids:
        """The wires that these elements of a node read."""
        node, operands = self.circuit.nodes[index], self.operands(index)
        if node.op is Op.MATRIX and not node.is_drawn:
            return np.compress(node.array[elements].any(axis=0), operands[0])
        return operands[0] if node.is_drawn else np.concatenate([ids[elements] for ids in operands] or [self.of[0][:0]])

    def flags(self, ids: Ids) -> Flags:
        flags = np.zeros(self.count, bool)
        flags[ids] = True
        return flags

    def nodes_of(self, wires: Flags) -> list[int]:
        any_set = np.logical_or.reduceat(wires, self._starts)
        return [index for index, found in zip(self.spans, any_set.tolist(), strict=True) if found]

    def ancestors(self, ids: Ids, stop: Flags | None = None) -> Flags:
        """These wires and all that they read, not looking behind those of `stop`."""
        needed, last = self.flags(ids), int(ids.max(initial=0))
        for index, span in reversed(self.spans.items()):
            if span.start <= last and needed[span].any():
                elements = needed[span] if stop is None else needed[span] & ~stop[span]
                if elements.any():
                    needed[self.read_by(index, elements)] = True
        return needed

    def _classify(self, index: int) -> None:
        node, span = self.circuit.nodes[index], self.spans[index]
        if not node.operands:
            self.stage[span] = 0 if node.op is Op.KEY else PUBLIC
            self.varies[span] = node.op not in (Op.KEY, Op.CONSTANT)
            return
        stages, varies = self.carried(index, self.stage, PUBLIC), self.carried(index, self.varies, False)
        high, low = np.maximum(stages[0], stages[-1]), np.minimum(stages[0], stages[-1])
        secret, fresh = high > PUBLIC, (stages[0] == PUBLIC) & varies[0] | (stages[-1] == PUBLIC) & varies[-1]
        if node.op in (Op.MULTIPLY, Op.POWER, Op.TOP_BITS, Op.LIFT):
            self.nonlinear[span] = low > PUBLIC
        self.drawn[span] = secret & (node.is_drawn | (node.op is Op.MULTIPLY) & fresh)
        ends_layer = node.is_drawn | fresh | (low == 0) & (high > 1)
        inside = high % 2 == 1
        self.stage[span] = high + secret * np.where(self.nonlinear[span], ~inside, inside & ends_layer)
        self.varies[span] = varies[0] | varies[-1] | node.is_drawn


def sliced(node: Node, operands: Sequence[Values], draws: clear.Draws) -> Values:
    """An operation over GF(2) on 64 states in each machine word, all under the same draws."""
    if node.op in (Op.CONSTANT, Op.DRAWN):
        return np.where(clear.apply(node, [], draws), np.uint64(2**64 - 1), np.uint64(0))
    if node.op is Op.MATRIX:
        columns = operands[0].T
        return np.array([np.bitwise_xor.reduce(columns[row != 0]) for row in clear.matrix(node, draws)[0]]).T
    return clear.apply(node, operands, draws)


class Window:
    """The part of a circuit that computes the wires `targets` from the wires `given`, and from the key and the draws.

    Its wires have numbers of their own: the given ones in their order, then the others, then one that stands for all
    that it does not need.
    """

    def __init__(self, wires: Wires, given: Ids, targets: Ids) -> None:
        self.wires, self.given, self.targets = wires, given, targets
        stop = wires.flags(given)
        self.inside = wires.ancestors(targets, stop) & ~stop
        self.nodes = wires.nodes_of(self.inside)
        self.ids = np.concatenate([given, np.flatnonzero(self.inside)])
        self.number = np.full(wires.count, len(self.ids), np.intp)
        self.number[self.ids] = np.arange(len(self.ids))

    def __call__(self, x: Values, draws: clear.Draws, key: Values | None = None, step: Step | None = None) -> Values:
        """The targets for each row of x. The key is zero unless it is given. `step` replaces the clear operations."""
        wires = self.wires
        store = np.zeros((len(self.ids) + 1, len(x)), x.dtype)
        store[: len(self.given)] = x.T
        for index in self.nodes:
            node, span = wires.circuit.nodes[index], wires.spans[index]
            if node.op is Op.KEY:
                value = np.zeros((1, node.length), x.dtype) if key is None else key
            else:
                operands = [store[self.number[ids]].T for ids in wires.operands(index)]
                value = step(node, operands) if step else clear.apply(node, operands, draws)
            kept = self.inside[span]
            first = self.number[span.start + kept.argmax()]
            store[first : first + np.count_nonzero(kept)] = value.T if kept.all() else value.T[kept]
        return store[self.number[self.targets]].T

    def linear(self, x: Values, draws: clear.Draws) -> Values:
        """The linear part of an affine window."""
        field = self.wires.circuit.key.domain
        if field.size > 2:
            images = self(np.vstack([np.zeros_like(x[:1]), x]), draws)
            return field.subtract(images[1:], images[:1])
        lanes = np.zeros((x.shape[1], 8 * (len(x) // 64 + 1)), np.uint8)  # 64 rows in a word, and a last row of zeros
        lanes[:, : -(-len(x) // 8)] = np.packbits(x, axis=0).T
        packed = np.ascontiguousarray(self(lanes.view(np.uint64).T, draws, step=partial(sliced, draws=draws)).T)
        images = np.unpackbits(packed.view(np.uint8), axis=1, count=len(x) + 1)
        return np.asarray((images[:, :-1] ^ images[:, -1:]).T)

    @cached_property
    def shape(self) -> bytes:
        """Equal for windows that compute the same by the same steps, whatever their draws are called."""
        digest = hashlib.sha256(self.number[self.targets].tobytes())
        for index in self.nodes:
            node = self.wires.circuit.nodes[index]
            held = node.attribute
            digest.update(repr((node.op, node.domain, held if isinstance(held, int) else None)).encode())
            digest.update(held.tobytes() if isinstance(held, np.ndarray) else b"")
            for ids in (self.wires.of[index], *self.wires.operands(index)):
                digest.update(self.number[ids].tobytes())
        return digest.digest()
