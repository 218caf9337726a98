"""What the round rule for χ needs to know of a keystream generator, read from its structure."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from analysis.finding import Request, Unsupported
from analysis.keystream.batches import batch_size, fresh_constants, is_fixed
from analysis.keystream.dense import is_dense
from analysis.keystream.key_paths import added_rank, cut_off, hidden_bits, loaded_rank
from analysis.rotations.columns import heavy_masks_gap
from analysis.rotations.layer_kinds import alternates_freely, fasta_layer, log2_collapse
from analysis.rotations.light_masks import usual_weight
from analysis.rotations.mixers import MixerLayer, mixers_of
from analysis.rotations.network import log2_choices, rotation_layers
from analysis.rules.chi import MOST_LOST, Attacker, ChiDimensions
from analysis.structure.cipher import CipherStructure, low_degree_structure
from analysis.structure.wires import PUBLIC
from ciphers.design import Design
from ciphers.model.circuit import Op

_UNKNOWN_KIND = (
    "its blocks share their layers of rotations, which must then be Fasta's, or alternate independent rotations by "
    "any amount with parity mixers of few rotations, or with the matrices of linear=mds. The last must be whole"
)


@dataclass(frozen=True)
class ChiCipher:
    """A keystream generator of quadratic layers, such as χ, between affine ones."""

    shape: ChiDimensions
    mixers: MixerLayer | None  # if every affine layer is of that form, and from one family
    dense: bool  # if every affine layer has a drawn matrix
    feeds_forward: bool
    mask_weight: int | None = None  # that most of its layers have, if they are networks of rotations
    layer_gap: str | None = None  # Why its networks cannot be cleared at any number of rounds.
    log2_collapse: float = math.inf  # Of the nonces that it takes until a shared layer mixes next to nothing.

    @property
    def gap(self) -> str | None:
        """Why no number of rounds can pass, as where the real equations may have far fewer unknowns than counted."""
        if self.shape.partial and self.shape.symmetry > 1:
            return "some bits pass its non-linear layers unchanged, and sums over whole words may pass many rounds so"
        if self.shape.loses_too_much:
            return (
                "so many blocks share its linear layers that sums over them cancel more than "
                f"{MOST_LOST} degrees, and one batch may be enough for an attack that we do not count"
            )
        return self.layer_gap

    def setting(self, request: Request) -> Attacker:
        bits = round(request.log2_blocks + math.log2(self.shape.state), 9)
        chosen = request.attack_model != "known-plaintext"
        return Attacker(request.security_bits, request.keys, request.omega, log2_bits=bits, chosen_nonces=chosen)


@lru_cache(maxsize=8)
def chi_cipher(design: Design) -> ChiCipher | None:
    rounds = low_degree_structure(design)
    if rounds is None or rounds.field.size != 2 or any(layer.degree != 2 for layer in rounds.sboxes):
        return None
    inverses = [layer.inverse for layer in rounds.sboxes]
    if any(each.exists is not False and not each.degree for each in inverses):
        return None
    word, weight, layer_gap, collapse, batch = rounds.state, None, None, math.inf, batch_size(rounds)
    with suppress(Unsupported):
        networks = {layer.network for layer in rotation_layers(rounds)}
        word, weight = min(each.word for each in networks), min(map(usual_weight, networks))
        layer_gap = heavy_masks_gap(networks)
        if 1 < batch < math.inf and not all(map(fasta_layer, networks)):
            collapse = min(log2_collapse(word, each.inputs, len(each.levels)) for each in networks)
            layer_gap = layer_gap or (None if all(map(alternates_freely, networks)) else _UNKNOWN_KIND)
    key_bits, added = loaded_rank(rounds), added_rank(rounds)
    shape = ChiDimensions(
        key_bits,
        word,
        rounds.state // word,
        0 if is_fixed(rounds, rounds.affine[0]) else log2_choices(rounds, 0),
        inverse_degree=min(each.degree or rounds.state for each in inverses),
        least_inverse_degree=min(each.least_degree or rounds.state for each in inverses),
        symmetry=_symmetry(rounds),
        products=min(sbox.product_rank for sbox in rounds.sboxes),
        # A truncation is taken to hide no better than the whole key does.
        added_bits=added if cut_off(rounds) < added < key_bits else None,
        relations=max(each.relations or 0 for each in inverses) or None,
        batch=batch,
        constants=fresh_constants(rounds) if batch > 1 else (),
    )
    return ChiCipher(shape, _mixers(rounds), is_dense(rounds), hidden_bits(rounds, 1) > 0, weight, layer_gap, collapse)


def _mixers(rounds: CipherStructure) -> MixerLayer | None:
    """The family of its affine layers, if they are parity mixers and each non-linear layer is χ on their words."""
    if (layer := mixers_of(rounds)) is None or any(sbox.chi_length != layer.word for sbox in rounds.sboxes):
        return None
    periods = [
        {rule.period for rule in rounds.design.apart if any(amount.choice in each.choices for amount in rule.amounts)}
        for each in rotation_layers(rounds)
    ]
    return replace(layer, apart=tuple(sorted(set.intersection(*periods))))


def _symmetry(rounds: CipherStructure) -> int:
    """The length of the words, if the nonce only rotates whole words and scales them. All else is taken to commute."""
    wires, order = rounds.wires, 0
    for index in (index for j in range(len(rounds) + 1) for index in rounds.affine[j].drawn_nodes):
        node = wires.circuit.nodes[index]
        factors = [ids for ids in wires.operands(index) if (wires.stage[ids] == PUBLIC).all()]
        if node.op is not Op.ROTATE and not any((ids == ids[0]).all() for ids in factors):
            return 1
        order = math.gcd(order, node.length)
    return order or 1
