"""Whether the first affine layer is one of the later networks, applied to a state that is loaded from the key.

The other checks on rotations read the networks after the first non-linear layer. What they show for every draw, such as
invertibility, holds for the first layer only if it is the same network.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from analysis.finding import Unsupported
from analysis.keystream.key_paths import loaded_rank
from analysis.rotations.network import RotationLayer, rotation_layers
from analysis.structure.cipher import CipherStructure
from analysis.structure.window import Window
from analysis.structure.wires import Ids
from ciphers.model.circuit import Amount
from ciphers.model.domain import GF2, Values
from ciphers.model.linalg import Span, as_integers, rank

_PROBES = 64
_AT_ONCE = 511  # So many input bits are evaluated together, which bounds the memory.


class FirstLayer(NamedTuple):
    """`layer` has the first layer's choices and outputs, and the inputs of the later layer that it matches."""

    layer: RotationLayer
    loading: Values  # Entry [i, k, t] says whether key bit i is loaded into bit t of word k.


class _CutLayer:
    """A layer cut at its drawn rotations: from its input and their results, to their operands and its output."""

    def __init__(self, rounds: CipherStructure, j: int, inputs: Ids) -> None:
        wires, layer = rounds.wires, rounds.affine[j]
        gates = {at: held for at in layer.nodes if isinstance(held := wires.circuit.nodes[at].attribute, Amount)}
        self.names = names = list(dict.fromkeys(each.choice for each in gates.values()))
        self.amounts = [(names.index(each.choice), each.options, len(wires.of[at])) for at, each in gates.items()]
        self._inputs, self._blank = len(inputs), rounds.blank
        given = np.concatenate([inputs, *(wires.of[at] for at in gates)])
        self._window = Window(wires, given, np.concatenate([*(wires.operands(at)[0] for at in gates), layer.targets]))
        rotated = len(given) - len(inputs)
        probes = GF2.random(np.random.default_rng(0), (_PROBES, rotated))
        images = self._window.linear(np.pad(probes, ((0, 0), (len(inputs), 0))), self._blank)
        # The outputs are sorted by how they depend on the rotations, which no relabelling of the state changes.
        self.outputs = np.lexsort(images[:, rotated:])
        self._order = np.r_[:rotated, rotated + self.outputs]
        self.of_rotations = images[:, self._order]

    def of_inputs(self) -> Iterator[int]:
        """The image of each input bit, as an integer."""
        for start in range(0, self._inputs, _AT_ONCE):
            units = np.eye(min(_AT_ONCE, self._inputs - start), len(self._window.given), start, np.uint8)
            yield from as_integers(self._window.linear(units, self._blank).T[self._order].T)


@lru_cache(maxsize=8)
def first_layer(rounds: CipherStructure) -> FirstLayer:
    """Raises Unsupported if it matches no later layer."""
    first = _CutLayer(rounds, 0, rounds.input)
    for j, layer in {each.network: (j, each) for j, each in enumerate(rotation_layers(rounds), 1)}.values():
        later = _CutLayer(rounds, j, rounds.affine[j].given)
        if first.amounts != later.amounts or not np.array_equal(first.of_rotations, later.of_rotations):
            continue
        span, loading = Span(), np.zeros((len(rounds.input), rounds.state), np.uint8)
        if any(span.add(image) is not None for image in later.of_inputs()):
            continue
        sums = [span.add(image) for image in first.of_inputs()]
        if None not in sums:
            for row, places in zip(loading, sums, strict=True):
                row[places] = 1
            if rank(GF2, loading) == min(rounds.state, loaded_rank(rounds)):
                choices = tuple(first.names[later.names.index(name)] for name in layer.choices)
                outputs = first.outputs[np.argsort(later.outputs)][layer.outputs]
                return FirstLayer(replace(layer, choices=choices, outputs=outputs), loading[:, layer.inputs])
    raise Unsupported("its first affine layer is not the network of a later one, and may be singular for rare draws")
