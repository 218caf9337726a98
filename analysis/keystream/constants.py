"""What a keystream generator may do with its drawn words before they meet the key or the state."""

import numpy as np

from analysis.finding import Unsupported
from analysis.structure.cipher import CipherStructure
from analysis.structure.wires import PUBLIC
from ciphers.model.circuit import Op


def check_draws_are_only_summed(structure: CipherStructure, rotates_padding: bool = False) -> None:
    """A power or a product of drawn values could act in rare blocks alone, which no sample of blocks would show.

    With `rotates_padding`, a drawn rotation may act on fixed words, such as the zeros that fill up a short key.
    """
    wires, nodes = structure.wires, structure.wires.circuit.nodes
    words = np.isin(wires.node, [index for index, node in enumerate(nodes) if node.op is Op.DRAWN])
    for index in wires.nodes_of(public := wires.used & wires.varies & (wires.stage == PUBLIC)):
        node, own = nodes[index], public[wires.spans[index]]
        if node.is_drawn:
            allowed = rotates_padding and node.op is Op.ROTATE and not wires.ancestors(wires.of[index])[words].any()
        elif node.op is Op.MULTIPLY:
            allowed = not np.all(wires.carried(index, wires.varies, False), axis=0)[own].any()
        else:
            allowed = node.op in (Op.DRAWN, Op.ADD, Op.SUBTRACT, Op.MATRIX)
        if not allowed:
            raise Unsupported("it does more with its drawn values than to sum them")
