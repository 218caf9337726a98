"""The check `real-rank`: whether the monomials that the round rule for χ counts really occur in this circuit.

The rule takes every layer to double the degree, and every monomial up to that degree to occur. Two experiments test
that, and a shortfall in either keeps the design from passing. Its real degree is then measured, and linearization is
counted again at that degree.
"""

from dataclasses import replace

import numpy as np

from analysis.algebraic.last_layer import last_chi
from analysis.algebraic.linearization import on_outputs
from analysis.evidence import Flaw, Gap
from analysis.finding import MOST_ROUNDS, Finding, Request, not_applicable
from analysis.keystream.real_systems import between, draws_of_nonce, real_degrees, shrunk_systems, sums_below
from analysis.rules.chi import ChiDimensions, rounds_attacked
from analysis.rules.chi_cipher import ChiCipher, chi_cipher
from analysis.structure.cipher import CipherStructure, structure_of
from analysis.structure.sbox import in_base
from analysis.structure.window import Window
from ciphers.model.bitsliced import times
from ciphers.model.domain import Values

NAME = "real-rank"

_UNKNOWNS, _MOST_UNKNOWNS = 2000, 4100  # Of a shrunk system: for each unit of effort, and at any effort.
_DEEPEST = 3  # Rounds. One more would give degree 16, and so 2^16 unknowns at least.
_FEW_SUMS = 4


def check(request: Request) -> list[Finding]:
    design = request.design
    if design.kind != "stream" or design.domain.size != 2 or design.keyless or not design.drawn:
        return [not_applicable(NAME, "it needs a keystream generator over GF(2) with drawn values")]
    rounds = structure_of(design)
    if not rounds.is_spn or len(rounds) > MOST_ROUNDS or any(sbox.degree != 2 for sbox in rounds.sboxes):
        return [not_applicable(NAME, "it needs a series of quadratic layers that each act on the whole state")]
    if cipher := chi_cipher(design):
        guard = _guard(rounds, cipher, request)
    else:
        gap = "the nonce changes nothing between two of its non-linear layers, so their degrees may not multiply"
        guard = Finding(NAME, None, None, None, "estimate", gap, evidence=(Gap(gap),))
    if not guard.gap:
        return [guard]
    return [guard.showing(_unmixed(rounds, request.seed)), *_at_the_real_degree(rounds, request)]


def _guard(rounds: CipherStructure, cipher: ChiCipher, request: Request) -> Finding:
    """Its value is the largest shortfall of a rank, in bits."""
    shape, standing = cipher.shape, rounds_attacked(cipher.shape, cipher.setting(request)) + 1
    most = min(_UNKNOWNS * request.effort, _MOST_UNKNOWNS)
    systems = shrunk_systems(rounds, min(len(rounds), _DEEPEST), shape.key_bits, most, request.seed)
    worst = max(reversed(systems), key=lambda each: each.log2_shortfall)
    note = worst.describe("bits")
    gap = note if worst.falls_short else _low_degree_sums(rounds, shape, standing, request.seed)
    details = {"systems": [each._asdict() for each in systems]}
    found = Finding(NAME, len(rounds), None, worst.log2_shortfall, "exact", gap or note, details=details)
    return found.showing(Gap(gap) if gap else None)


def _pairs_of_layers(rounds: CipherStructure) -> dict[Window, int]:
    """Two non-linear layers in a row, with the number of layers before them. Pairs that are alike are listed once."""
    pairs: dict[Window, int] = {}
    for start in range(len(rounds) - 1):
        pairs.setdefault(between(rounds, start, [start + 2]), start)
    return pairs


def _low_degree_sums(rounds: CipherStructure, shape: ChiDimensions, standing: int, seed: int) -> str | None:
    """Whether two non-linear layers in a row leave some sums of bits below degree 4.

    `standing` is the fewest rounds that the rule finds no attack on.
    """
    rng, draws = np.random.default_rng(seed), draws_of_nonce(rounds, seed)
    for window, start in _pairs_of_layers(rounds).items():
        sums, unchanged = sums_below(window, 4, draws, rng), rounds.state - rounds.sboxes[start + 1].product_rank
        if len(sums) <= unchanged:
            continue
        if not _are_of_no_use(sums, shape, standing) or len(sums_below(window, 3, draws, rng)):
            return (
                f"after non-linear layers {start + 1} and {start + 2}, {len(sums) - unchanged} sums of bits have a "
                "degree below the 4 that is counted"
            )
    return None


def _are_of_no_use(sums: Values, shape: ChiDimensions, rounds: int) -> bool:
    """A few sums of very many bits enter no equation of low degree, if the inverse of the layer has a high one.

    The equations of a long χ each read a few neighbouring bits. The sum of all bits is such a sum where the linear
    layers keep the quadratic form that it is, as parity mixers of one rotation do on an odd number of words.
    """
    if len(sums) > _FEW_SUMS or (shape.least_inverse_degree or 0) < 2 ** (rounds - 1):
        return False
    every = times(in_base(np.arange(1, 2 ** len(sums)), 2, len(sums)), sums)
    return bool(4 * every.sum(axis=1).min() >= sums.shape[1])


def _unmixed(rounds: CipherStructure, seed: int) -> Flaw | None:
    """Where all its layers are like that, further rounds add only a few to the degree, and little to a trail."""
    rng, draws = np.random.default_rng(seed), draws_of_nonce(rounds, seed)
    windows = _pairs_of_layers(rounds)
    sums = (sums_below(window, 4, draws, rng) for window in windows)
    if windows and all(len(each) == each.shape[1] for each in sums):
        return Flaw("nothing mixes between its non-linear layers: no two in a row give any bit the degree 4")
    return None


def _at_the_real_degree(rounds: CipherStructure, request: Request) -> list[Finding]:
    """Linearization of all rounds, if its degree is below the product of those of the layers."""
    degrees, design = real_degrees(rounds, request.seed), request.design
    degree = min(degrees[-1], degrees[-2] + 1) if last_chi(design) else degrees[-1]
    if degrees[-1] == 2 ** len(rounds):
        return []
    found = on_outputs(design, request, max(1, degree), design.plaintext.length)
    note = f"its {len(rounds)} non-linear layers reach degree {degrees[-1]} at most, as measured: {found.note}"
    return [replace(found, check=NAME, rounds=len(rounds), note=note, details={**found.details, "degrees": degrees})]
