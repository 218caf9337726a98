"""An affine layer over GF(2) that commutes with rotating all its words, as a network of drawn rotations.

Its *atoms* are its input words and the outputs of its drawn rotations, the *gates*. What a gate rotates, and each
output word, is a fixed sum of rotations of earlier atoms: a *form*. The words are the orbits of the wires under the
symmetry that the gates define, and the forms are read off by evaluation, so neither depends on the spelling.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from analysis.finding import Unsupported
from analysis.structure.cipher import CipherStructure
from analysis.structure.window import Window
from analysis.structure.wires import Ids
from ciphers.model.circuit import Amount, Op
from ciphers.model.domain import Values

Form = tuple[tuple[int, tuple[int, ...]], ...]  # (atom, offsets): position t reads the atom at t + each offset

_NO_SYMMETRY = "its drawn rotations do not act on whole words of a layer that commutes with them"


def times(polynomial: int, powers: Sequence[int], word: int) -> int:
    """Its product with a sum of powers of X below `word`, modulo X^word + 1. Bit i is the coefficient of X^i."""
    total = 0
    for power in powers:
        total ^= polynomial << power
    return (total ^ total >> word) & ((1 << word) - 1)


def best_shift(terms: Iterable[tuple[int, int]], others: Counter[tuple[int, int]], word: int) -> int:
    """The least rotation that takes the most of these pairs of an atom and an offset to ones of the others."""
    offsets = defaultdict(list)
    for atom, offset in terms:
        offsets[atom].append(offset)
    votes = Counter({0: 0})
    for (atom, there), count in others.items():
        for here in offsets.get(atom, ()):
            votes[(there - here) % word] += count
    return max(sorted(votes), key=votes.__getitem__)


@dataclass(frozen=True)
class Gate:
    choice: int
    amounts: tuple[int, ...]  # for each option of the choice
    form: Form


@dataclass(frozen=True)
class Network:
    word: int
    inputs: int  # atoms 0 to inputs - 1; the gates follow
    gates: tuple[Gate, ...]
    outputs: tuple[Form, ...]

    @cached_property
    def options(self) -> list[int]:
        """How many each choice has."""
        return list({gate.choice: len(gate.amounts) for gate in self.gates}.values())

    @cached_property
    def levels(self) -> list[list[int]]:
        """The gates' atoms, by the number of gates on the longest path to them."""
        depths = [0] * self.inputs
        for gate in self.gates:
            depths.append(1 + max((depths[atom] for atom, _ in gate.form), default=0))
        return [[atom for atom, at in enumerate(depths) if at == depth] for depth in range(1, max(depths) + 1)]

    def is_cut_from(self, whole: "Network") -> bool:
        """Whether it is that network, with some or all of its output words."""
        return self.gates == whole.gates and Counter(self.outputs) <= Counter(whole.outputs)

    def transposed(self, picked: Sequence[int]) -> list[list[int]]:
        """Entry [k][atom] is the mask on that atom, as a polynomial, of the mask 1 on output word k."""
        rows = []
        for form in self.outputs:
            masks = [0] * (self.inputs + len(self.gates))
            self._spread(masks, form, 1)
            for atom, gate in reversed(list(enumerate(self.gates, self.inputs))):
                if masks[atom]:
                    self._spread(masks, gate.form, times(masks[atom], [gate.amounts[picked[gate.choice]]], self.word))
            rows.append(masks)
        return rows

    def _spread(self, masks: list[int], form: Form, mask: int) -> None:
        for atom, offsets in form:
            masks[atom] ^= mask if offsets == (0,) else times(mask, offsets, self.word)


@dataclass(frozen=True, eq=False)
class RotationLayer:
    network: Network
    choices: tuple[str, ...]
    inputs: Ids  # (words, word): the places in y
    outputs: Ids  # the places in the next x, or in the keystream


