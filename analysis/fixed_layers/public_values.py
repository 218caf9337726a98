"""What the sampler lets an attacker do: count through the draws, or search for zeros in them."""

from contextlib import suppress
from functools import reduce

import numpy as np

from analysis.structure.cipher import CipherStructure
from analysis.structure.wires import PUBLIC
from ciphers.design import Block, Design
from ciphers.model.circuit import Op
from ciphers.model.domain import Values
from ciphers.sampling.draws import Uniform
from fhe_common.errors import InputError

_NUMBER_BITS = 64
_TRIALS = 4


def _words(design: Design, numbers: list[int]) -> Values:
    """All drawn words of these blocks of one message, as a row for each block."""
    draws = design.draw([Block(0, number) for number in numbers])
    return np.hstack([np.reshape(draws[name], (len(numbers), -1)) for name in design.drawn]).astype(design.domain.dtype)


def _is_affine_in_draws(structure: CipherStructure) -> bool:
    """Whether the draws are words of the field, whose sums are added to the state or scale the key once."""
    wires, nodes = structure.wires, structure.wires.circuit.nodes
    public = wires.nodes_of(wires.used & wires.varies & (wires.stage == PUBLIC))
    scaled = (ids for index in wires.nodes_of(wires.used & wires.drawn) for ids in wires.operands(index))
    return (
        not any(node.is_drawn for node in nodes)
        and not any((wires.varies[ids] & (wires.stage[ids] > PUBLIC)).any() for ids in scaled)
        and all(nodes[index].op in (Op.DRAWN, Op.ADD, Op.SUBTRACT, Op.MATRIX) for index in public)
    )


def counter_bits(structure: CipherStructure) -> int:
    """The low bits of the block number in which all draws are affine, as far as random numbers tell."""
    design, field, rng, bits = structure.design, structure.field, np.random.default_rng(0), 1
    if not _is_affine_in_draws(structure):
        return 0
    with suppress(InputError, OverflowError):  # The sampler takes no larger number.
        first, step = _words(design, [0, 1])
        steps = [field.subtract(step, first)]
        while bits < _NUMBER_BITS:
            steps.append(field.subtract(_words(design, [1 << bits])[0], first))
            numbers = [1 << bits | int(low) | 1 for low in rng.integers(1 << bits, size=_TRIALS)]
            sums = [reduce(field.add, (s for i, s in enumerate(steps) if number >> i & 1), first) for number in numbers]
            if not steps[-1].any() or not np.array_equal(_words(design, numbers), sums):
                break
            bits += 1
    return bits if bits > 1 else 0


def counts_along_a_line(structure: CipherStructure, bits: int) -> int:
    """How many of those bits move the draws along one line of GF(p), as an integer does."""
    if not bits or structure.field.p == 2:
        return 0
    field, words = structure.field, _words(structure.design, [0, *(1 << i for i in range(bits))])
    steps = field.subtract(words[1:], words[:1])
    doubles = (field.add(steps[:-1], steps[:-1]) == steps[1:]).all(axis=1)
    return min(1 + int(np.append(doubles, False).argmin()), field.bits)


def first_diagonal(structure: CipherStructure) -> tuple[int, bool]:
    """The key elements that enter the first layer only through a drawn word, and whether an entry can be zero."""
    wires, first, sampler = structure.wires, structure.affine[0], structure.design.xof_sampler
    nodes = wires.circuit.nodes
    if sampler is None or not first.drawn_nodes or any(nodes[i].op is not Op.MULTIPLY for i in first.drawn_nodes):
        return 0, False
    products = first.inside & wires.drawn
    if wires.ancestors(first.targets, products)[structure.input].any():
        return 0, False
    read = np.concatenate([ids for index in first.drawn_nodes for ids in wires.operands(index)])
    names = {nodes[i].attribute for i in wires.nodes_of(wires.ancestors(read)) if nodes[i].op is Op.DRAWN}
    with_zeros = {draw.name for draw in sampler.draws if isinstance(draw, Uniform) and not draw.non_zero}
    if np.count_nonzero(products) > len(structure.input):
        return 0, False
    return int(np.count_nonzero(products)), bool(names & with_zeros)
