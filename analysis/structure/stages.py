"""Parts of a circuit as functions of the state: S-box layers, and the linear stages between them.

The state is what depends on the data, or in a keystream generator on the key. Round keys count as zero in a part.
Parts that compute the same are equal, so that what is found for one round is cached for the others.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

import numpy as np

from ciphers.model import clear
from ciphers.model.circuit import Amount, Circuit, DrawnIndices, DrawnMatrix, Layer, Node, Op, Source
from ciphers.model.domain import Domain, Values


def state_source(circuit: Circuit) -> Source:
    return Source.KEY if circuit.input(Op.DATA) is None else Source.DATA


def state_input(circuit: Circuit) -> int:
    """The node that the state comes from."""
    return next(i for i in (circuit.input(Op.DATA), circuit.input(Op.KEY)) if i is not None)


class Part:
    """A run of nodes. Its input is its `inputs` one after another, and so is its output."""

    def __init__(self, circuit: Circuit, nodes: range, name: str, source: Source) -> None:
        self.circuit, self.nodes, self.name = circuit, nodes, name
        graph, flag = circuit.nodes, source.value
        self.round = graph[nodes[0]].round
        self.state_nodes = [i for i in nodes if graph[i].source._value_ & flag]
        read = sorted({j for i in nodes for j in graph[i].operands if j < nodes.start})
        secret = [j for j in read if graph[j].source._value_ & flag]
        secret += [i for i in self.state_nodes if not graph[i].operands]
        first = next((layer.nodes.start for layer in circuit.layers if layer.kind != "key-schedule"), 0)
        self.inputs = secret if source is Source.DATA else [j for j in secret if j >= first] or secret
        self.sides = [j for j in read if j not in self.inputs]  # constants, drawn words and round keys
        users = circuit.users
        self.outputs = [i for i in self.state_nodes if i == circuit.output or (users[i] and users[i][-1] >= nodes.stop)]

    @cached_property
    def links(self) -> list["Part"]:
        """The part as a chain of shorter ones, cut wherever the live values are together as wide as its input."""
        last_use = {j: i for i in self.nodes for j in self.circuit.nodes[i].operands}
        last_use |= dict.fromkeys(self.outputs, self.nodes.stop)
        links: list[Part] = []
        start, live = self.nodes.start, self.inputs
        for i in self.state_nodes:
            before = links[-1].outputs if links else self.inputs
            live = [j for j in dict.fromkeys((*live, i)) if last_use.get(j, j) > i]
            if self._width(live) == self.width or i == self.state_nodes[-1]:
                link = Part(self.circuit, range(start, i + 1), self.name, state_source(self.circuit))
                link.sides = [j for j in sorted(link.inputs + link.sides) if j not in before and j < start]
                link.inputs, link.outputs, start = before, live, i + 1
                links.append(link)
        return links

    @property
    def replaces_state(self) -> bool:
        """Whether its output takes the place of its input. A Feistel function's does not."""
        graph, users = self.circuit.nodes, self.circuit.users
        read_later = any(users[j][-1] >= self.nodes.stop and graph[j].op is not Op.KEY for j in self.inputs)
        return not read_later and self.output_width == self.width

    @property
    def domain(self) -> Domain:
        return self.circuit.nodes[self.inputs[0]].domain

    def _width(self, nodes: Iterable[int]) -> int:
        return sum(self.circuit.nodes[i].length for i in nodes)

    @property
    def width(self) -> int:
        return self._width(self.inputs)

    @property
    def output_width(self) -> int:
        return self._width(self.outputs)

    @property
    def choices(self) -> dict[str, int]:
        """For each drawn rotation, how many different values it has."""
        columns: dict[str, list[tuple[int, ...]]] = {}
        for i in self.state_nodes:
            if isinstance(amount := self.circuit.nodes[i].attribute, Amount):
                columns.setdefault(amount.choice, []).append(amount.options)
        return {name: len(set(zip(*options, strict=False))) for name, options in columns.items()}

    @property
    def drawn_operations(self) -> list[Node]:
        """The operations on the state, additions aside, that change with the nonce."""
        graph = self.circuit.nodes
        return [
            node
            for node in (graph[i] for i in self.state_nodes)
            if node.is_drawn
            or (
                node.op is Op.MULTIPLY
                and any(graph[j].source == Source.NONCE for j in node.operands)
                and not any(j in self.sides and graph[j].source & Source.KEY for j in node.operands)
            )
        ]

    @cached_property
    def signature(self) -> Hashable:
        """What it computes, without its place in the circuit or the names of its drawn values."""
        graph, start = self.circuit.nodes, self.nodes.start
        outer = {j: -1 - place for place, j in enumerate(self.inputs + self.sides)}
        names: dict[str, int] = {}
        constants = [j for j in self.sides if not graph[j].source]
        return (
            tuple((graph[j].domain, graph[j].length) for j in outer),
            tuple(value.tobytes() for value in self._public(constants, {}).values()),
            tuple(
                (
                    node.op._value_,
                    node.length,
                    _key(node.attribute, names),
                    *[outer.get(j, j - start) for j in node.operands],
                )
                for node in graph[start : self.nodes.stop]
            ),
            tuple(outer.get(i, i - start) for i in self.outputs),
        )

    def __hash__(self) -> int:
        return hash(self.signature)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Part) and self.signature == other.signature

    def _public(self, nodes: list[int], draws: clear.Draws) -> dict[int, Values]:
        values = clear.evaluate_nodes(self.circuit, nodes, np.zeros(0), None, draws) if nodes else {}
        return {j: values[j] for j in nodes}

    def __call__(self, x: Values, draws: clear.Draws | None = None) -> Values:
        """The outputs for inputs x of shape (blocks, width). Without `draws`, drawn words count as zero."""
        graph = self.circuit.nodes
        known = Source.NONCE if draws else Source.NONE
        values = self._public([j for j in self.sides if graph[j].source in (Source.NONE, known)], draws or {})
        edges = np.cumsum([graph[j].length for j in self.inputs])[:-1]
        values.update(zip(self.inputs, np.split(x.astype(self.domain.dtype), edges, axis=1), strict=True))
        for i in (*self.sides, *self.nodes):
            node = graph[i]
            if i in values:
                continue
            if (
                i in self.sides
                or node.op in (Op.KEY, Op.NOISE)
                or (node.op is Op.DRAWN and node.attribute not in (draws or {}))
            ):
                values[i] = np.zeros((1, node.length), node.domain.dtype)
            else:
                values[i] = clear.apply(node, [values[j] for j in node.operands], draws or {})
        return np.concatenate([np.broadcast_to(values[i], (len(x), graph[i].length)) for i in self.outputs], axis=1)


