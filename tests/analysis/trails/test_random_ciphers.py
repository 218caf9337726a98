"""Trail weights against brute force, on random small ciphers with marks right, partial, wrong or absent."""

from collections import Counter

import numpy as np
import pytest

from analysis.finding import Request, Unsupported
from analysis.solvers.model import Deadline
from analysis.trails import search
from ciphers.model.circuit import Op, Source
from ciphers.model.clear import apply
from ciphers.model.domain import GF2
from tests.analysis.degree.random_ciphers import MARKS, all_blocks, random_cipher


def segment_tables(design):
    """The function between each two places where a key is added or a round ends; None if a word goes past one."""
    circuit, field = design.core, design.domain
    blocks, nodes = all_blocks(field, design.plaintext.length), circuit.nodes
    state = [i for i in circuit.needed_for([circuit.output]) if nodes[i].source & Source.DATA]
    round_ends, tables, values = {max(1, nodes[i].round): i for i in state}.values(), [], {}
    for i, node in enumerate(nodes):
        if node.op in (Op.KEY, Op.DATA):
            values[i] = blocks if node.op is Op.DATA else np.zeros((1, node.length), field.dtype)
        elif i in state or not node.source & Source.DATA:
            if any(j not in values for j in node.operands):
                return None
            values[i] = apply(node, [values[j] for j in node.operands], {})
            if i in round_ends or (i in state and any(nodes[j].source == Source.KEY for j in node.operands)):
                tables.append(values[i].astype(int) @ field.size ** np.arange(node.length))
                values = {j: value for j, value in values.items() if j not in state} | {i: blocks}
    return tables


def transition_weights(table, p, kind):
    """At [a, b], from the Fourier transform of the function's graph."""
    size, digits = len(table), round(np.log(len(table)) / np.log(p))
    graph = np.zeros((size, size))
    graph[np.arange(size), table] = 1
    spectrum = np.fft.fftn(graph.reshape((p,) * 2 * digits))
    if kind == "differential":
        counts = np.fft.ifftn(abs(spectrum) ** 2).real
    else:
        negated = -np.arange(p) % p
        counts = abs(spectrum[(..., *np.ix_(*[negated] * digits))])
    with np.errstate(divide="ignore"):
        return np.log2(size / abs(counts.reshape(size, size).round(9)))


def best_weight(design, kind):
    if (tables := segment_tables(design)) is None:
        return None
    steps = [transition_weights(table, design.domain.p, kind) for table in tables]
    best = np.where(np.arange(len(tables[0])), 0, np.inf)
    for weights in steps if kind == "differential" else [step.T for step in reversed(steps)]:
        best = (best[:, None] + weights).min(axis=0)
    return best.min()


def compare(design, kind):
    """The statuses of the findings that could be compared."""
    *_, findings = search.search(Request(design), Deadline.after(300), kind)
    for finding in findings:
        truth = best_weight(design.variant(rounds=finding.rounds), kind)
        if truth is None or finding.value is None:
            continue
        if finding.status == "exact":
            assert finding.value == pytest.approx(truth, abs=1e-3), (design.name, kind, finding.rounds)
        if finding.status == "bound":
            assert finding.value <= truth + 1e-3, (design.name, kind, finding.rounds)
        yield finding.status
    if (excluded := findings[-1].details["rounds_excluded"]) and (truth := best_weight(design, kind)) is not None:
        data = truth + 1 if kind == "differential" else 2 * truth
        assert data > Request(design).log2_blocks and excluded <= design.rounds, (design.name, kind)
        yield "excluded"


def run(seeds):
    seen = Counter()
    for seed in seeds:
        design = random_cipher(
            seed, MARKS[seed % 4], field=GF2 if seed % 5 < 3 else None, most_bits=6, plain=seed % 3 == 0
        )
        for kind in ("differential", "linear"):
            try:
                seen.update(compare(design, kind))
            except Unsupported:
                seen["not-applicable"] += 1
    return seen


@pytest.fixture(autouse=True)
def without_confirmations(monkeypatch):
    monkeypatch.setattr(search, "confirm_trail", lambda *_: {"confirmed": None})


def test_weights_agree_with_brute_force():
    seen = run([*range(24), 50, 301])
    assert seen["exact"] >= 40 and seen["bound"] >= 10


@pytest.mark.long
@pytest.mark.parametrize("first", range(0, 2000, 100))
def test_weights_agree_with_brute_force_on_2000_ciphers(first):
    assert run(range(first, first + 100))["exact"] >= 100
