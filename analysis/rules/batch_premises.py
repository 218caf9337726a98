"""What the counts assume if a batch of blocks shares its layers. Each function raises Unsupported with what fails."""

from dataclasses import replace

import numpy as np

from analysis.finding import Unsupported
from analysis.keystream.batches import constant_places
from analysis.keystream.key_paths import added_rank, key_addition, last_keyed_layer, loaded_rank
from analysis.rotations.first_layer import first_layer
from analysis.rotations.layer_kinds import fasta_layer
from analysis.rotations.network import RotationLayer, rotation_layers
from analysis.structure.cipher import CipherStructure
from ciphers.components.mixers import Layer
from ciphers.model.domain import GF2, Values
from ciphers.sampling.draws import Digits

_PROBES = 64


def check_rasta_form(rounds: CipherStructure) -> None:
    """The key is loaded, goes through rounds of χ, and is added to the last state. Nothing else reads it."""
    if not all(each.chi_length for each in rounds.sboxes):
        raise Unsupported("its blocks share their linear layers, and we count the cost of that only for χ")
    whole_key = len(rounds.input) == loaded_rank(rounds) == added_rank(rounds)
    if last_keyed_layer(rounds) or not whole_key or len(rounds.affine[-1].targets) != rounds.state:
        raise Unsupported(
            "its blocks share their linear layers, which we count only if the whole key is loaded first, is not used "
            "between the rounds, and is added to an output as long as the state"
        )


def check_shared_rotations(rounds: CipherStructure) -> None:
    layers = rotation_layers(rounds)
    if not all(each.network.is_cut_from(layers[0].network) for each in layers):
        raise Unsupported("its blocks share their layers of rotations, which we count only if all are alike")
    layers = list(map(_with_sorted_outputs, [first_layer(rounds).layer, *layers]))
    _check_chi_commutes(rounds, layers)
    _check_key_stays_in_words(rounds, layers[-1])
    if not (rounds.design.is_salted or _is_drawn_as_in_fasta(rounds, layers)):
        raise Unsupported(
            "its author could have fitted its layers to the rotations of one nonce, and so planted a weak batch. Leave "
            "out sampler= and take default_sampler=DefaultSampler(batch=...), whose draws depend on the circuit"
        )


def _with_sorted_outputs(layer: RotationLayer) -> RotationLayer:
    """Its output words in the order of what they compute, so that the wiring of two rounds can be compared."""
    forms = layer.network.outputs
    return replace(layer, outputs=layer.outputs[sorted(range(len(forms)), key=forms.__getitem__)])


def _check_chi_commutes(rounds: CipherStructure, layers: list[RotationLayer]) -> None:
    """The search for hulls tries each pattern of bits at one position of the words only."""
    words = GF2.random(np.random.default_rng(0), (*layers[0].outputs.shape, _PROBES))
    images = []
    for sbox, before, after in zip(rounds.sboxes, layers, layers[1:], strict=False):
        for shift in (0, 1):
            x = np.empty((rounds.state, _PROBES), words.dtype)
            x[before.outputs] = np.roll(words, shift, axis=1)
            y = np.array(sbox(list(x)))[after.inputs]
            images.append(np.roll(y, -shift, axis=1).tobytes())
    if len(set(images)) > 1:
        raise Unsupported(
            "its blocks share their layers of rotations, so χ must commute with rotating the words, and must join "
            "them in the same way in every round"
        )


def _check_key_stays_in_words(rounds: CipherStructure, last: RotationLayer) -> None:
    """Any other map of the key could be fitted to one draw of an outer layer, and leave χ with few products."""
    if not _has_whole_words(np.hstack([first_layer(rounds).loading, key_addition(rounds)[:, last.outputs]])):
        raise Unsupported(
            "its blocks share their layers of rotations, so each word of its first state must be a rotated word of "
            "the key, and such a word must be added to each word of its output"
        )


def _has_whole_words(places: Values) -> bool:
    """Entry [i, k, t] says whether key bit i goes to bit t of word k. A key bit keeps its neighbour everywhere."""
    if (places.sum(axis=0) != 1).any() or places.sum(axis=2).max() > 1:
        return False
    words = places.argmax(axis=0)
    return len(set(zip(words.ravel().tolist(), np.roll(words, 1, axis=1).ravel().tolist(), strict=True))) == len(places)


def _is_drawn_as_in_fasta(rounds: CipherStructure, layers: list[RotationLayer]) -> bool:
    """Fasta's layers, read in turn from one stream, leave an author only the stream's label: no more than a nonce.

    The bits of every constant must also go to the state in one and the same order.
    """
    sampler = rounds.design.xof_sampler
    if sampler is None or (family := fasta_layer(layers[0].network, bool(sampler.apart))) is None:
        return False
    places = (constant_places(rounds, each) for each in rounds.affine)
    orders = {own[layer.outputs].tobytes() for own, layer in zip(places, layers, strict=True) if own is not None}
    expected = tuple(_under_its_names(family, each) for each in layers)
    return len(orders) == 1 and any(stream.draws == expected for stream in sampler.streams)


def _under_its_names(family: Layer, layer: RotationLayer) -> Digits:
    """How the family draws a layer, with the names that this layer gives to its choices."""
    network = layer.network
    levels = ([network.gates[atom - network.inputs] for atom in atoms] for atoms in network.levels)
    gates = (gate for level in levels for gate in sorted(level, key=lambda gate: gate.amounts))
    names = dict.fromkeys(layer.choices[gate.choice] for gate in gates)
    return family.rotations(0).renamed(dict(zip(family.choices(0), names, strict=True)))