def _key(attribute: object, names: dict[str, int]) -> Hashable:
    """An attribute, with each drawn value's name replaced by its number."""
    if attribute is None or isinstance(attribute, int):
        return attribute
    if isinstance(attribute, Amount):
        return names.setdefault(attribute.choice, len(names)), attribute.options
    if isinstance(attribute, np.ndarray):
        return attribute.tobytes()
    if isinstance(attribute, DrawnIndices | DrawnMatrix):
        return names.setdefault(attribute.name, len(names)), replace(attribute, name="")
    return names.setdefault(attribute, len(names)) if isinstance(attribute, str) else repr(attribute)


def _parts(circuit: Circuit, runs: Iterable[Sequence[Layer]]) -> list[Part]:
    source = state_source(circuit)
    parts = [
        Part(circuit, range(run[0].nodes.start, run[-1].nodes.stop), run[0].name if len(run) == 1 else "linear", source)
        for run in runs
    ]
    return [part for part in parts if part.inputs and part.outputs]


def _marked(circuit: Circuit) -> list[Layer]:
    return [layer for layer in circuit.layers if layer.kind != "key-schedule" and layer.nodes]


def layers(circuit: Circuit, kind: str) -> list[Part]:
    """Each marked layer of a kind that acts on the state."""
    return _parts(circuit, ([layer] for layer in _marked(circuit) if layer.kind == kind))


def linear_stages(circuit: Circuit) -> list[Part]:
    """Each run of linear layers that no S-box layer interrupts, as one part."""
    runs = groupby(_marked(circuit), key=lambda layer: layer.kind)
    return _parts(circuit, [list(run) for kind, run in runs if kind == "linear"])


def distinct(parts: Iterable[Part]) -> list[Part]:
    return list(dict.fromkeys(parts))
