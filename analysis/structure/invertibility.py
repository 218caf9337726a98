"""Whether a layer is a bijection, for every value that it can draw, with two colliding inputs where it is not.

A layer is cut into a chain of links. A link is a bijection if its input can be solved from its output one operation at
a time, or if it is affine and of full rank. Where that decides nothing, small S-boxes are tabulated, and simple inputs
are searched for a collision.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from analysis.finding import Finding, Request, not_applicable
from analysis.structure.chain import Stage, chain, has_one_field
from analysis.structure.mixers import mixer_layer, singular_mixer
from analysis.structure.sboxes import MOST_WIDTH, boxes, chi_length, is_affine, output_degrees, sboxes
from analysis.structure.stages import Part, distinct, layers, linear_stages
from ciphers.design import Block, Design
from ciphers.model.circuit import Amount, DrawnMatrix, Op
from ciphers.model.clear import Draws, indices
from ciphers.model.domain import Domain, Values
from ciphers.model.linalg import has_full_rank

MOST_TABLE = 2**17
MOST_RANK = 4096  # digits of the prime field
MOST_ENUMERATED = 256
SAMPLED_DRAWS = 4


@dataclass(frozen=True)
class Verdict:
    invertible: bool | None  # None: not decided
    how: str
    sampled: bool = False
    witness: dict[str, Any] = field(default_factory=dict)


def digits(domain: Domain, x: Values) -> Values:
    """Rows of elements as rows over the prime field."""
    return (x[..., None] >> np.arange(domain.degree, dtype=np.uint64) & 1).reshape(len(x), -1) if domain.modulus else x


def from_digits(domain: Domain, x: Values) -> Values:
    if domain.modulus:
        x = (x.astype(np.uint64).reshape(len(x), -1, domain.degree) * domain.basis).sum(axis=-1)
    return x.astype(domain.dtype)


def linear_map(part: Part, draws: Draws | None = None) -> tuple[Values, Values]:
    """An affine part's matrix over the prime field, acting on columns, and its image of zero."""
    domain, size = part.domain, part.width * part.domain.degree
    images = part(from_digits(domain, np.eye(size + 1, size, -1, dtype=np.uint8)), draws)
    return digits(domain, domain.subtract(images[1:], images[:1])).T, images[:1]


def kernel(matrix: Values, p: int) -> Values:
    """A basis of the kernel, as rows."""
    from flint import nmod_mat

    basis, dimension = nmod_mat(len(matrix), matrix.shape[1], matrix.ravel().tolist(), p).nullspace()
    rows = [[int(basis[i, j]) for i in range(matrix.shape[1])] for j in range(dimension)]
    return np.array(rows, np.uint64).reshape(dimension, matrix.shape[1])


def _solvable(link: Part) -> bool:
    """Whether the output fixes the input, by undoing sums and invertible operations element by element."""
    graph, size = link.circuit.nodes, link.domain.size
    known = {i: np.full(graph[i].length, i in link.outputs) for i in (*link.inputs, *link.state_nodes)}
    progress = -1
    while progress < (progress := sum(int(flags.sum()) for flags in known.values())):
        for i in (*reversed(link.state_nodes), *link.state_nodes):
            node, result = graph[i], known[i]
            operands = [known.get(j, np.ones(graph[j].length, bool)) for j in node.operands]
            if node.op is Op.CONCAT:
                for flags, piece in zip(operands, np.split(result, np.cumsum([*map(len, operands)])), strict=False):
                    flags |= piece
                result |= np.concatenate(operands)
            elif node.op in (Op.ROTATE, Op.GATHER) and isinstance(node.attribute, int | np.ndarray):
                where = indices(node, len(operands[0]), {})[0]
                operands[0][where[result]] = True
                result |= operands[0][where]
            elif node.op in (Op.ROTATE, Op.GATHER, Op.MATRIX):
                stated = isinstance(node.attribute, DrawnMatrix) and node.attribute.invertible
                operands[0] |= result.all() and (stated or isinstance(node.attribute, Amount))
                result |= operands[0].all()
            elif operands:
                if node.op in (Op.ADD, Op.SUBTRACT):
                    operands[0] |= result & operands[1]
                    operands[1] |= result & operands[0]
                elif node.op is Op.FROBENIUS or (
                    node.op is Op.POWER and link.domain.r == 1 and math.gcd(node.held(int), size - 1) == 1
                ):
                    operands[0] |= result
                for factor in (graph[j] for j in node.operands if node.op is Op.MULTIPLY):
                    if factor.op is Op.CONSTANT:
                        result |= factor.array == 0
                result |= np.logical_and.reduce(operands)
    return all(known[i].all() for i in link.inputs)