def log2_choices(rounds: CipherStructure, j: int) -> float:
    """log2 of the number of ways to draw the rotations of A_j; infinite if it draws other linear maps."""
    columns: dict[str, list[tuple[int, ...]]] = {}
    for index in rounds.affine[j].drawn_nodes:
        if not isinstance(amount := rounds.wires.circuit.nodes[index].attribute, Amount):
            return math.inf
        columns.setdefault(amount.choice, []).append(amount.options)
    return sum(math.log2(len(set(zip(*options, strict=False)))) for options in columns.values())


@lru_cache(maxsize=8)
def rotation_layers(rounds: CipherStructure) -> list[RotationLayer]:
    """A_1 to A_r. Raises Unsupported unless all are networks on words of one length."""
    layers = [_layer(rounds, j) for j in range(1, len(rounds) + 1)]
    if len({layer.network.word for layer in layers}) > 1:
        raise Unsupported("its layers rotate words of different lengths")
    return layers


def _layer(rounds: CipherStructure, j: int) -> RotationLayer:
    window, graph, gates = rounds.affine[j], rounds.wires.circuit.nodes, rounds.affine[j].drawn_nodes
    if not gates:
        raise Unsupported(f"the nonce does not change the linear layer after round {j}")
    if rounds.field.size != 2 or any(graph[index].op is not Op.ROTATE for index in gates):
        raise Unsupported("its drawn layers are neither dense matrices nor networks of rotations over GF(2)")
    s = graph[gates[0]].length
    if any(graph[index].length != s for index in gates):
        raise Unsupported(_NO_SYMMETRY)
    following = _symmetry(window, gates)
    inputs, outputs = (_orbits(following, window.number[ids], s) for ids in (window.given, window.targets))
    rotated = np.arange(len(gates) * s).reshape(-1, s)
    atoms = np.vstack([inputs, rounds.state + rotated])
    forms = _forms(rounds, j, atoms, np.vstack([rotated, rotated.size + outputs]))
    amounts = [graph[index].held(Amount) for index in gates]
    names = list(dict.fromkeys(amount.choice for amount in amounts))
    made = (Gate(names.index(each.choice), each.options, form) for each, form in zip(amounts, forms, strict=False))
    network, input_starts, output_starts = _aligned(Network(s, len(inputs), tuple(made), tuple(forms[len(gates) :])))
    inputs, outputs = (
        np.take_along_axis(words, (np.arange(s) + np.array(starts)[:, None]) % s, axis=1) if any(starts) else words
        for words, starts in ((inputs, input_starts), (outputs, output_starts))
    )
    return RotationLayer(network, tuple(names), inputs, outputs)


@lru_cache(maxsize=256)
def _aligned(network: Network) -> tuple[Network, list[int], list[int]]:
    """The network with each input and output word starting where the bits that it sums lie in one position.

    An orbit has no first wire, so where a word starts is otherwise an accident of the spelling.
    """
    s, inputs = network.word, range(network.inputs)

    def starts(rows: list[list[tuple[int, int]]]) -> list[int]:
        seen, found = Counter({(atom, 0): 1 for row in rows for atom, _ in row}), []
        for row in rows:
            found.append(best_shift(row, seen, s))
            seen.update([(atom, (offset + found[-1]) % s) for atom, offset in row] * 2)
        return found

    def moved(form: Form, shift: int, by_atom: dict[int, int]) -> Form:
        return tuple((atom, tuple(sorted((t + shift - by_atom.get(atom, 0)) % s for t in own))) for atom, own in form)

    reads = [dict(gate.form) for gate in network.gates]
    firsts = starts([[(g, -t % s) for g, form in enumerate(reads) for t in form.get(k, ())] for k in inputs])
    lasts = starts([[(atom, t) for atom, own in form if atom not in inputs for t in own] for form in network.outputs])
    if any(firsts + lasts):
        by_input = dict(enumerate(firsts))
        gates = tuple(replace(gate, form=moved(gate.form, 0, by_input)) for gate in network.gates)
        outputs = tuple(moved(form, shift, by_input) for form, shift in zip(network.outputs, lasts, strict=True))
        network = replace(network, gates=gates, outputs=outputs)
    return network, firsts, lasts


