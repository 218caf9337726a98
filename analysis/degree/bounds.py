"""The checks `degree` and `zero-sum`.

A block cipher's degree is taken in its input, a shift register's in its IV, and any other design's in its key.
An output of Boolean degree d sums to zero over any subspace of dimension d + 1.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from analysis.degree import numeric_mapping, word_degree
from analysis.degree.bit_degree import Grouping, degree_map
from analysis.degree.confirm import confirm
from analysis.degree.integral import as_distinguisher
from analysis.degree.word_degree import ZeroSum, at_rounds, word_degrees
from analysis.finding import Finding, Request, not_applicable
from analysis.structure.invertibility import verdicts
from analysis.structure.propagation import BitRules, Measure
from analysis.structure.recognition import Structure, key_degree, with_rounds
from analysis.structure.stages import state_input
from analysis.structure.target import circuit_of, iv_node
from ciphers.design import Block, Design, Direction
from ciphers.model.circuit import Circuit, Op
from ciphers.model.clear import evaluate

_MOST_ELEMENTS_TRIED = 16
_HEADROOM = 64  # word degrees are listed until they are this far above q - 1
_PROBED_KEYS = 48
_MOST_RUN_BITS = 16.1  # one element of GF(65537)


@dataclass(frozen=True)
class Track:
    """Degree bounds for each element of the observed state, round by round, in one choice of variables."""

    method: str
    variables: str
    full: int  # an element of lower degree sums to zero
    degrees: dict[int, Measure]
    active: tuple[int, ...]
    log2_texts: float | None = None  # None: one more than the degree
    details: dict[str, Any] = field(default_factory=dict)

    def texts(self, rounds: int) -> float:
        return int(self.degrees[rounds].min()) + 1 if self.log2_texts is None else self.log2_texts

    def reach(self, log2_data: float = math.inf, most_rounds: float = math.inf) -> int:
        balanced = (r for r, degrees in self.degrees.items() if degrees.min() < self.full)
        return max((r for r in balanced if r <= most_rounds and self.texts(r) <= log2_data), default=0)


def _one_element(design: Design, circuit: Circuit) -> Iterator[Track]:
    field, width = design.plaintext.domain, circuit.nodes[state_input(circuit)].length
    n, tried = field.degree, min(width, _MOST_ELEMENTS_TRIED)
    words = word_degrees(circuit, [[i] for i in range(tried)], _HEADROOM)
    if field.is_binary:
        start = np.eye(width, tried, dtype=np.int64)
        plain = at_rounds(circuit, start, BitRules(n))
        grouped = at_rounds(circuit, start[..., None] * (np.arange(n) == 0), Grouping(2))
    for i in range(tried):
        table = {r: degrees[:, i] for r, degrees in words.items()}
        listed = [
            {"round": r, "degrees": d.tolist()} for r, d in table.items() if d.max() < _HEADROOM * (field.size - 1)
        ]
        details, where = {"word_degrees": listed}, f"input element {i}"
        if field.is_binary:
            bits = {r: np.array([(int(d) + 1).bit_length() - 1 for d in degrees]) for r, degrees in table.items()}
            best = {r: np.min([bits[r], plain[r][:, i], (grouped[r][:, i] > 0).sum(axis=1)], axis=0) for r in table}
            yield Track("coefficient grouping and word degrees", f"the bits of {where}", n, best, (i,), None, details)
        else:
            capped = {r: np.minimum(degrees, field.size - 1) for r, degrees in table.items()}
            yield Track("word degrees", where, field.size - 1, capped, (i,), math.log2(field.size), details)


def _all_bits(design: Design, circuit: Circuit) -> Track:
    data = circuit.nodes[state_input(circuit)]
    bits, structure, method = data.length * data.domain.degree, Structure(design, circuit), "propagation"
    degrees = at_rounds(circuit, np.ones(data.length, np.int64), BitRules(bits))
    if structure.is_spn and structure.sbox_layers[0].width == data.length:
        method, judged = "propagation and S-box layers", verdicts(design, structure.sbox_layers)
        maps = [(part.round, degree_map(part, bool(judged[part].invertible))) for part in structure.sbox_layers]
        for rounds in degrees:
            bound = 1
            for table in (table for number, table in reversed(maps) if number <= rounds):
                bound = int(table[min(bound, len(table) - 1)])
            degrees[rounds] = np.minimum(degrees[rounds], bound)
    return Track(method, f"all {bits} input bits", bits - 1, degrees, tuple(range(data.length)))


def block_tracks(design: Design, direction: Direction) -> list[Track]:
    """The bounds with the one active element that goes furthest, and in characteristic 2 with all bits active."""
    circuit, field = circuit_of(design, direction), design.plaintext.domain
    tracks = [max(_one_element(design, circuit), key=Track.reach)] if field.size > 2 else []
    return tracks + ([_all_bits(design, circuit)] if field.is_binary else [])


def _unrolled(design: Design) -> Design | None:
    """A version whose output bit t is the first keystream bit after t rounds, if the family has one."""
    if not design.length_parameter or "rounds" not in design.parameters:
        return None
    unrolled = design.variant(rounds=0, **{design.length_parameter: design.rounds + 1})
    keys = design.key.domain.random(np.random.default_rng(0), (_PROBED_KEYS, design.key.length))
    long, short = (evaluate(one.core, keys, None, design.draw([Block(1, 0)])) for one in (unrolled, design))
    return unrolled if np.array_equal(long[:, -1], short[:, 0]) else None


def iv_track(design: Design) -> Track | None:
    if iv_node(design) is None or sum(node.length for node in design.core.nodes) > numeric_mapping.MOST_BITS:
        return None
    unrolled = _unrolled(design)
    circuit, iv = (unrolled or design).core, iv_node(unrolled or design)

    def track(*inputs: int | None) -> Track:
        ones = {i: [1] * circuit.nodes[i].length for i in inputs if i is not None}
        full = sum(map(len, ones.values()))
        bounds = np.clip(numeric_mapping.output_degrees(circuit, ones), 0, full).astype(np.int64)
        degrees = dict(enumerate(bounds[:, None])) if unrolled else {design.rounds: bounds[:1]}
        return Track("numeric mapping", f"the {full} IV bits, for the first keystream bit", full, degrees, ())

    return replace(
        track(iv), details={"rounds_below_full_degree_in_key_and_iv": track(iv, circuit.input(Op.KEY)).reach()}
    )


def _findings(tracks: list[Track], rounds: int, direction: Direction, request: Request) -> Iterator[Finding]:
    """Up to three findings: on the rounds asked for, on the longest zero sum, and on the longest affordable one."""
    track, limit = max(tracks, key=Track.reach), min(request.log2_blocks, request.level - 1e-6)
    affordable = max(tracks, key=lambda one: one.reach(limit))
    shown = {} if request.rounds else {affordable.reach(limit): affordable, track.reach(): track}
    for r, one in sorted(({rounds: track} | shown).items(), key=lambda item: -item[0]):
        if r not in one.degrees:
            continue
        degrees = one.degrees[r]
        details = {"method": one.method, "variables": one.variables, "least": int(degrees.min()), **one.details}
        details["by_round"] = [int(d.max()) for number, d in one.degrees.items() if 0 < number <= r]
        note = f"in {one.variables}, by {one.method}"
        finding = Finding("degree", r, direction, int(degrees.max()), "bound", note, details=details)
        if degrees.min() < one.full:
            summed = f"an output of degree {degrees.min()} sums to zero over 2^{one.texts(r):.4g} texts"
            finding = as_distinguisher(replace(finding, note=f"{note}; {summed}"), one.texts(r))
        yield finding


def _block_design(request: Request) -> tuple[Design, int]:
    """The design to follow, and the round to report. One with a fixed number of rounds is observed part of the way."""
    design = request.design
    if "rounds" in design.parameters or (request.rounds or 0) not in word_degree.observed_states(design.core):
        design = with_rounds(design, request.rounds)
    return design, request.rounds or design.rounds


def _directions(request: Request) -> list[Direction]:
    return [direction for direction in request.directions if direction == "encrypt" or request.design.decryptable]


def check(request: Request) -> list[Finding]:
    if request.design.domain.r > 1:
        return [not_applicable("degree", f"{request.design.domain} is not a field")]
    if request.design.kind == "block":
        design, rounds = _block_design(request)
        found = [f for d in _directions(request) for f in _findings(block_tracks(design, d), rounds, d, request)]
        return found or [not_applicable("degree", "the design has no decryption")]
    design = with_rounds(request.design, request.rounds)
    if track := iv_track(design):
        return list(_findings([track], design.rounds, "encrypt", request))
    note = f"in the {design.key.length} key elements, by propagation"
    return [Finding("degree", design.rounds, None, key_degree(design.core), "bound", note)]


def _runnable(track: Track, direction: Direction, most_rounds: int, limit: float) -> ZeroSum | None:
    if not (rounds := track.reach(limit, most_rounds)):
        return None
    degrees = track.degrees[rounds]
    bound = track.full - 1 if track.log2_texts else degrees.min()
    balanced = tuple(map(int, np.flatnonzero(degrees <= bound)))
    return ZeroSum(direction, rounds, track.active, balanced, int(degrees.min()), track.texts(rounds))


def zero_sum(request: Request) -> list[Finding]:
    """The longest zero sum of the degree bounds that is small enough to run, run on the real cipher."""
    if request.design.kind != "block" or request.design.domain.r > 1:
        return [not_applicable("zero-sum", "it needs a block cipher over a field; for a stream cipher see cube")]
    design, rounds = _block_design(request)
    limit, findings = min(request.log2_blocks, _MOST_RUN_BITS), []
    for direction in _directions(request):
        sums = (_runnable(track, direction, rounds, limit) for track in block_tracks(design, direction))
        if found := max(filter(None, sums), key=lambda one: (one.rounds, -one.log2_texts), default=None):
            confirm(design, found, request.seed)
            texts = f"2^{found.log2_texts:.4g} texts"
            note = f"{len(found.balanced)} elements summed to zero over {texts} on the real cipher"
            finding = Finding("zero-sum", found.rounds, direction, found.rounds, "bound", note, details=asdict(found))
            findings.append(as_distinguisher(finding, found.log2_texts))
    return findings or [not_applicable("zero-sum", f"the degree bounds give none on 2^{limit:.4g} texts or fewer")]