def _preimage(link: Part, y: Values, draws: Draws | None) -> Values | None:
    """The inputs that give these outputs, for an invertible link that is affine or a power of the whole state."""
    domain, node = link.domain, link.circuit.nodes[link.state_nodes[-1]]
    if node.op is Op.POWER and len(link.state_nodes) == len(link.inputs) == 1:
        return domain.power(y, pow(node.held(int), -1, domain.size - 1))
    if not is_affine(link):
        return None
    matrix, constant = linear_map(link, draws)
    solutions = []
    for row in digits(domain, domain.subtract(constant, y)):
        (solution,) = kernel(np.column_stack([matrix, row]), domain.p)
        solutions.append(solution[:-1].astype(object) * pow(int(solution[-1]), -1, domain.p) % domain.p)
    return from_digits(domain, np.array(solutions))


def _collision(part: Part, pair: Values, how: str, draws: Draws | None = None) -> Verdict:
    first, second = part(pair, draws)
    assert (first == second).all()
    witness = {"inputs": pair.tolist(), "output": first.tolist()}
    if draws and part.choices:
        witness["choices"] = {name: int(draws[name][0]) for name in part.choices}
    return Verdict(False, how, witness=witness)


def _draws(link: Part, design: Design) -> tuple[Iterator[Draws | None], bool]:
    """The draws on which to test a link, and whether they are only a sample."""
    drawn = link.drawn_operations
    if not drawn:
        return iter([None]), False
    counts = {each.choice: len(each.options) for node in drawn if isinstance(each := node.attribute, Amount)}
    if any(node.op is not Op.ROTATE for node in drawn) or math.prod(counts.values()) > MOST_ENUMERATED:
        rng = np.random.default_rng(0)
        nonces = rng.integers(2 ** min(design.nonce_bits, 32), size=SAMPLED_DRAWS)
        return (design.draw([Block(int(nonce), 0)]) for nonce in nonces), True
    base, every = design.draw([Block(0, 0)]), itertools.product(*map(range, counts.values()))
    return ({**base, **{name: np.array([i]) for name, i in zip(counts, one, strict=True)}} for one in every), False


def _by_links(part: Part, design: Design) -> Verdict | None:
    sampled = False
    for number, link in enumerate(part.links):
        if _solvable(link):
            continue
        if not is_affine(link) or link.width * link.domain.degree > MOST_RANK:
            return None
        tried, partial = _draws(link, design)
        sampled |= partial
        for draws in tried:
            matrix = linear_map(link, draws)[0]
            if not (link.domain.p == 2 and has_full_rank(matrix != 0)) and len(lost := kernel(matrix, link.domain.p)):
                pair = from_digits(link.domain, np.vstack([0 * lost[0], lost[0]]))
                how = f"an affine step has a kernel of dimension {len(lost)} over GF({link.domain.p})"
                draws = draws or (design.draw([Block(0, 0)]) if part.drawn_operations else None)
                start: Values | None = pair
                for earlier in reversed(part.links[:number]):
                    start = None if start is None else _preimage(earlier, start, draws)
                if start is None:
                    return _collision(link, pair, f"{how}; the witness is for that step", draws)
                return _collision(part, start, how, draws)
    how = f"full rank on {SAMPLED_DRAWS} drawn layers" if sampled else "each step can be undone"
    return Verdict(True, how, sampled)


def _repeated(outputs: Values) -> list[int] | None:
    """The places of two equal rows."""
    _, first, which = np.unique(outputs, axis=0, return_index=True, return_inverse=True)
    later = np.flatnonzero(first[which.ravel()] != np.arange(len(outputs)))
    return [int(first[which.ravel()[later[0]]]), int(later[0])] if later.size else None


def _by_search(part: Part) -> Verdict:
    domain, groups, linear = part.domain, boxes(part) if part.width <= MOST_WIDTH else [], output_degrees(part) <= 1
    square = all(len(box.inputs) == len(box.outputs) and box.size <= MOST_TABLE for box in groups)
    if square and sum(len(box.inputs) for box in groups) == part.width:
        for box in (*sboxes(part), *(box for box in groups if linear[list(box.outputs)].all())):
            if places := _repeated(box.table()):
                pair = np.zeros((2, part.width), domain.dtype)
                pair[:, box.inputs] = box.elements(np.array(places))
                return _collision(part, pair, "the table of an S-box repeats a value")
        return Verdict(True, "the tables of its S-boxes are permutations")
    values = sorted({0, 1, domain.size - 1})
    patterns = [pattern for period in (1, 2, 3, 4) for pattern in itertools.product(values, repeat=period)]
    inputs = np.unique(np.array([np.resize(pattern, part.width) for pattern in patterns], domain.dtype), axis=0)
    if places := _repeated(part(inputs)):
        return _collision(part, inputs[places], "two periodic inputs collide")
    return Verdict(None, "too large to tabulate, and no collision among simple inputs")