def _symmetry(window: Window, gates: list[int]) -> Ids:
    """For each wire, the next of its word: known at the gates, and carried both ways through sums."""
    wires, unknown = window.wires, len(window.ids)
    following = np.full(unknown + 1, unknown)
    for index in gates:
        for ids in (wires.of[index], *wires.operands(index)):
            following[window.number[ids]] = np.roll(window.number[ids], -1)
    sums = [
        (window.number[wires.of[index]], window.number[operand])
        for index in window.nodes
        if not wires.mixes(index)
        for operand in wires.operands(index)
        if wires.stage[operand].min() > 0
    ]
    place = np.empty(unknown + 1, np.intp)

    def carry(source: Ids, target: Ids) -> None:
        if (following[target] == unknown).any():
            place[following[source]] = -1
            place[source] = np.arange(len(source))
            if (place[source] == np.arange(len(source))).all():  # no wire stands twice
                after = place[following[source]]
                new = (after >= 0) & (following[target] == unknown) & (following[source] != unknown)
                following[target[new]] = target[after[new]]

    before = None
    while before != (before := np.count_nonzero(following == unknown)):
        for own, operand in reversed(sums):
            carry(own, operand)
        for own, operand in sums:
            carry(operand, own)
    return following


def _orbits(following: Ids, wires: Ids, s: int) -> Ids:
    """The places of these wires, word by word. Where the symmetry is not known, a word is s wires in a row."""
    if len(wires) % s:
        raise Unsupported(_NO_SYMMETRY)
    place = np.full(len(following), -1)
    place[wires] = np.arange(len(wires))
    after, left = place[following[wires]], np.flatnonzero(following[wires] == len(following) - 1)
    if len(left) % s == 0:
        after[left] = np.roll(left.reshape(-1, s), -1, axis=1).ravel()
    least, jump = np.arange(len(wires)), after
    for _ in range(s.bit_length()):
        least, jump = np.minimum(least, least[jump]), jump[jump]
    words = [np.unique(least)]
    for _ in range(s):
        words.append(after[words[-1]])
    orbits = np.array(words[:s]).T
    if (words[0] != words[s]).any() or not np.array_equal(np.sort(orbits.ravel()), np.arange(len(wires))):
        raise Unsupported(_NO_SYMMETRY)
    return orbits


def _forms(rounds: CipherStructure, j: int, atoms: Ids, words: Ids) -> list[Form]:
    """From the images of one bit of each atom. The images of random states confirm that those tell all."""
    probes = 40
    x = np.zeros((len(atoms) + probes, atoms.size), np.uint8)
    x[np.arange(len(atoms)), atoms[:, 0]] = 1
    x[len(atoms) : -probes // 2] = rounds.field.random(np.random.default_rng(0), (probes // 2, atoms.size))
    x[-probes // 2 :, atoms] = np.roll(x[len(atoms) : -probes // 2, atoms], 1, axis=-1)
    images: Values = rounds.affine[j].fixed_part.linear(x, rounds.blank).T[words]  # (word, position, row of x)
    if not np.array_equal(images[..., -probes // 2 :], np.roll(images[..., len(atoms) : -probes // 2], 1, axis=1)):
        raise Unsupported(_NO_SYMMETRY)
    forms: list[dict[int, list[int]]] = [{} for _ in words]
    units = images[..., : len(atoms)] != 0
    for word, position, atom in np.transpose(np.unravel_index(np.flatnonzero(units), units.shape)).tolist():
        forms[word].setdefault(atom, []).append(-position % atoms.shape[1])
    return [tuple((atom, tuple(sorted(offsets))) for atom, offsets in sorted(form.items())) for form in forms]
