"""The check `round-keys`: the rules for block ciphers assume that the whole key enters, in every round."""

import math

import numpy as np

from analysis.finding import Finding, Request, not_applicable
from analysis.keystream.samples import rank
from analysis.rules.kinds import Kind
from analysis.structure.invertibility import digits
from analysis.structure.stages import distinct
from ciphers.model.circuit import Circuit, Op, Source
from ciphers.model.clear import evaluate_nodes
from ciphers.model.domain import Domain, Values

NAME = "round-keys"
_SPARE = 48


def check(request: Request) -> list[Finding]:
    design = request.design
    if design.kind != "block" or design.keyless or design.key.domain.r > 1:
        return [not_applicable(NAME, "it needs a block cipher with a key over a field")]
    flaw, gap = _faults(request)
    note = flaw or gap or "the whole key enters, and every round adds a round key of its own"
    value = False if flaw else None if gap else True
    return [Finding(NAME, design.rounds, None, value, "estimate", note, flaw=flaw, gap=gap)]


def _faults(request: Request) -> tuple[str | None, str | None]:
    """A flaw and a gap."""
    kind, key = Kind(request.design), request.design.key
    circuit, field, digit_bits = kind.circuit, key.domain, math.log2(key.domain.p)
    graph, used = circuit.nodes, circuit.needed_for([circuit.output])
    keys = field.random(
        np.random.default_rng(request.seed), (math.ceil(request.level / digit_bits) + _SPARE, key.length)
    )
    on_state = (i for i in used if Source.DATA in graph[i].source)
    read = [(i, j) for i in on_state for j in graph[i].operands if graph[j].source == Source.KEY]
    values = evaluate_nodes(circuit, [j for _, j in read], keys)
    added = [(i, values[j]) for i, j in read if (values[j] != values[j][:1]).any()]
    bits = _entering(circuit, used, field, keys) * digit_bits if added else 0
    if not added or bits < min(request.level, key.length * math.log2(field.size)):
        return f"only {bits:.0f} bits of the key reach the round keys", None
    later = np.hstack([value for _, value in added[len(added) // 2 :]])
    if min(later.shape[1], key.length) * field.bits >= _SPARE and len(np.unique(later, axis=0)) < len(keys):
        return f"among {len(keys)} random keys, some have the same round keys in the later half of the rounds", None
    # For each S-box layer, how many additions of a key come before its start, and before its end.
    starts = [sum(i < layer.nodes.start for i, _ in added) for layer in kind.sbox_layers]
    ends = [sum(i < layer.nodes.stop for i, _ in added) for layer in kind.sbox_layers]
    outer = sum(start == len(added) or end == 0 for start, end in zip(starts, ends, strict=True))
    if outer:
        open_layers = f"anyone can undo {outer} of its {len(starts)} S-box layers, outside all round keys"
        return (open_layers, None) if 2 * outer > len(starts) else (None, open_layers)
    if any(start == end for start, end in zip(starts, ends[1:], strict=False)):
        return None, "some of its rounds add no key"
    if len({value.tobytes() for _, value in added[1:-1]}) == 1 and len(distinct(kind.stages[:-1])) == 1:
        return None, "its rounds and round keys are all alike, which invites a slide attack"
    return None, None


def _entering(circuit: Circuit, used: list[int], field: Domain, keys: Values) -> int:
    """The rank, over the prime field, of the affine functions of the key that anything else reads."""
    graph, affine = circuit.nodes, set[int]()
    for i in used:
        keyed = [j for j in graph[i].operands if graph[j].source]
        nonlinear = graph[i].op is Op.POWER or (graph[i].op is Op.MULTIPLY and len(keyed) == 2)
        if graph[i].source == Source.KEY and graph[i].domain == field and affine.issuperset(keyed) and not nonlinear:
            affine.add(i)
    read = sorted({j for i in used if i not in affine for j in graph[i].operands if j in affine})
    if not read:
        return 0
    values = evaluate_nodes(circuit, read, keys)
    joined = np.hstack([values[j] for j in read])
    return rank(Domain(field.p), digits(field, field.subtract(joined[1:], joined[:1])))
