"""The generated program, built with CMake against the installed HElib. It compares what it decrypts itself."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from ciphers.registry import load_design
from fhe_eval.emit.helib import helib_program
from fhe_eval.prediction.predict import predicted_capacity
from fhe_eval.rings.ring import ring
from fhe_eval.schedule.packing import find_packing
from search.parameters.fit import fit_ring
from search.parameters.requirements import Requirements

TOYS = json.loads((Path(__file__).parents[2] / "data/toy_designs.json").read_text())


def run(program):
    return subprocess.run([program], cwd=program.parent, capture_output=True, text=True, check=False)


def verify(plan, program):
    outcome = run(program)
    assert outcome.returncode == 0 and not re.sub(r"after \d+ s: .*\n", "", outcome.stderr)
    assert f"verified: {plan.message_bits} message bits" in outcome.stdout and "eval_seconds: " in outcome.stdout
    assert float(re.search(r"(\S+) bits of capacity", outcome.stdout)[1]) > predicted_capacity(plan) - 5


def test_fasta_on_a_chain_with_several_special_primes(builds):
    plan = builds.toy_plan(load_design(TOYS["fasta"]), "packed", spare_bits=300)
    verify(plan, builds.helib(plan))


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "packing"),
    [
        *(("rasta-351-6", "packed"), ("rasta-351-6", "sliced"), ("fasta", "sliced"), ("fasta", "packed-13")),
        *(("yu2x-8", "packed"), ("aes-128", "packed"), ("pasta-4", "packed"), ("hera-5", "sliced")),
        *(("lwr-sym-extract", "packed"), ("lwr-sym", "sliced")),
    ],
)
def test_library_toys(builds, name, packing):
    plan = builds.toy_plan(load_design(TOYS[name]), packing)
    verify(plan, builds.helib(plan))


@pytest.mark.long
@pytest.mark.parametrize("name", ["hera-5", "rubato-128s"])
def test_a_key_of_large_integers_keeps_its_noise_bound(builds, name):
    """Sliced under one key, each ciphertext of the key holds one integer in every slot."""
    design = load_design(name)
    on = ring(256, design.domain.p)
    plan = fit_ring(design, find_packing(design, "sliced"), on, Requirements(0, steered=False), "helib").plan
    verify(plan, builds.helib(plan))


@pytest.mark.long
@pytest.mark.parametrize("seed", range(12))
def test_random_circuits(builds, random_design, seed):
    plan = builds.toy_plan(random_design(seed, kinds=4), ("packed-6", "packed-1", "packed-4")[seed % 3])
    verify(plan, builds.helib(plan))


@pytest.mark.long
def test_lanes_beyond_the_limit_on_keys_stay_idle(builds):
    plan = builds.toy_plan(load_design(TOYS["fasta"]), "packed")
    program = builds.helib(plan, blocks=1)
    assert plan.lanes > 1 and f"verified: {plan.message_bits // plan.lanes} message bits" in run(program).stdout
    assert "SYMMETRIC_KEYS = 1," in (program.parents[1] / "design.h").read_text()


@pytest.mark.long
def test_a_wrong_schedule_gives_no_time(builds):
    files = helib_program(builds.toy_plan(load_design(TOYS["fasta"]), "packed"), 20)
    outcome = run(builds.cmake(files | {"main.cpp": files["main.cpp"].replace("s.product(", "s.sum(", 1)}))
    assert outcome.returncode == 1 and "came back wrong" in outcome.stderr and "eval_seconds" not in outcome.stdout
