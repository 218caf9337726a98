"""Every library design and random circuits, in every packing, on each back end, against the clear evaluator."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from ciphers.design import Design, each_block
from ciphers.model.domain import GF2, binary_field, integers, prime_field
from ciphers.model.trace import concat, total
from ciphers.registry import library_names, load_design
from fhe_common.errors import RunError
from fhe_eval.backends import registry
from fhe_eval.plan import make_plan
from fhe_eval.prediction.predict import predicted_capacity
from fhe_eval.schedule.json_form import from_json, to_json
from fhe_eval.schedule.lowering import compile_schedule
from fhe_eval.schedule.packing import find_packing, lane_length, packings, plaintext_space
from fhe_eval.schedule.plain import Plain
from fhe_eval.schedule.steps import BitMatrix, Encrypt, Moves, Operation, Product
from fhe_eval.schedule.waves import waves_of
from fhe_eval.timing.protocol import Session, transcipher
from search.parameters.fit import fit_ring, usable_rings
from search.parameters.requirements import Requirements

TOYS = json.loads((Path(__file__).parents[2] / "data" / "toy_designs.json").read_text())


def needs(name):
    return pytest.param(name, marks=pytest.mark.skipif(bool(why := registry.unavailable(name)), reason=str(why)))


BACKENDS = [needs("builtin"), needs("helib")]


def toy_plan(design, packing, backend, masked=False, tuned=True, spare=50):
    """On the least ring with two lanes, each as long as the packing is wide or, if `masked`, longer."""
    space = plaintext_space(design)
    for record in usable_rings(design, 9000, backend):
        order = lane_length(record.ring(), space, packing.width) if record.m > 30 else None
        if order and record.slots >= 2 * order and (order > packing.width) == masked:
            wanted = Requirements(0, spare_bits=spare)
            return fit_ring(design, packing, record.ring(), wanted, backend, tuned=tuned).plan
    raise AssertionError("no toy ring")


def check(plan):
    """`transcipher` raises unless every element comes back."""
    (result,) = transcipher(plan, 1, None, 1, 7, None).passes
    assert result.measured_capacity > result.capacity - 2 > 0
    return result


def test_every_library_design_has_a_toy():
    assert set(TOYS) == set(library_names())


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", sorted(set(TOYS.values())))
def test_toy_design_in_each_packing(name, backend):
    design = load_design(name)
    for packing in packings(design):
        check(toy_plan(design, packing, backend))


@pytest.mark.parametrize("name", ["fasta", "rasta-351-6", "aes-128", "yu2x-8", "pasta-4", "flip-530", "mlpn-c"])
def test_threads_change_nothing_but_the_time(name):
    design = load_design(TOYS[name])
    for packing in packings(design):
        plan = toy_plan(design, packing, "builtin")
        (one,), (three,) = (transcipher(plan, threads, None, 1, 7, None).passes for threads in (1, 3))
        assert (three.measured_capacity, three.capacity_by_round) == (one.measured_capacity, one.capacity_by_round)
        assert three.layers.keys() == one.layers.keys()


def test_independent_s_boxes_share_a_wave():
    design = load_design(TOYS["yu2x-8"])
    schedule = compile_schedule(design, find_packing(design, "sliced"), 1, True)
    assert {len(wave.steps) for wave in waves_of(schedule, 1)} == {1}
    assert min(len(wave.steps) for wave in waves_of(schedule, 2) if isinstance(wave.steps[0].op, Product)) >= 4


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ["fasta", "rasta-351-6", "yu2x-8", "pasta-4", "lwr-sym-extract"])
@pytest.mark.parametrize(("masked", "tuned"), [(True, True), (True, False), (False, False)])
def test_masked_lanes_and_the_plain_schedule(name, backend, masked, tuned):
    design = load_design(TOYS[name])
    check(toy_plan(design, packings(design)[0], backend, masked, tuned))


@pytest.mark.parametrize("backend", [needs("seal")])
@pytest.mark.parametrize("name", ["yupx:rounds=2", "pasta:t=4,rounds=2"])
def test_prime_field_designs_on_seal(name, backend):
    design = load_design(name)
    for packing in packings(design):
        plan = toy_plan(design, packing, backend, spare=120)
        assert transcipher(plan, 1, None, 1, 7, None).passes[0].capacity > 0


def random_design(seed):
    """A stream cipher of a dozen random operations on words of 6 elements, secret, public and mixed."""
    domain = [GF2, binary_field(0x13), prime_field(7), integers(3)][seed % 4]

    def keystream(c):
        rng = np.random.default_rng(seed)
        key, public = c.key(12), c.drawn("word", 6)
        words = [*key.split(2), concat([public[:2], key[3:6], c.constant([0])]), c.constant(domain.random(rng, 6))]
        operations = [
            lambda x, y: x + y,
            lambda x, y: x - y + public,
            lambda x, y: x * y,
            lambda x, y: x * public + y * domain.random(rng, 6),
            lambda x, y: x * int(domain.random(rng, 1)[0]) - 1,
            lambda x, y: x ** int(rng.integers(2, 8)),
            lambda x, y: x.rot(int(rng.integers(6))) + x.rot(int(rng.integers(6))),
            lambda x, y: x.rot(c.choice("amount", [0, 2, 5])),
            lambda x, y: concat([x, y])[rng.integers(12, size=6)],
            lambda x, y: x[c.drawn_indices("indices", 6)],
            lambda x, y: domain.random(rng, (6, 12)) @ concat([x, y]),
            lambda x, y: c.drawn_matrix("matrix", 6, 6) @ x,
        ]
        for _ in range(12):
            operation = operations[rng.integers(len(operations))]
            words.append(operation(*(words[i] for i in rng.integers(len(words), size=2))))
        return concat([total(words[-6:]), words[-1], words[2]])

    def sample(block):
        rng = np.random.default_rng(block)
        return {
            "word": domain.random(rng, 6),
            "amount": rng.integers(3),
            "indices": rng.integers(6, size=6),
            "matrix": domain.random(rng, (6, 6)),
        }

    return Design(domain, 1, keystream=keystream, sampler=each_block(sample))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seed", range(24))
def test_random_circuits(seed, backend):
    design = random_design(seed)
    for name, masked in (("packed-1", False), ("packed-6", False), ("packed-3", False), ("packed-7", True)):
        check(toy_plan(design, find_packing(design, name), backend, masked, tuned=seed % 3 > 0))


def test_schedules_run_and_verify_after_a_round_trip_through_json(monkeypatch):
    texts = []

    def through_json(*arguments):
        texts.append(to_json(compile_schedule(*arguments)))
        schedule = from_json(texts[-1])
        assert to_json(schedule) == texts[-1]
        return schedule

    monkeypatch.setattr("fhe_eval.timing.protocol.compile_schedule", through_json)
    toys = [load_design(TOYS[name]) for name in ("fasta", "rasta-351-6", "yu2x-8", "pasta-4", "lwr-sym-extract")]
    difference = Design(prime_field(7), 0, keystream=lambda c: c.key(3) ** 2 - c.drawn("word", 3) - [1, 2, 3])
    for design in [*toys, difference, *map(random_design, range(4))]:
        for packing in packings(design):
            check(toy_plan(design, packing, "builtin"))
        check(toy_plan(design, find_packing(design, "packed-12"), "builtin", masked=True, tuned=False))
    stacked = load_design("lpn-c:k=8,u=6,rounds=1")
    check(make_plan(stacked, find_packing(stacked, "packed-6-x5"), 31, 200, 2, "builtin"))
    written = set(re.findall(r'"(\w+)":', "".join(texts)))
    assert written >= {kind.__name__ for kind in get_args(Operation | Plain)}


def test_dense_bit_matrices_use_the_method_of_four_russians():
    design = load_design("lowmc:n=64,k=16,m=2,rounds=2")
    plan = toy_plan(design, find_packing(design, "sliced"), "builtin")
    assert BitMatrix in {type(step.op) for step in compile_schedule(design, plan.packing, 1).steps}
    assert check(plan).capacity > predicted_capacity(plan) - 3


def test_keys_made_once_cover_every_nonce_even_when_few():
    design = load_design("fasta:s=31,b=3,rounds=1")
    plan = toy_plan(design, packings(design)[0], "builtin")
    for budget in (1, 2**30):
        session = Session(replace(plan, key_budget=budget), 1, None, 1)
        assert (len(session.executor.keys.keys) <= 5) == (budget == 1)
        for _ in range(8):
            message = GF2.random(session.rng, (1, plan.lanes, 93))
            assert (session.exchange(message)[1] == message).all()


@pytest.mark.parametrize("backend", BACKENDS)
def test_capacity_that_runs_out_in_the_run_is_reported(backend):
    design = load_design("fasta:s=9,b=3,rounds=12")
    with pytest.raises(RunError, match=r"too little capacity: .* was left"):
        transcipher(make_plan(design, packings(design)[0], 127, 100, 2, backend), 1, None, 1, 7, None)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("name", "m", "bits"),
    [("fasta:s=9,b=5,rounds=6", 127, 260), ("yu2x-8:rounds=4", 1285, 260), ("aes:rounds=2", 4369, 260)],
)
def test_predicted_capacity_is_close_and_cautious(name, m, bits, backend):
    design = load_design(name)
    plan = make_plan(design, packings(design)[-1 if "yu" in name else 0], m, bits, 3, backend)
    assert -3 < check(plan).capacity - predicted_capacity(plan) < 15


def test_the_plain_schedule_of_fasta_is_the_cipher_as_written():
    design = load_design("fasta")
    steps = Counter(type(step.op) for step in compile_schedule(design, packings(design)[0], 329, tuned=False).steps)
    assert (steps[Moves], steps[Product], steps[Encrypt]) == (232, 30, 1)


@pytest.mark.parametrize(("name", "ciphertexts"), [("sliced", 16), ("packed-4", 4), ("packed", 1)])
def test_yux_lies_in_16_4_or_1_ciphertexts(name, ciphertexts):
    design = load_design("yu2x-8")
    packing = find_packing(design, name)
    assert len(set(compile_schedule(design, packing, packing.width).output_registers.tolist())) == ciphertexts
