"""How much of the key enters the first round, and how much hides the last state."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from analysis.keystream.samples import draws_of, neighbours
from analysis.structure.cipher import CipherStructure
from analysis.structure.window import Window
from analysis.structure.wires import Ids
from ciphers.model import bitsliced
from ciphers.model.circuit import Node, Op
from ciphers.model.domain import Values
from ciphers.model.linalg import echelon, rank

_MOST_KEYS = 1100  # above any security level
_MOST_VALUES = 2**28


def loaded_rank(rounds: CipherStructure) -> int:
    """The independent key elements that reach the first drawn operations."""
    return _entering_rank(rounds, range(1))


def added_rank(rounds: CipherStructure) -> int:
    """The independent key elements that enter after the first round. Whoever undoes the rounds needs only those."""
    return _entering_rank(rounds, range(1, len(rounds) + 1))


def cut_off(rounds: CipherStructure) -> int:
    """The elements of the last state that a truncation hides."""
    return max(0, rounds.state - len(rounds.affine[-1].targets))


def entering_wires(rounds: CipherStructure, layers: range) -> Ids:
    """The fixed linear functions of the key that meet the nonce or the state in these affine layers."""
    wires = rounds.wires
    inside = np.logical_or.reduce([rounds.affine[j].inside for j in layers])
    of_key = ~wires.varies & (wires.stage == 0)
    meeting = inside & ~of_key & (wires.stage >= 0)
    read = [wires.read_by(index, meeting[wires.spans[index]]) for index in wires.nodes_of(meeting)]
    return np.flatnonzero(wires.flags(np.concatenate([*(rounds.affine[j].targets for j in layers), *read])) & of_key)


@lru_cache(maxsize=16)
def _entering_rank(rounds: CipherStructure, layers: range) -> int:
    wires, key = rounds.wires, rounds.input
    inside = np.logical_or.reduce([rounds.affine[j].inside for j in layers])
    if not inside[key].any():
        return 0
    loaded = wires.flags(entering_wires(rounds, layers))
    if np.array_equal(loaded[key], inside[key]):
        return int(np.count_nonzero(loaded[key]))
    loading = Window(wires, key, np.flatnonzero(loaded))
    if rounds.field.size > 2:
        return rank(rounds.field, loading.linear(np.eye(len(key), dtype=rounds.field.dtype), rounds.blank))

    def step(node: Node, operands: Sequence[Values]) -> Values:
        return -node.array.astype(object)[None] if node.op is Op.CONSTANT else bitsliced.apply(node, operands, {})

    # Each wire as an integer with a bit for each key element; a loading is sparse, so these reduce quickly.
    forms = loading(np.array([[1 << i for i in range(len(key))]], object), {}, step=step)[0]
    return len(echelon(~form if form < 0 else form for form in forms))


@lru_cache(maxsize=8)
def hidden_bits(rounds: CipherStructure, enough: int) -> float:
    """What must be guessed to get the last state from a block: its part that is cut off, and the key that is added.

    The count may stop once it reaches `enough` bits.
    """
    last, field, key = rounds.affine[-1], rounds.field, rounds.input
    elements = cut_off(rounds)
    if last.inside[key].any():
        count = 40 + min(len(key), math.ceil(enough / math.log2(field.size)))
        keys = field.random(np.random.default_rng(0), (count, len(key)))
        wires, design = rounds.wires, rounds.design
        added = last.inside & (wires.stage == 0)
        if (added & wires.drawn).any() or is_added_before_last_draws(rounds):
            draws = draws_of(design, neighbours(design)[0])
        else:
            draws = rounds.blank
        state = rounds.affine[-1].fixed_part.given if draws is rounds.blank else last.given
        window = Window(wires, np.concatenate([key, state]), last.targets)
        elements += rank(field, window.linear(np.pad(keys, ((0, 0), (0, len(state)))), draws))
    return elements * math.log2(field.size)


@lru_cache(maxsize=2)
def key_addition(rounds: CipherStructure) -> Values:
    """What the last layer of a real block adds to the output, as a row for each key element."""
    key, last = rounds.input, rounds.affine[-1]
    ending = Window(rounds.wires, np.concatenate([key, last.given]), last.targets)
    units = np.eye(len(key), len(ending.given), dtype=rounds.field.dtype)
    return ending.linear(units, draws_of(rounds.design, neighbours(rounds.design)[0]))


def is_added_before_last_draws(rounds: CipherStructure) -> bool:
    """Whether the key is added before a drawn operation of the last layer."""
    wires, last = rounds.wires, rounds.affine[-1]
    read = [ids for gate in rounds.affine[-1].drawn_nodes for ids in wires.operands(gate)]
    return bool(read) and bool(wires.ancestors(np.concatenate(read), wires.flags(last.given))[rounds.input].any())


def last_keyed_layer(rounds: CipherStructure) -> int:
    """The last j below r at which the key enters A_j."""
    return max((j for j, layer in enumerate(rounds.affine[:-1]) if layer.inside[rounds.input].any()), default=0)


def keeps_the_key(rounds: CipherStructure) -> bool:
    """Whether a real first layer loses nothing of the loaded key, as far as a bounded number of keys can tell."""
    window, design = Window(rounds.wires, rounds.input, rounds.affine[0].targets), rounds.design
    wanted = min(rounds.state, loaded_rank(rounds), _MOST_KEYS, _MOST_VALUES // len(window.ids))
    keys = rounds.field.random(np.random.default_rng(0), (wanted + 40, len(window.given)))
    return rank(rounds.field, window.linear(keys, draws_of(design, neighbours(design)[0]))) >= wanted
