"""What makes a schedule tuned: each sum takes one relinearisation and one reduction, and rotations are hoisted."""

from collections import Counter
from collections.abc import Sequence

from ciphers.model.circuit import Circuit, Source
from fhe_eval.schedule.steps import AddPlain, Moves, PlainProducts, Product, Step, Sum

_MAX_TERMS = 256  # a merged sum keeps all its terms alive, so its length is bounded


def without_dead_steps(steps: Sequence[Step], results: set[int]) -> list[Step]:
    live, kept = set(results), []
    for step in reversed(steps):
        if not live.isdisjoint(step.outputs):
            live.update(step.inputs)
            kept.append(step)
    return kept[::-1]


def tune(steps: Sequence[Step], results: set[int], circuit: Circuit) -> list[Step]:
    return _hoisted(_Sums(steps, results, circuit).merged())


class _Sums:
    """Pulls into each sum the steps whose only reader it is."""

    def __init__(self, steps: Sequence[Step], results: set[int], circuit: Circuit) -> None:
        self.steps, self.circuit = steps, circuit
        reads = Counter(register for step in steps for register in step.inputs)
        self.private = {
            step.outputs[0]: step
            for step in steps
            if len(step.outputs) == 1 and reads[step.outputs[0]] == 1 and step.outputs[0] not in results
        }
        self.absorbed: set[Step] = set()

    def merged(self) -> list[Step]:
        backwards: list[Step] = []
        for step in reversed(self.steps):
            if step not in self.absorbed:
                backwards += reversed(self._merge(step, step.op.weights)) if isinstance(step.op, Sum) else [step]
        return backwards[::-1]

    def _maker(self, register: int, reader: Step) -> Step | None:
        """The step that may be merged into its reader. Work that can precede the data stays apart from the rest."""
        step, nodes = self.private.get(register), self.circuit.nodes
        if step is None or (Source.DATA in nodes[step.node].source) != (Source.DATA in nodes[reader.node].source):
            return None
        return step

    def _merge(self, root: Step, weights: tuple[int, ...]) -> list[Step]:
        terms: list[tuple[int, int]] = []
        constants: list[Step] = []
        kinds: dict[tuple[type, int, int], list[Step]] = {}
        pending, count = list(zip(root.inputs, weights, strict=True)), len(root.inputs)
        while pending:
            register, weight = pending.pop()
            maker = self._maker(register, root) if abs(weight) == 1 and count < _MAX_TERMS else None
            if maker and isinstance(maker.op, Sum):
                self.absorbed.add(maker)
                pending += [(r, weight * w) for r, w in zip(maker.inputs, maker.op.weights, strict=True)]
                count += len(maker.inputs) - 1
            elif maker and isinstance(maker.op, AddPlain) and weight == 1:
                self.absorbed.add(maker)
                constants.append(maker)
                pending.append((maker.inputs[0], 1))
            elif maker and isinstance(maker.op, (Product, PlainProducts, Moves)):
                source = maker.inputs[0] if isinstance(maker.op, Moves) else -1
                kinds.setdefault((type(maker.op), weight, source), []).append(maker)
            else:
                terms.append((register, weight))
        merged = []
        for (_, weight, _), makers in kinds.items():
            if len(makers) > 1:
                self.absorbed.update(makers)
                merged.append(_joined(makers))
            terms.append((makers[0].outputs[0], weight))
        inputs, weights = zip(*terms, strict=True)
        if weights == (1,) and merged and not constants:
            merged[0].outputs = root.outputs
            return merged
        chain = [*(constant.outputs for constant in constants), root.outputs]
        merged.append(Step(Sum(weights), inputs, chain[0], root.node))
        for constant, before, after in zip(constants, chain, chain[1:], strict=False):
            merged.append(Step(constant.op, before, after, constant.node))
        return merged


def _joined(makers: list[Step]) -> Step:
    """One step for the sum of several of one kind. It writes the first one's register."""
    first = makers[0]
    inputs = tuple(register for step in makers for register in step.inputs)
    if isinstance(first.op, Product):
        return Step(first.op, inputs, first.outputs, first.node)
    if moves := tuple(step.op.moves[0] for step in makers if isinstance(step.op, Moves)):
        return Step(Moves(moves, summed=True), first.inputs, first.outputs, first.node)
    distinct = {register: i for i, register in enumerate(dict.fromkeys(inputs))}
    rows = [(step.inputs, step.op.rows[0]) for step in makers if isinstance(step.op, PlainProducts)]
    row = tuple((distinct[registers[i]], plain) for registers, terms in rows for i, plain in terms)
    return Step(PlainProducts((row,)), tuple(distinct), first.outputs, first.node)


def _hoisted(steps: Sequence[Step]) -> list[Step]:
    """All moves of one register become one step, where the first of them stood."""
    first: dict[int, Step] = {}
    result = []
    for step in steps:
        if not isinstance(step.op, Moves) or step.op.summed:
            result.append(step)
        elif (shared := first.get(step.inputs[0])) and isinstance(shared.op, Moves):
            shared.outputs, shared.op = shared.outputs + step.outputs, Moves(shared.op.moves + step.op.moves)
        else:
            result.append(first.setdefault(step.inputs[0], step))
    return result
