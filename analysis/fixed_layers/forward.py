"""Experiments at full size on the state as a polynomial in the key. Each raises Unsupported if a count is off."""

import math

import numpy as np

from analysis.finding import Unsupported
from analysis.fixed_layers.matrices import affine_layers
from analysis.fixed_layers.nonlinear import coefficients
from analysis.structure.cipher import CipherStructure
from analysis.structure.polynomials import Polynomial, evaluate_polynomials
from analysis.structure.sbox import in_base
from ciphers.model.domain import Domain, Values
from ciphers.model.linalg import rank

SPARE_ROWS = 24  # With so many samples beyond the columns, chance makes no relation.
_MONOMIALS = 192  # So many are sampled.
_HIGHEST_SAMPLED_DEGREE = 9  # A coefficient of degree d takes 2^d evaluations.
_MOST_FACTORS = 64
_SHARE_OF_AN_ELEMENT, _SHARE_OF_A_SUM = 0.25, 0.9


def _leading(structure: CipherStructure, j: int) -> list[Polynomial]:
    """The terms of the highest degree in non-linear layer j, counted from 0."""
    sbox = structure.sboxes[j]
    return [{m: c for m, c in output.items() if len(m) == sbox.degree} for output in sbox.polynomials]


def check_degrees(structure: CipherStructure, rng: np.random.Generator) -> None:
    """In each layer, every sum of outputs that has a product reaches the full degree in the key.

    The terms of the highest degree are evaluated at random keys. They must have as high a rank as the layer's products.
    In characteristic 2 so must their derivatives, since a square has a high degree and few monomials.
    """
    field, layers = structure.field, affine_layers(structure)
    x, slope = field.random(rng, (2, structure.state + SPARE_ROWS, structure.state))
    for j, sbox in enumerate(structure.sboxes):
        leading, wanted = _leading(structure, j), rank(field, coefficients(sbox)[1])
        y = evaluate_polynomials(field, leading, x)
        if field.p == 2:  # Its layers are quadratic, so this difference is the derivative.
            moved, alone = (evaluate_polynomials(field, leading, each) for each in (x ^ slope, slope))
            slope = moved ^ y ^ alone
        if min(rank(field, each) for each in ([y, slope] if field.p == 2 else [y])) < wanted:
            raise Unsupported(f"products cancel in its non-linear layer {j + 1}, so some sums have a lower degree")
        x = field.apply(layers[j + 1].state, y)
        slope = field.apply(layers[j + 1].state, slope) if field.p == 2 else slope


def check_monomials(structure: CipherStructure, rng: np.random.Generator) -> float:
    """After one layer and after two, the state has most monomials in the scaled key. Returns an element's least share.

    An element may lack half of them by chance if its matrices hold only 0 and 1. So each element must have a quarter,
    and those that the next linear layer sums must have nine in ten between them. What they all lack is charged again
    for each factor that the later layers multiply.
    """
    degrees = np.cumprod([sbox.degree for sbox in structure.sboxes[:-1][:2]]).tolist()
    if not (sampled := [degree for degree in degrees if degree <= _HIGHEST_SAMPLED_DEGREE]):
        raise Unsupported("it has too few layers, or the first has too high a degree, for its monomials to be sampled")
    return min(_share(structure, depth, degree, rng) for depth, degree in enumerate(sampled, 1))


def _share(structure: CipherStructure, depth: int, degree: int, rng: np.random.Generator) -> float:
    field, layers, n = structure.field, affine_layers(structure), structure.state
    corners = in_base(np.arange(2**degree), 2, degree)
    variables = _random_monomials(field, n, degree, rng)
    x = field.sum(np.moveaxis(layers[0].products.T[variables][:, None] * corners[:, :, None].astype(field.dtype), 2, 3))
    x = x.reshape(-1, n)
    for j in range(depth):
        x = field.apply(layers[j + 1].state, evaluate_polynomials(field, _leading(structure, j), x))
    x, odd = np.moveaxis(x.reshape(len(variables), -1, n), 1, 2), corners.sum(axis=1) % 2 == 1
    occurs = field.sum(x[..., odd]) != field.sum(x[..., ~odd])
    reads = np.zeros((n, n), bool)
    for row, output in zip(reads, _leading(structure, depth), strict=True):
        row[[v for monomial in output for v in monomial]] = True
    is_last = depth + 1 == len(structure)  # The attacker can undo the last matrix.
    summed = reads[reads.any(axis=1)] if is_last else (layers[depth + 1].state != 0) @ reads
    share, together = float(occurs.mean(axis=0).min()), float((occurs @ summed.T).mean(axis=0).min())
    if share < _SHARE_OF_AN_ELEMENT or together < _SHARE_OF_A_SUM:
        lowest = share if share < _SHARE_OF_AN_ELEMENT else together
        raise Unsupported(f"after {depth} rounds, a part of its state has only {lowest:.0%} of the sampled monomials")
    factors = math.prod(sbox.degree for sbox in structure.sboxes[depth:])
    return share * together ** min(factors, _MOST_FACTORS)


def _random_monomials(field: Domain, n: int, degree: int, rng: np.random.Generator) -> Values:
    """The variables of each, as a row. A difference cannot show an exponent that reaches the characteristic."""
    if field.p > degree:  # This is uniform among all monomials of that degree.
        return np.sort(rng.random((_MONOMIALS, n + degree - 1)).argsort()[:, :degree]) - np.arange(degree)
    if n < degree:
        raise Unsupported("its state is too small for its monomials to be sampled")
    return rng.random((_MONOMIALS, n)).argsort()[:, :degree]
