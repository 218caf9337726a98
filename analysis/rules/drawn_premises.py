"""What the counts for drawn layers assume of a generator's form. Each function raises Unsupported with what fails."""

import math

import numpy as np

from analysis.finding import Unsupported
from analysis.keystream.batches import batch_size
from analysis.keystream.constants import check_draws_are_only_summed
from analysis.keystream.dense import drawn_dimension, is_dense
from analysis.keystream.key_paths import added_rank, cut_off, is_added_before_last_draws, key_addition, loaded_rank
from analysis.keystream.samples import draws_of, neighbours
from analysis.rotations.first_layer import first_layer
from analysis.rotations.network import log2_choices, rotation_layers
from analysis.rules.batch_premises import check_rasta_form, check_shared_rotations
from analysis.rules.chi import LEAST_ROUNDS
from analysis.structure.cipher import CipherStructure
from analysis.structure.sbox import Sbox
from analysis.structure.window import Window
from analysis.structure.wires import PUBLIC
from ciphers.model.circuit import Amount, Op
from ciphers.model.domain import Values
from ciphers.model.draws import drawn_name
from ciphers.model.linalg import rank

_TRIAL_SUMS = 4
_SUMS_AN_ELEMENT = 4  # Of the fixed maps in a dense layer over GF(p).
_MOST_MATRICES = 4  # Side by side in one such layer.
_MOST_LAYERS = 1024  # So many first layers are drawn, at most, for the rank of their differences.


def check_form(rounds: CipherStructure, level: float) -> None:
    check_draws_are_only_summed(rounds, rotates_padding=batch_size(rounds) == 1)
    _check_nonlinear_layers(rounds, level)
    if is_added_before_last_draws(rounds):
        raise Unsupported("it adds its key before the last drawn layer, which an attacker can undo without the key")
    _check_key_ranks(rounds)
    if is_dense(rounds):
        _check_key_meets_matrix(rounds)
        _check_truncation_comes_last(rounds)
        _check_few_fixed_sums(rounds)
        _check_large_matrices(rounds, level)
        if rounds.field.size > 2:
            _check_fresh_constants(rounds)
    else:
        _check_rotations(rounds, level)
        first_layer(rounds)  # It raises unless that layer is the network of a later one.
    if rounds.field.size == 2 and batch_size(rounds) > 1:
        check_rasta_form(rounds)
        if not is_dense(rounds):
            check_shared_rotations(rounds)


def _check_nonlinear_layers(rounds: CipherStructure, level: float) -> None:
    kinds = ((each.inverse, each.product_rank, each.partners) for each in rounds.sboxes)
    if rounds.field.size == 2 and len(set(kinds)) > 1:
        raise Unsupported("its non-linear layers are not all alike, and the round rule takes them to be")
    for sbox in set(rounds.sboxes):
        if sbox.degree == 2 and sbox.partners > 2 and _quadratic_rank(sbox) * math.log2(rounds.field.size) < level:
            raise Unsupported("so many of its products share a factor that a short guess may make a layer affine")


def _quadratic_rank(sbox: Sbox) -> int:
    """The highest rank among a few sums of its outputs. It takes half as many guesses to make such a sum affine."""
    field, rng = sbox.field, np.random.default_rng(0)
    forms = np.zeros((_TRIAL_SUMS, sbox.width, sbox.width), field.dtype)
    for output, factors in zip(sbox.polynomials, field.random(rng, (len(sbox.outputs), _TRIAL_SUMS)), strict=True):
        for monomial in (each for each in output if len(each) == 2):
            term = field.multiply(factors, field.array([output[monomial]]))
            forms[:, monomial[0], monomial[1]] = field.add(forms[:, monomial[0], monomial[1]], term)
    return max(rank(field, field.add(form, form.T)) for form in forms)


def _check_key_ranks(rounds: CipherStructure) -> None:
    """The counts take the key elements from the wiring, where some may later be summed into one, or cancel.

    A first layer that loses key elements for which the state has room is found by the tests for singular layers.
    """
    added = rank(rounds.field, key_addition(rounds))
    if rounds.state < loaded_rank(rounds) or (added < added_rank(rounds) and (added or not cut_off(rounds))):
        raise Unsupported("fewer key elements reach its first state, or its output, than its wiring shows")


def _check_truncation_comes_last(rounds: CipherStructure) -> None:
    """What is cut off before the last drawn matrix is the same part of every block's state, and may hide little."""
    last, state = rounds.affine[-1], rounds.state
    if last.drawn_nodes:
        units = np.eye(state, len(last.fixed_part.given), dtype=rounds.field.dtype)
        if rank(rounds.field, last.fixed_part.linear(units, rounds.blank)) < state:
            raise Unsupported("it cuts off a part of its state before the last drawn matrix, and not after it")


def _check_few_fixed_sums(rounds: CipherStructure) -> None:
    """An author could fit a fixed map to the matrices of one nonce, and so undo them.

    Over GF(2) a few sums would plant a trail for a whole batch, so only the last layer may have some, to add the key.
    """
    wires, nodes = rounds.wires, rounds.wires.circuit.nodes
    for j, layer in enumerate(rounds.affine):
        sums = 0
        for index in (each for each in layer.state_nodes if nodes[each].operands and each not in layer.drawn_nodes):
            secret = np.array([wires.stage[ids] > PUBLIC for ids in wires.operands(index)])
            terms = (nodes[index].array != 0) @ secret[0].astype(int) if wires.mixes(index) else secret.sum(axis=0)
            sums += int(np.maximum(terms - 1, 0)[layer.inside[wires.of[index]]].sum())
        if sums > rounds.state * (_SUMS_AN_ELEMENT if rounds.field.size > 2 else j == len(rounds)):
            raise Unsupported(
                f"its affine layer {j} has a fixed map beside the drawn matrix, which may undo that for some nonce"
            )


