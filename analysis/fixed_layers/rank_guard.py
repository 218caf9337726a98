"""The rank of a real linearized system, as a guard on the counts.

The design is shrunk by leaving only a few key elements unknown, so the circuit that is tested is the design's own.
"""

import numpy as np

from analysis.fixed_layers.forward import SPARE_ROWS
from analysis.fixed_layers.generator import Generator
from analysis.keystream.seeds import nonce_bits
from analysis.structure.cipher import CipherStructure
from analysis.structure.counting import monomials
from analysis.structure.shrunk import Shrunk
from ciphers.design import Block
from ciphers.model.linalg import rank

_LEAST_BLOCKS = 16


def shrunk_systems(
    structure: CipherStructure, generator: Generator, most_unknowns: int, rng: np.random.Generator
) -> list[Shrunk]:
    """After two layers, where the most variables fit, and after as many layers as leave room for one."""
    depths = [j for j in range(1, len(structure) + 1) if generator.degree(j) < most_unknowns]
    return [_shrunk(structure, generator, depth, most_unknowns, rng) for depth in sorted({*depths[1:2], *depths[-1:]})]


def _shrunk(
    structure: CipherStructure, generator: Generator, depth: int, most: int, rng: np.random.Generator
) -> Shrunk:
    design, field, degree = structure.design, structure.field, generator.degree(depth)
    variables = max(v for v in range(1, len(structure.input) + 1) if monomials(v, degree, field.size) <= most)
    counted, targets = monomials(variables, degree, field.size), structure.affine[depth].targets
    keys = field.random(rng, (1, len(structure.input))).repeat(2 * counted + SPARE_ROWS, axis=0)
    unknown = rng.choice(len(structure.input), variables, replace=False)
    keys[:, unknown] = field.random(rng, (len(keys), variables))
    if field.size**variables <= 4 * len(keys):  # Random keys would repeat, so all are taken.
        keys = keys[:1].repeat(field.size**variables, axis=0)
        keys[:, unknown] = np.indices((field.size,) * variables).reshape(variables, -1).T
    else:
        keys = keys[np.sort(np.unique(keys, axis=0, return_index=True)[1])][: counted + SPARE_ROWS]
    places = min(len(targets), -(-(counted + SPARE_ROWS) // _LEAST_BLOCKS))
    rows = [np.ones((1, len(keys)), field.dtype)]
    for nonce in range(-(-(counted + SPARE_ROWS) // places)):
        draws = design.draw([Block(nonce % 2 ** nonce_bits(design), 0)])
        rows.append(structure.wires.values(rng.choice(targets, places, replace=False), keys, None, draws).T)
    return Shrunk(depth, variables, counted, rank(field, np.vstack(rows)))