@lru_cache(maxsize=4096)
def _known_form(part: Part) -> Verdict | None:
    if (s := chi_length(part)) and s % 2:
        return Verdict(True, f"χ on an odd number of bits ({s})")
    if (layer := mixer_layer(part)) is None:
        return None
    singular = singular_mixer(layer)
    if singular is None:
        return Verdict(True, f"each of its {len(set(itertools.chain(*layer.thetas)))} mixers has a unit determinant")
    witness = {"mixer": singular.mixer + 1, "rotations": singular.taps, "kernel_word": singular.kernel_word}
    return Verdict(False, f"the mixer with rotations {singular.taps} is singular", witness=witness)


def judge(part: Part, design: Design) -> Verdict:
    """The verdict on a part that replaces the state."""
    verdict = _known_form(part) or _by_links(part, design)
    if verdict is None and (part.drawn_operations or part.domain.r > 1):
        return Verdict(None, "it is not affine over a field, or too wide")
    verdict = verdict or _by_search(part)
    if verdict.invertible is None and len(part.links) > 1:
        verdict = _link_by_link(part, design) or verdict
    if isinstance(part, Stage) and part.varies and not part.drawn_operations and not all(map(_solvable, part.links)):
        return replace(verdict, how=f"{verdict.how}, under round keys of zero", sampled=True)
    return verdict


def _link_by_link(part: Part, design: Design) -> Verdict | None:
    """For a part with several layers of S-boxes, which together are too wide to tabulate."""
    found = [_known_form(link) or _by_links(link, design) or _by_search(link) for link in part.links]
    if lossy := next((verdict for verdict in found if verdict.invertible is False), None):
        return replace(lossy, how=f"{lossy.how}; the witness is for that step")
    return Verdict(True, "each step is a bijection") if all(verdict.invertible for verdict in found) else None


def is_bijection(stage: Stage, design: Design) -> bool:
    """Whether it is proved to be one, for every key and nonce."""
    return stage.replaces_state and (verdict := judge(stage, design)).invertible is True and not verdict.sampled


def verdicts(design: Design, parts: list[Part]) -> dict[Part, Verdict]:
    return {part: judge(part, design) for part in distinct(part for part in parts if part.replaces_state)}


def _judged(design: Design) -> dict[Part, Verdict]:
    """All of a block cipher, though unmarked affine steps are listed only if at fault. Else the marked layers."""
    circuit = design.core
    if design.kind != "block" or not has_one_field(circuit):
        return verdicts(design, layers(circuit, "sbox") + linear_stages(circuit))
    stages = chain(circuit).marked_stages
    listed = {stage for stage in stages if stage.is_marked or stage.is_nonlinear} or set(stages)
    found = verdicts(design, [*stages])
    return {part: one for part, one in found.items() if part in listed or not one.invertible or one.sampled}


def check(request: Request) -> list[Finding]:
    circuit, found = request.design.core, _judged(request.design)
    if not found:
        return [not_applicable("invertibility", "no layer replaces the state, so none has to be a bijection")]
    listed = [{"layer": part.name, "round": part.round, **vars(verdict)} for part, verdict in found.items()]
    finding = Finding("invertibility", circuit.rounds, None, True, "exact", details={"layers": listed})
    for part, verdict in sorted(found.items(), key=lambda item: item[1].invertible is None):
        where = f"the layer {part.name!r} of round {part.round}"
        if verdict.invertible is None:
            note = f"{where} was not decided: {verdict.how}"
            return [replace(finding, value=None, status="not-applicable", note=note)]
        if not verdict.invertible:
            if request.design.kind == "block":  # it is no permutation, so no round counts as margin
                finding = replace(finding, reach=circuit.rounds, model="known-plaintext")
            finding = replace(finding, status="estimate" if verdict.sampled else "exact")
            details = {"witness": verdict.witness, "layers": listed}
            return [replace(finding, value=False, note=f"{where} is not invertible: {verdict.how}", details=details)]
    note = "; ".join(dict.fromkeys(f"{part.name}: {verdict.how}" for part, verdict in found.items()))
    sampled = any(verdict.sampled for verdict in found.values())
    return [replace(finding, status="estimate" if sampled else "exact", note=note)]
