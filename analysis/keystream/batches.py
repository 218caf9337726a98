"""Which blocks of a keystream generator share their linear layers, and what is left to tell them apart.

The blocks that share them form a *batch*. It is read from the sampler's data: a stream whose seed has no block number
serves all blocks of a nonce, and one that has no nonce either serves all blocks for ever.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from analysis.keystream.samples import draws_of, neighbours
from analysis.structure.cipher import CipherStructure, LinearLayer
from analysis.structure.wires import PUBLIC
from ciphers.design import Block
from ciphers.model import bitsliced
from ciphers.model.circuit import Node, Op
from ciphers.model.domain import Values
from ciphers.model.draws import drawn_name
from ciphers.model.linalg import is_monomial, pack, unpack

_CUBE = 8  # The blocks in which a counter is looked for.


def linear_draws(rounds: CipherStructure, layer: LinearLayer) -> set[str]:
    """The names of the drawn values that pick the linear part of an affine layer."""
    wires, nodes = rounds.wires, rounds.wires.circuit.nodes
    names = {drawn_name(nodes[index]) for index in layer.drawn_nodes if nodes[index].is_drawn}
    operands = (ids for index in layer.drawn_nodes for ids in wires.operands(index))
    if factors := [ids[public] for ids in operands if (public := wires.stage[ids] == PUBLIC).any()]:
        sources = (nodes[index] for index in wires.nodes_of(wires.ancestors(np.concatenate(factors))))
        names |= {drawn_name(node) for node in sources if node.op is Op.DRAWN or node.is_drawn}
    return names


def is_fixed(rounds: CipherStructure, layer: LinearLayer) -> bool:
    """Whether the linear part of the layer is the same for every nonce and block."""
    sampler = rounds.design.xof_sampler
    return linear_draws(rounds, layer) <= (sampler.fixed if sampler else set())


@lru_cache(maxsize=8)
def batch_size(rounds: CipherStructure) -> float:
    """The most blocks that share a linear layer. Blocks that share some layers are taken to share all."""
    design = rounds.design
    if all(is_fixed(rounds, layer) for layer in rounds.affine):
        return math.inf
    if design.shared_draws and any(linear_draws(rounds, layer) & design.shared_draws for layer in rounds.affine):
        return design.blocks_per_nonce or math.inf
    return 1


def fresh_constants(rounds: CipherStructure) -> tuple[int, ...]:
    """For each non-linear layer, how many bits that differ within a batch first enter before it, up to the state."""
    wires, nodes, shared = rounds.wires, rounds.wires.circuit.nodes, rounds.design.shared_draws
    seen: dict[str, Values] = {}
    counts = []
    for layer in rounds.affine[:-1]:
        before = sum(map(np.count_nonzero, seen.values()))
        for index in layer.nodes:
            if nodes[index].op is Op.DRAWN and (name := drawn_name(nodes[index])) not in shared:
                seen[name] = layer.inside[wires.of[index]] | seen.get(name, False)
        counts.append(min(rounds.state, int(sum(map(np.count_nonzero, seen.values())) - before)))
    return tuple(counts)


def constants_gap(rounds: CipherStructure) -> str | None:
    """Why the blocks of a batch may be closer to each other than fresh constants on the whole state would make them.

    The last layer needs no constant. Any other public term in it could be fitted to cancel what the salt hashes.
    """
    seen = set[int]()
    for j, layer in enumerate(rounds.affine):
        words = _own_words(rounds, layer)
        if j == len(rounds) and not words:
            break
        if seen.intersection(words) or constant_places(rounds, layer) is None:
            return (
                f"its blocks share their linear layers, and affine layer {j} does not end by adding a constant of each "
                "block's own to the whole state, as one drawn word"
            )
        seen.update(words)
    return None


def _own_words(rounds: CipherStructure, layer: LinearLayer) -> list[int]:
    """The nodes of the drawn words in it that differ within a batch."""
    nodes, shared = rounds.wires.circuit.nodes, rounds.design.shared_draws
    return [index for index in layer.nodes if nodes[index].op is Op.DRAWN and drawn_name(nodes[index]) not in shared]


@lru_cache(maxsize=64)
def constant_places(rounds: CipherStructure, layer: LinearLayer) -> Values | None:
    """For each output, the bit of the layer's one drawn word that is added to it last; None if there is no such word.

    An author could fit any other map to the constants of one nonce's blocks.
    """
    design, wires, n = rounds.design, rounds.wires, rounds.state
    if len(words := _own_words(rounds, layer)) != 1:
        return None
    own, stop = wires.of[words[0]], wires.flags(layer.given)
    is_rotated = any(wires.ancestors(wires.of[index], stop)[own].any() for index in layer.drawn_nodes)
    if is_rotated or not len(own) == len(layer.targets) == n:
        return None
    draws, units = draws_of(design, neighbours(design)[0]), pack(np.eye(n, n + 1, 1, np.uint8)).T

    def step(node: Node, operands: Sequence[Values]) -> Values:
        return units if node is wires.circuit.nodes[words[0]] else bitsliced.apply(node, operands, draws)

    offsets = unpack(layer(np.zeros((len(units), len(layer.given)), np.uint64), draws, step=step).T, n + 1)
    matrix = offsets[:, 1:] ^ offsets[:, :1]
    return matrix.argmax(axis=1) if is_monomial(matrix) else None


def counts_its_blocks(rounds: CipherStructure) -> bool:
    """Whether real blocks of a message have the same linear layers, and constants that are affine in their numbers."""
    design = rounds.design
    count = min(_CUBE, design.blocks_per_nonce or _CUBE)
    if rounds.field.size != 2 or count < 4:
        return False
    linear = {name for layer in rounds.affine for name in linear_draws(rounds, layer)}
    first, second = (draws_of(design, block) for block in neighbours(design)[:2])
    if not all(np.array_equal(first[name], second[name]) for name in linear):  # Wide matrices are slow to draw.
        return False
    draws = {name: np.asarray(values) for name, values in design.draw([Block(0, i) for i in range(count)]).items()}
    if any((draws[name] != draws[name][0]).any() for name in linear):
        return False
    varied = [draws[name] for name in design.drawn if (draws[name] != draws[name][0]).any()]
    sums = (np.bitwise_xor.reduce(each.reshape(count // 4, 4, -1), axis=1) for each in varied)
    return bool(varied) and not any(each.any() for each in sums)
