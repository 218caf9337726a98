"""Degrees and ranks of the real polynomials of a keystream generator over GF(2), by evaluating its own circuit.

State j is the input of the non-linear layer that follows j others, and the last state is the output of the last one.
Nothing here changes the circuit's size. A system is made small by leaving only a few of its variables unknown, or by
sampling its coefficients.
"""

import itertools
import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import partial

import numpy as np

from analysis.keystream.samples import draws_of, first_block
from analysis.structure.cipher import CipherStructure
from analysis.structure.counting import monomials
from analysis.structure.shrunk import Shrunk
from analysis.structure.window import Window
from analysis.structure.wires import Ids
from ciphers.components.nonlinear import normal_form
from ciphers.model.bitsliced import spread, times
from ciphers.model.circuit import Op
from ciphers.model.clear import Draws
from ciphers.model.domain import GF2, Values
from ciphers.model.linalg import echelon, kernel, pack, rank, unpack

_WORDS_AT_ONCE = 2**22  # Machine words on all wires of a window together.
_WORK = 2**28  # Operations on machine words in one experiment.
_SPARE = 128  # Samples beyond a rank. A derivative of a single monomial is zero on up to 71% of the cubes.
_MOST_SUMMED = 2048  # The bits of a state among which sums are looked for.
_LEAST_UNKNOWNS, _LEAST_BLOCKS = 512, 3  # Of a shrunk system, however wide the state is.
_DIMENSION = 14  # Of the subspace on which a degree is measured.
_LONGEST_RUN = 12  # Non-linear layers whose degree is measured together.


def state(rounds: CipherStructure, j: int) -> Ids:
    return rounds.affine[j].targets if j < len(rounds) else rounds.nonlinear[-1].targets


def between(rounds: CipherStructure, start: int, stops: Sequence[int]) -> Window:
    """From the key if `start` is 0, and else from that state, to some later states side by side."""
    given = state(rounds, start) if start else rounds.input
    return Window(rounds.wires, given, np.concatenate([state(rounds, stop) for stop in stops]))


def draws_of_nonce(rounds: CipherStructure, nonce: int) -> Draws:
    return draws_of(rounds.design, first_block(rounds.design, nonce))


