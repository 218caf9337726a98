"""A block cipher as a chain of stages, each a function of the whole state alone.

A cut is a place between two nodes where the live values that depend on the data are together as wide as a block. Cuts
come from the graph. A mark only suggests which of them to use, so a missing or wrong mark cannot make a result false.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from itertools import groupby, pairwise

from analysis.structure.stages import Part
from ciphers.model.circuit import Circuit, Op, Source


def _state_nodes(circuit: Circuit) -> list[int]:
    return [i for i in circuit.needed_for([circuit.output]) if Source.DATA in circuit.nodes[i].source]


def has_one_field(circuit: Circuit) -> bool:
    """Whether the output depends on the data, and all that lies between them is over one field."""
    domains = {circuit.nodes[i].domain for i in _state_nodes(circuit)}
    return len(domains) == 1 and domains.pop().r == 1


def _is_nonlinear(circuit: Circuit, index: int) -> bool:
    node = circuit.nodes[index]
    squares = node.op is Op.MULTIPLY and all(Source.DATA in circuit.nodes[j].source for j in node.operands)
    return squares or node.op in (Op.POWER, Op.TOP_BITS, Op.LIFT)


class Stage(Part):
    """What lies between two cuts. Words that it passes on untouched are among its inputs and its outputs."""

    def __init__(self, chain: "Chain", start: int, stop: int) -> None:
        circuit = chain.circuit
        steps = [i for i in range(start, stop) if i in chain.state]
        marks = dict.fromkeys(circuit.nodes[i].layer for i in steps)
        names = ["unmarked" if mark is None else circuit.layers[mark].name for mark in marks]
        super().__init__(circuit, range(steps[0], stop), names[0] if len(set(names)) == 1 else "linear", Source.DATA)
        self.is_nonlinear = any(_is_nonlinear(circuit, i) for i in steps)
        if self.is_nonlinear:
            self.name = " and ".join(dict.fromkeys(names))
        self.is_marked = set(marks) != {None}
        self.round = circuit.nodes[steps[-1]].round
        self.sides = [j for j in sorted(self.inputs + self.sides) if j not in chain.cuts[start]]
        self.inputs, self.outputs, self.state_nodes = chain.cuts[start], chain.cuts[stop], steps

    @property
    def replaces_state(self) -> bool:
        return self.output_width == self.width

    @cached_property
    def varies(self) -> bool:
        """Whether the key or the nonce changes it by more than an added constant, so that it has no one table."""
        graph = self.circuit.nodes
        return any(
            node.is_drawn
            or (
                (self.is_nonlinear or node.op is Op.MULTIPLY)
                and any(graph[j].source and Source.DATA not in graph[j].source for j in node.operands)
            )
            for node in (graph[i] for i in self.state_nodes)
        )


class Chain:
    def __init__(self, circuit: Circuit) -> None:
        graph, state, width = circuit.nodes, _state_nodes(circuit), circuit.data.length
        self.circuit, self.state = circuit, set(state)
        self.cuts: dict[int, list[int]] = {}  # the live nodes, by the index of the first node after the cut
        last_use = {j: i for i in state for j in graph[i].operands}
        live: dict[int, int] = {}
        for i in state:
            for j in graph[i].operands:
                if last_use[j] == i:
                    live.pop(j, None)
            live[i] = graph[i].length
            if sum(live.values()) == width or i == circuit.output:
                self.cuts[i + 1] = list(live)
        self._order, self._places = state, list(self.cuts)
        ends = {graph[i].round: i + 1 for i in state} | {circuit.rounds: circuit.output + 1}
        self.round_ends = {r: end for r, end in ends.items() if end in self.cuts and (r or not circuit.rounds)}
        self.spans = self.spans_by(lambda i: graph[i].round)  # the non-linear part of each round

    def spans_by(self, key: Callable[[int], int | None]) -> dict[int | None, tuple[int, int]]:
        """For each run of non-linear operations with the same key, the nearest cuts around it."""
        spans = {}
        for name, group in groupby((i for i in self._order if _is_nonlinear(self.circuit, i)), key):
            run = [bisect_right(self._places, i) for i in group]
            spans[name] = self._places[run[0] - 1], self._places[run[-1]]
        return spans

    def past_moves(self, cut: int, end: int) -> int:
        """The last cut up to `end` before which the elements at `cut` have only been moved, or had a constant added."""
        for i in (i for i in range(cut, end) if i in self.state):
            node = self.circuit.nodes[i]
            shifts = node.op in (Op.ADD, Op.SUBTRACT) and not self.state.issuperset(node.operands)
            if not (shifts or node.op in (Op.ROTATE, Op.GATHER, Op.CONCAT)):
                break
            cut = i + 1 if i + 1 in self.cuts else cut
        return cut

    def _stages(self, places: Iterable[int]) -> list[Stage]:
        chosen = {*self._places[:1], *self._places[-1:], *self.round_ends.values(), *places} & self.cuts.keys()
        return [Stage(self, *ends) for ends in pairwise(sorted(chosen))]

    def _tight(self) -> set[int]:
        by_mark = self.spans_by(lambda i: self.circuit.nodes[i].layer)
        return {place for span in (*self.spans.values(), *by_mark.values()) for place in span}

    @cached_property
    def stages(self) -> list[Stage]:
        """Cut as closely as can be around the non-linear part of each round, and of each marked layer."""
        return self._stages(self._tight())

    @cached_property
    def marked_stages(self) -> list[Stage]:
        """The same, but each marked layer that lies between two cuts stays whole, unless a round key is inside."""
        places = self._tight()
        for mark, run in groupby(pairwise(self._order), lambda pair: self.circuit.nodes[pair[1]].layer):
            pairs = list(run)
            start, stop = pairs[0][0] + 1, pairs[-1][1] + 1
            if mark is not None and start in self.cuts and stop in self.cuts:
                inner = () if Stage(self, start, stop).varies else range(start, stop)
                places = places.difference(inner) | {start, stop}
        return self._stages(places)


chain = lru_cache(maxsize=32)(Chain)
