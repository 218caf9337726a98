"""What a block of keystream tells of the last non-linear layers."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from analysis.fixed_layers.nonlinear import coefficients, is_power
from analysis.structure.cipher import CipherStructure
from analysis.structure.window import Window
from ciphers.model.circuit import Op
from ciphers.model.domain import Domain, Values
from ciphers.model.linalg import kernel, rank, reduced


@dataclass(frozen=True)
class Ending:
    """A *visible* sum is one of the last layer's outputs that the keystream gives, up to the key that is added."""

    exposed: tuple[int, ...]  # The dimension of the visible sums that cross the last 0, 1, 2... layers linearly.
    hidden: int | None = None  # The elements of the last state that are cut off. None if the last matrix is drawn.
    exponent: int = 1  # Of the pure powers in the last layer.
    single_powers: int = 0  # The powers that are visible.
    paired_powers: int = 0  # The visible sums of two other powers.
    key: Literal["none", "fixed", "scaled", "other"] = "other"  # How the key is added at the end.
    multipliers: int = 0  # The fewest drawn elements that scale it at a visible power,
    pair_multipliers: int = 0  # and at a visible sum of two.


def ending_of(structure: CipherStructure) -> Ending:
    last, field = structure.affine[-1], structure.field
    if last.drawn_nodes:
        return Ending((len(last.targets),))
    visible = reduced(field, matrix_of(structure, last))[1]
    unseen = kernel(field, visible)
    exponent = structure.sboxes[-1].degree
    powers = [i for i, each in enumerate(structure.sboxes[-1].polynomials) if is_power(field, each, exponent)]
    singles, pairs = _light_sums(field, unseen.T[powers])
    key = _added_key(structure)
    multipliers = _multipliers(structure, powers) if key == "scaled" and powers else ()
    return Ending(_exposed(structure, visible), len(unseen), exponent, singles, pairs, key, *multipliers)


def matrix_of(structure: CipherStructure, layer: Window) -> Values:
    """The matrix of a fixed affine layer over the design's field."""
    return layer.linear(np.eye(len(layer.given), dtype=structure.field.dtype), structure.blank).T


def _exposed(structure: CipherStructure, masks: Values) -> tuple[int, ...]:
    field, dimensions = structure.field, [len(masks)]
    for sbox, before in zip(structure.sboxes[::-1], structure.affine[-2::-1], strict=True):
        linear, products = coefficients(sbox)
        free = kernel(field, field.apply(products.T, masks).T)
        if not len(free):
            break
        masks = field.apply(linear.T, field.apply(masks.T, free))
        if not (dimension := rank(field, masks)):
            break
        dimensions.append(dimension)
        if len(before.given):
            masks = field.apply(matrix_of(structure, before).T, masks)
    return tuple(dimensions)


def _light_sums(field: Domain, shares: Values) -> tuple[int, int]:
    """The visible elements, and the visible sums of two others, from each element's share of what is hidden.

    An element is visible if its share is zero, and a sum of two if their shares are proportional.
    """
    rows = shares[shares.any(axis=1)]
    if not len(rows):
        return len(shares), 0
    alike = Counter(row.tobytes() for row in monic(field, rows))
    return len(shares) - len(rows), sum(math.comb(count, 2) for count in alike.values())


def monic(field: Domain, rows: Values) -> Values:
    """Each row is divided by its first entry that is not zero."""
    leading = rows[np.arange(len(rows)), (rows != 0).argmax(axis=1)]
    return field.multiply(rows, field.inverse(leading)[:, None])


def lightest_pair(field: Domain, rows: Values) -> int:
    """The fewest non-zero entries in one row, or in a row plus a multiple of another."""
    inverses, least = field.inverse(rows), int(np.count_nonzero(rows, axis=1).min())
    for i, row in enumerate(rows[:-1]):
        ratios = np.sort(field.multiply(row, inverses[i + 1 :]))  # Entries with one and the same ratio cancel together.
        places = np.broadcast_to(np.arange(ratios.shape[1]), ratios.shape)
        starts = np.maximum.accumulate(np.where(np.diff(ratios, prepend=np.uint64(0)) != 0, places, 0), axis=1)
        cancelled = np.where(ratios != 0, places - starts + 1, 0).max(axis=1)
        least = min(least, int((np.count_nonzero(row | rows[i + 1 :], axis=1) - cancelled).min()))
    return least


def _multipliers(structure: CipherStructure, powers: list[int]) -> tuple[int, int]:
    """The fewest scaled key elements beside a visible power, and beside a visible sum of two.

    Where elements are hidden, the sums are taken with any factors, which can only lower the count.
    """
    field, wires, last, n = structure.field, structure.wires, structure.affine[-1], structure.state
    given = np.concatenate([last.given, np.flatnonzero(last.inside & wires.drawn)])
    pivots, rows = reduced(field, matrix_of(structure, Window(wires, given, last.targets)))
    solved = np.zeros((n, len(given) - n), field.dtype)
    solved[[pivot for pivot in pivots if pivot < n]] = rows[np.array(pivots) < n, n:]
    unseen = kernel(field, rows[:, :n]).T
    alone = [i for i in powers if not unseen[i].any()]
    groups: dict[bytes, list[int]] = {}
    for i, share in zip(powers, monic(field, unseen[powers]) if unseen.size else unseen[powers], strict=True):
        groups.setdefault(share.tobytes(), []).append(i)
    pairs = (lightest_pair(field, solved[group]) for group in groups.values() if len(group) > 1)
    return int(np.count_nonzero(solved[alone], axis=1).min(initial=len(given) - n)), min(pairs, default=len(given) - n)


def _added_key(structure: CipherStructure) -> Literal["none", "fixed", "scaled", "other"]:
    wires, last, key = structure.wires, structure.affine[-1], structure.input
    if not last.inside[key].any():
        return "none"
    scaled = last.inside & wires.drawn
    if not scaled.any():
        return "fixed"
    window = Window(wires, np.concatenate([key, last.given]), last.targets)
    unscaled = window.linear(np.eye(len(key), len(window.given), dtype=structure.field.dtype), structure.blank)
    if unscaled.any() or any(wires.circuit.nodes[index].op is not Op.MULTIPLY for index in wires.nodes_of(scaled)):
        return "other"
    return "scaled"