def _evaluated(window: Window, x: Values, draws: Draws) -> Values:
    parts = np.array_split(x, min(x.shape[1], 1 + x.shape[1] * len(window.ids) // _WORDS_AT_ONCE), axis=1)
    return np.hstack([window.on_packed(part, draws) for part in parts])


def _affordable_words(window: Window) -> int:
    nodes = window.wires.circuit.nodes
    matrices = (nodes[index] for index in window.nodes if nodes[index].op is Op.MATRIX)
    entries = sum(node.length * nodes[node.operands[0]].length for node in matrices)
    return _WORK // (len(window.ids) + entries // 2)


def random_cubes(rng: np.random.Generator, variables: int, order: int, count: int) -> Values:
    """The corners of at least `count` random cubes, packed: (variable, corner and word of cubes)."""
    corners, *edges = rng.integers(2**64, size=(order + 1, variables, 1, math.ceil(count / 64)), dtype=np.uint64)
    for edge in edges:
        corners = np.concatenate([corners, corners ^ edge], axis=1)
    return np.reshape(corners, (variables, -1))


def sums_below(window: Window, degree: int, draws: Draws, rng: np.random.Generator) -> Values:
    """A basis of the sums of its targets that have a lower degree. In a wide window, only of its first targets."""
    affordable = max(64, (64 * _affordable_words(window) >> degree) - _SPARE)
    count = min(len(window.targets), _MOST_SUMMED, affordable)
    values = _evaluated(window, random_cubes(rng, len(window.given), degree, count + _SPARE), draws)[:count]
    derivatives = np.bitwise_xor.reduce(values.reshape(count, 2**degree, -1), axis=1)
    return kernel(GF2, unpack(derivatives, count + _SPARE).T)


def _on_subspace(points: Values, variables: int, rng: np.random.Generator) -> Values:
    """Packed points, carried into a random affine subspace of so many variables."""
    while rank(GF2, basis := GF2.random(rng, (variables, len(points)))) < len(points):
        pass
    return np.asarray(times(basis, points) ^ spread(GF2.random(rng, (variables, 1))))


def _light_points(variables: int, degree: int) -> Values:
    """The points of weight up to the degree, as columns. A polynomial of that degree is fixed by its values on them."""
    chosen = [each for size in range(degree + 1) for each in itertools.combinations(range(variables), size)]
    points = np.zeros((variables, len(chosen)), np.uint8)
    for column, each in enumerate(chosen):
        points[each, column] = 1
    return points


def shrunk_systems(rounds: CipherStructure, deepest: int, key_bits: int, most: int, seed: int) -> list[Shrunk]:
    """After 1 to `deepest` quadratic layers, each with as many unknown key bits as give at most `most` monomials."""
    rng, depths = np.random.default_rng(seed), range(1, deepest + 1)
    windows = [between(rounds, 0, [depth]) for depth in depths]
    most = min(most, max(_LEAST_UNKNOWNS, 64 * _affordable_words(windows[-1]) // _LEAST_BLOCKS))
    sizes = [bisect_right(range(key_bits // 2 + 1), most, key=partial(monomials, degree=2**j)) - 1 for j in depths]
    points = [_light_points(size, 2**depth) for size, depth in zip(sizes, depths, strict=True)]
    keys = [_on_subspace(pack(each), len(rounds.input), rng) for each in points]
    rows = [[pack(np.ones((1, each.shape[1]), np.uint8))] for each in points]
    taken = min(rounds.state, most // _LEAST_BLOCKS)
    useful = taken * min(sbox.product_rank for sbox in rounds.sboxes) / rounds.state
    for nonce in range(1 + math.ceil(max(each.shape[1] for each in points) / max(1, useful))):
        draws = draws_of_nonce(rounds, seed + nonce)
        for window, on_keys, found in zip(windows, keys, rows, strict=True):
            found.append(rng.choice(_evaluated(window, on_keys, draws), taken, replace=False) & found[0])
    ranks = (len(echelon(int.from_bytes(row) for row in np.vstack(found))) for found in rows)
    return [
        Shrunk(depth, len(each), each.shape[1], real) for depth, each, real in zip(depths, points, ranks, strict=True)
    ]


def real_degrees(rounds: CipherStructure, seed: int) -> list[int]:
    """Bounds on the degree of each state in the key, as products of the measured degrees of runs of layers.

    A polynomial keeps its degree on a random subspace of a few more dimensions. The degrees are those of two nonces.
    """
    rng, bounds = np.random.default_rng(seed), [1]
    for sbox in rounds.sboxes:
        bounds.append(bounds[-1] * sbox.degree)
    dimension = min(_DIMENSION, len(rounds.input), rounds.state)
    points = (np.arange(2**dimension) >> np.arange(dimension)[:, None] & 1).astype(np.uint8)
    keyed_again = any(layer.inside[rounds.input].any() for layer in rounds.affine[1:-1])
    for start in range(1 if keyed_again else len(rounds)):
        stops = range(start + 1, min(len(rounds), start + _LONGEST_RUN) + 1)
        degrees = [0] * len(stops)
        window = between(rounds, start, stops)
        if rounds.state > _MOST_SUMMED or _affordable_words(window) < points.shape[1] // 64:
            continue
        for nonce in range(2):
            x = _on_subspace(pack(points), len(window.given), rng)
            values = _evaluated(window, x, draws_of_nonce(rounds, seed + nonce))
            degrees = list(map(max, degrees, (_degree(each, points) for each in np.split(values, len(stops)))))
        for stop, degree in zip(stops, degrees, strict=True):
            if degree < dimension - 1:
                bounds[stop] = min(bounds[stop], bounds[start] * degree)
            bounds[stop] = min(bounds[stop], bounds[stop - 1] * rounds.sboxes[stop - 1].degree)
    return bounds


def _degree(values: Values, points: Values) -> int:
    """The highest among packed truth tables. A random sum has it with chance 1/2 or more, so 40 sums stand for all."""
    sums = times(GF2.random(np.random.default_rng(0), (40, len(values))), values)
    return int(points.sum(axis=0)[normal_form(unpack(sums, points.shape[1])).any(axis=0)].max(initial=0))
