"""A generator with fixed layers, written out as matrices. The premises of a pass are read from these.

Each affine layer computes

    state·y + products·(d ⊙ (forms·k + shift)) + key·k + constants·c + offset

from the state y, the key k, drawn multipliers d and drawn constants c. The symbol ⊙ multiplies element by element.
"""

from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np

from analysis.finding import Unsupported
from analysis.keystream.constants import check_draws_are_only_summed
from analysis.keystream.samples import draws_of, neighbours
from analysis.layers.spreading import LinearMap
from analysis.structure.cipher import CipherStructure, LinearLayer
from analysis.structure.polynomials import evaluate_polynomials
from analysis.structure.window import Window
from analysis.structure.wires import PUBLIC, Ids
from ciphers.model.circuit import Op
from ciphers.model.clear import evaluate
from ciphers.model.domain import Values
from ciphers.model.linalg import is_invertible

_TRIAL_KEYS = 16


@dataclass(frozen=True, eq=False)
class AffineLayer:
    state: Values
    products: Values
    forms: Values
    shift: Values
    key: Values
    constants: Values
    offset: Values
    multipliers: Ids  # The wires of d.
    added: Ids  # The wires of c.

    @property
    def is_keyed(self) -> bool:
        return bool(self.products.any() or self.key.any())


@lru_cache(maxsize=8)
def affine_layers(structure: CipherStructure) -> tuple[AffineLayer, ...]:
    """Raises Unsupported unless these matrices and the non-linear layers give the generator's real keystream."""
    check_draws_are_only_summed(structure)
    layers = tuple(_as_matrices(structure, layer) for layer in structure.affine)
    design, field = structure.design, structure.field
    keys = field.random(np.random.default_rng(0), (_TRIAL_KEYS, len(structure.input)))
    for block in neighbours(design):
        draws, x = draws_of(design, block), keys[:, :0]
        for j, layer in enumerate(layers):
            y = evaluate_polynomials(field, structure.sboxes[j - 1].polynomials, x) if j else x
            d, c = (
                structure.wires.values(ids, keys[:1], None, draws) if len(ids) else keys[:1, :0]
                for ids in (layer.multipliers, layer.added)
            )
            scaled = field.multiply(d, field.add(field.apply(layer.forms, keys), layer.shift))
            terms = ((layer.state, y), (layer.products, scaled), (layer.key, keys), (layer.constants, c))
            x = reduce(field.add, (field.apply(matrix, word) for matrix, word in terms), layer.offset)
        if not np.array_equal(x, evaluate(design.core, keys, None, draws)):
            raise Unsupported("it does more with the key or the drawn values than to add them, and their products")
    return layers


@lru_cache(maxsize=8)
def mixing_layers(structure: CipherStructure) -> tuple[LinearMap, ...]:
    """The matrix before each non-linear layer. Equal ones are one object, which is inverted once."""
    field, layers, distinct = structure.field, affine_layers(structure), dict[LinearMap, LinearMap]()
    matrices = [LinearMap(field, each) for each in (layers[0].products, *(layer.state for layer in layers[1:-1]))]
    if not all(is_invertible(field, each.matrix) for each in set(matrices)):
        raise Unsupported("one of its inner linear layers is not invertible")
    return tuple(distinct.setdefault(each, each) for each in matrices)


def _as_matrices(structure: CipherStructure, layer: LinearLayer) -> AffineLayer:
    wires, nodes, key = structure.wires, structure.wires.circuit.nodes, structure.input
    is_draw = np.isin(wires.node, [index for index, node in enumerate(nodes) if node.op is Op.DRAWN])
    scaled = np.flatnonzero(layer.inside & wires.drawn)
    factors = np.zeros((2, 0), np.intp)
    for index in wires.nodes_of(wires.flags(scaled)):
        if nodes[index].op is not Op.MULTIPLY:
            raise Unsupported("the nonce picks a matrix or a rotation in its first or last layer")
        pairs = np.array(wires.operands(index))[:, (layer.inside & wires.drawn)[wires.spans[index]]]
        factors = np.hstack([factors, np.take_along_axis(pairs, wires.stage[pairs].argsort(axis=0), axis=0)])
    multipliers, multiplicands = factors
    if not is_draw[multipliers].all() or (wires.varies[multiplicands] | (wires.stage[multiplicands] != 0)).any():
        raise Unsupported("it has a product with the nonce that is not one drawn element times a fixed sum of the key")
    rest = Window(wires, np.concatenate([layer.given, scaled]), layer.targets)
    added = np.flatnonzero(rest.inside & is_draw & (wires.stage == PUBLIC))
    parts = (layer.given, scaled, key, added)
    offset, matrix = _affine_map(structure, np.concatenate(parts), layer.targets)
    state, products, unscaled, constants = np.split(matrix, np.cumsum([len(part) for part in parts[:-1]]), axis=1)
    shift, forms = _affine_map(structure, key, multiplicands)
    return AffineLayer(state, products, forms, shift, unscaled, constants, offset, multipliers, added)


def _affine_map(structure: CipherStructure, given: Ids, targets: Ids) -> tuple[Values, Values]:
    """The image of zero, and the matrix."""
    units = np.eye(len(given) + 1, len(given), -1, dtype=structure.field.dtype)
    images = Window(structure.wires, given, targets)(units, structure.blank) if len(targets) else units[:, :0]
    return images[0], structure.field.subtract(images[1:], images[:1]).T
