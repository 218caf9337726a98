"""What hides the last state from the keystream. Each function raises Unsupported if a layer may come off too cheaply.

The counts take off one layer where they can, and do not look at what lies behind it. So a design passes only in two
forms, in which no layer comes off without a guess or a search: chains under a truncation, and powers under a round key
that the nonce scales.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from analysis.finding import Unsupported
from analysis.fixed_layers.ending import Ending
from analysis.fixed_layers.forward import SPARE_ROWS
from analysis.fixed_layers.matrices import affine_layers, mixing_layers
from analysis.fixed_layers.nonlinear import chain_places, own_inputs, preimages
from analysis.structure.cipher import CipherStructure
from ciphers.model.domain import Domain, Values
from ciphers.model.linalg import kernel, rank, ranks, to_digits


def check_ending(structure: CipherStructure, ending: Ending, level: float, rng: np.random.Generator) -> str:
    """Returns a sentence that says what hides the last state."""
    field, last = structure.field, affine_layers(structure)[-1]
    if rank(field, last.state) < len(last.state):
        raise Unsupported("some of its outputs are sums of others")
    if places := chain_places(structure.sboxes[-1]):
        return _truncated(structure, places, level, rng)
    fewest = min(ending.multipliers, ending.pair_multipliers)
    # A search of nonces can remove some of them, and a guess the others. A sum of two serves in fewer blocks.
    if min(ending.multipliers / 2, fewest / 1.5) * math.log2(field.size) < level:
        raise Unsupported(f"only {fewest} elements of its last round key hide a sum of one or two of its last powers")
    return f"The last round key adds at least {fewest} key elements to each sum of one or two of the last powers"


def _truncated(structure: CipherStructure, places: list[int], level: float, rng: np.random.Generator) -> str:
    field, unseen = structure.field, kernel(structure.field, affine_layers(structure)[-1].state)
    if (bits := len(unseen) * math.log2(field.size)) < level:
        raise Unsupported(f"a last Feistel layer must be hidden by a truncation, and only {bits:.0f} bits are cut off")
    guesses = min(len(unseen), math.ceil(2 * level / math.log2(field.size)))
    _check_stretches(field, unseen.T[places], guesses)
    inputs, before = np.array(own_inputs(structure.sboxes[-1]))[places], chain_places(structure.sboxes[-2])
    _check_layer_before(field, mixing_layers(structure)[-1].inverse.matrix[before][:, inputs], guesses)
    columns = structure.state * field.degree
    hidden = field.random(rng, (columns + SPARE_ROWS, len(unseen)))
    y = field.add(field.apply(unseen.T, hidden), field.random(rng, (1, structure.state)))
    x = preimages(structure.sboxes[-1], y)
    differences = to_digits(field, field.subtract(x[1:], x[:1])).astype(Domain(field.p).dtype)
    if relations := (columns - rank(Domain(field.p), differences)) / field.degree:
        raise Unsupported(f"a block of keystream implies {relations:g} linear equations on the last layer's input")
    return (
        f"Without a guess of the {len(unseen)} elements that are cut off, the keystream gives no linear equation on "
        "the input of the last non-linear layer"
    )


def _longest_stretch(guesses: int) -> int:
    """The most elements in a row of the last chain that so many guesses may undo."""
    return 2 * guesses + 3


def _check_stretches(field: Domain, shares: Values, guesses: int) -> None:
    """`shares` has a row for each output of the last chain, with its share of each hidden element."""
    for needed in range(1, guesses + 1):
        length = min(len(shares), _longest_stretch(needed - 1) + 1)
        if (found := int(ranks(field, sliding_window_view(shares, length, axis=0)).min())) < needed:
            raise Unsupported(
                f"{length} elements in a row of its last layer depend on only {found} of the hidden elements, "
                "so a short guess undoes that part"
            )


def _check_layer_before(field: Domain, inverse: Values, guesses: int) -> None:
    """A stretch of the last chain that is undone does not help to undo a stretch of the chain before it.

    `inverse` leads from the one to the other. Its rows must stay independent without the columns of any such stretch.
    """
    n = len(inverse)
    known = min(_longest_stretch(guesses - 1), n // 4)
    rows = sliding_window_view(inverse, min(guesses, n // 4 or 1), axis=0)
    for start in range(0, n, max(1, known)):  # Every stretch lies within one of these pairs of stretches.
        blocks = np.delete(rows, slice(start, start + 2 * known), axis=1).transpose(0, 2, 1)
        if (found := int(ranks(field, blocks).min())) < rows.shape[2]:
            raise Unsupported(
                f"{rows.shape[2]} elements in a row of its last layer but one follow from a short stretch of the last "
                f"and {found} guesses"
            )
