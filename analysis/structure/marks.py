"""Marks for a block cipher that come from its graph, in place of those that its author wrote."""

from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from analysis.structure.chain import chain, has_one_field
from ciphers.model.circuit import Circuit, Layer, LayerKind, Op


@lru_cache(maxsize=8)
def remarked(circuit: Circuit) -> Circuit:
    """A round's products make one S-box layer, unless a matrix lies between them. All else on the state is linear."""
    if not has_one_field(circuit) or not circuit.rounds:
        return circuit
    stages, matrices, steps = chain(circuit), 0, {}
    for index in sorted(stages.state):
        matrices += circuit.nodes[index].op is Op.MATRIX
        steps[index] = circuit.nodes[index].round + matrices
    spans = set(stages.spans_by(steps.__getitem__).values())
    places = sorted({place for span in spans for place in span} | {circuit.output + 1})
    layers = []
    for start, stop in pairwise(places):
        kind: LayerKind = "sbox" if (start, stop) in spans else "linear"
        layers.append(Layer(kind, kind, circuit.nodes[stop - 1].round, range(start, stop)))
    number = {index: place for place, layer in enumerate(layers) for index in layer.nodes}
    nodes = tuple(replace(node, layer=number.get(index)) for index, node in enumerate(circuit.nodes))
    return replace(circuit, nodes=nodes, layers=tuple(layers))