def _check_large_matrices(rounds: CipherStructure, level: float) -> None:
    """Many small drawn matrices are little more than a diagonal, and leave the mixing to a fixed map."""
    nodes = rounds.wires.circuit.nodes
    names = [drawn_name(nodes[index]) for layer in rounds.affine for index in layer.drawn_nodes]
    if len(set(names)) < len(names):
        raise Unsupported("it uses one drawn matrix in two places")
    counts = {len(layer.drawn_nodes) for layer in rounds.affine}
    is_small = drawn_dimension(rounds) * math.log2(rounds.field.size) < 2 * level
    if max(counts) > _MOST_MATRICES or (max(counts) > 1 and is_small):
        raise Unsupported(
            f"a layer may have at most {_MOST_MATRICES} drawn matrices side by side, each on twice as many bits as the "
            "level. With more or smaller ones, a fixed map does most of the mixing"
        )


def _check_fresh_constants(rounds: CipherStructure) -> None:
    """Without them the rounds may be homogeneous, so that only some degrees occur."""
    wires, nodes, seen = rounds.wires, rounds.wires.circuit.nodes, set[int]()
    draws = draws_of(rounds.design, neighbours(rounds.design)[0])
    for j, layer in enumerate(rounds.affine[:-1], 1):
        words = [index for index in layer.nodes if nodes[index].op is Op.DRAWN and index not in seen]
        seen.update(words)
        window = Window(wires, np.concatenate([*(wires.of[index] for index in words), layer.given]), layer.targets)
        units = np.eye(len(window.given) - len(layer.given), len(window.given), dtype=rounds.field.dtype)
        if not words or rank(rounds.field, window.linear(units, draws)) < rounds.state:
            raise Unsupported(f"no new drawn constant reaches the whole input of its non-linear layer {j}")


def _check_key_meets_matrix(rounds: CipherStructure) -> None:
    wires, first = rounds.wires, rounds.affine[0]
    if wires.ancestors(first.targets, first.inside & wires.drawn)[rounds.input].any():
        raise Unsupported("a part of its key goes round the first drawn matrix, and so is the same in every block")


def _check_rotations(rounds: CipherStructure, level: float) -> None:
    """A search of nonces must not make the layers repeat sooner than the number of their draws says."""
    nodes, first = rounds.wires.circuit.nodes, rounds.affine[0]
    if not first.drawn_nodes or not all(isinstance(nodes[index].attribute, Amount) for index in first.drawn_nodes):
        raise Unsupported("its first affine layer is not a layer of drawn rotations, as the others are")
    for network in {layer.network for layer in rotation_layers(rounds)}:
        amounts = ([gate.amounts for gate in network.gates if gate.choice == c] for c in range(len(network.options)))
        if [len(set(zip(*each, strict=True))) for each in amounts] != network.options:
            raise Unsupported("one of its choices lists a rotation twice, and the counts take all to be equally likely")
    choices = [log2_choices(rounds, j) for j in range(len(rounds) + 1)]
    # Too few rounds fail anyway, and a gap would keep the verdict from recommending more.
    if min(choices) < level / 4 or (sum(choices) < 2 * level and len(rounds) >= LEAST_ROUNDS):
        raise Unsupported(
            f"one of its layers has only 2^{min(choices):.0f} draws, and all together 2^{sum(choices):.0f}, so a "
            "search of nonces may find many blocks that share them"
        )
    gates = (nodes[index].held(Amount) for index in first.drawn_nodes)
    options = {each.choice: len(each.options) for each in gates}
    rng, count = np.random.default_rng(0), min(rounds.state, _MOST_LAYERS)
    key = rounds.field.random(rng, (1, len(rounds.input)))
    drawn = {name: rng.integers(bound, size=count) for name, bound in options.items()}
    states = _first_states(rounds, key, drawn)
    if 4 * rank(rounds.field, states ^ states[:1]) < 3 * count:
        raise Unsupported("the drawn rotations of its first affine layer leave much of the state as it is")
    if _log2_distinct(rounds, key, options, rng) < min(choices[0] - 1, 2 * level):
        raise Unsupported("different draws give the same first affine layer, so it repeats sooner than is counted")


def _log2_distinct(rounds: CipherStructure, key: Values, options: dict[str, int], rng: np.random.Generator) -> float:
    """Each choice is changed alone, and counts for the states that no choice before it gave."""
    base = {name: rng.integers(bound) for name, bound in options.items()}
    owners = np.repeat(list(options), list(options.values()))
    changed = np.concatenate([np.arange(bound) for bound in options.values()])
    states = _first_states(rounds, key, {name: np.where(owners == name, changed, base[name]) for name in options})
    new = owners[np.unique(np.packbits(states, axis=1), axis=0, return_index=True)[1]]
    return sum(math.log2(np.count_nonzero(new == name) + (at > 0)) for at, name in enumerate(options))


def _first_states(rounds: CipherStructure, key: Values, choices: dict[str, Values]) -> Values:
    """The input of the first non-linear layer under one key, without constants, as a row for each draw."""
    window, count = Window(rounds.wires, rounds.input, rounds.affine[0].targets), len(next(iter(choices.values())))
    return window(key.repeat(count, axis=0), {**rounds.blank, **choices})
