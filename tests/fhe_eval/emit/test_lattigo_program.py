"""The generated Go program. It compares what it decrypts itself, and measures the noise that is really there."""

import json
import math
import re
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from ciphers.model.domain import prime_field
from ciphers.registry import load_design
from fhe_eval.emit.lattigo import lattigo_plan, lattigo_program
from fhe_eval.emit.levels import Rescale
from fhe_eval.emit.limits import NotEmittable
from fhe_eval.plan import make_plan
from fhe_eval.prediction.direct import Spare
from fhe_eval.schedule.packing import find_packing
from fhe_eval.schedule.steps import Product

TOYS = json.loads((Path(__file__).parents[2] / "data/toy_designs.json").read_text())
long = pytest.mark.long


def like(design, packing, m):
    """Only its ring and packing matter."""
    design = load_design(design) if isinstance(design, str) else design
    return make_plan(design, find_packing(design, packing), m, 300, 2, "helib")


def verify(builds, plan):
    outcome = subprocess.run([builds.go(lattigo_program(plan))], capture_output=True, text=True, check=False)
    assert outcome.returncode == 0 and not re.sub(r"after \d+ s: .*\n", "", outcome.stderr)
    bits = plan.batch.blocks * plan.design.plaintext.length * plan.design.element_bits
    assert f"verified: {bits} message bits" in outcome.stdout and "eval_seconds: " in outcome.stdout
    measured = float(re.search(r"(\S+) bits of capacity", outcome.stdout)[1])
    assert measured >= plan.moduli.capacity
    return measured


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=long) for seed in range(1, 12))])
def test_random_circuits(builds, random_design, seed):
    design = random_design(seed, domain=prime_field((65537, 257, 33292289, 1099511630593)[seed % 4]))
    packing = ("packed-6", "packed-1", "packed-4")[seed % 3]
    verify(builds, lattigo_plan(like(design, packing, 256), Spare(0)))


@long
@pytest.mark.parametrize(
    ("name", "packing", "m"),
    [
        *(("hera-5", "packed", 1024), ("pasta-4", "packed", 1024), ("pasta2-4", "sliced", 256)),
        *(("masta-4", "packed", 1024), ("yupx-65537", "sliced", 256), ("rubato-128l", "sliced", 1024)),
    ],
)
def test_library_ciphers_on_small_rings(builds, name, packing, m):
    plan = lattigo_plan(like(name, packing, m), Spare(0, bits=50))
    assert verify(builds, plan) >= 50 and plan.schedule.packing.name == packing


@long
def test_hera_at_full_size_has_little_more_capacity_than_was_asked(builds):
    assert 100 <= verify(builds, lattigo_plan(like("hera-5", "sliced", 65536), Spare(128, bits=100))) < 120


@long
def test_the_spare_depth_is_there_for_the_users_own_products(builds):
    """Over GF(257), the 257th power takes nine products in a row, and gives the message back."""
    files = lattigo_program(lattigo_plan(like("hera:rounds=2,p=257", "sliced", 256), Spare(0, depth=9)))
    own = """
	multiply := func(a, b *ciphertext) *ciphertext {
		product := must(s.evaluator.MulRelinNew(a, b))
		check(s.evaluator.Rescale(product, product))
		return product
	}
	for i, x := range message {
		power := x
		for range 8 {
			power = multiply(power, power)
		}
		message[i] = multiply(power, x)
	}
	return message"""
    program = builds.go(files | {"schedule.go": files["schedule.go"].replace("\n\treturn message", own)})
    assert "verified" in subprocess.check_output([program], text=True)


@long
def test_a_wrong_schedule_gives_no_time(builds):
    files = lattigo_program(lattigo_plan(like(TOYS["hera-5"], "sliced", 32), Spare(0)))
    wrong = re.sub(r"(sum\(\d+, list\{[^}]*\}, list\{)", r"\g<1>1+", files["schedule.go"], count=1)
    outcome = subprocess.run([builds.go(files | {"schedule.go": wrong})], capture_output=True, text=True, check=False)
    assert outcome.returncode == 1 and "came back wrong" in outcome.stderr and "eval_seconds" not in outcome.stdout


@pytest.mark.parametrize(("spare_bits", "n"), [(100, 2**15), (400, 2**16)])
def test_the_moduli_keep_to_the_standards_table(spare_bits, n):
    """At 128 bits, the Homomorphic Encryption Standard allows 881 bits in dimension 2^15."""
    plan = lattigo_plan(like("hera-5", "sliced", 65536), Spare(128, bits=spare_bits))
    primes = [*plan.moduli.q, *plan.moduli.special]
    assert plan.n == n and math.prod(primes).bit_length() <= 881 * n // 2**15 and plan.security >= 128
    assert len(set(primes)) == len(primes) and all(prime % (2 * n) == 1 and prime < 2**61 for prime in primes)
    assert spare_bits <= plan.moduli.capacity < spare_bits + 1


def test_the_ring_does_not_follow_helibs_beyond_the_last_slot():
    """GF(65537) has all its 2^15 slots in dimension 2^15, and GF(257) its 128 in dimension 128."""
    plan = lattigo_plan(like("hera-5", "sliced", 2**17), Spare(128, bits=100))
    assert plan.n == plan.batch.lanes == 2**15 and plan.security >= 128
    assert lattigo_plan(like("hera:rounds=2,p=257", "sliced", 1024), Spare(0)).n == 128


def test_hera_takes_one_rescaling_for_each_product():
    plan = lattigo_plan(like("hera-5", "sliced", 65536), Spare(128, bits=100))
    counts = Counter(type(each.op) for each in plan.levels.instructions)
    assert counts[Product] == counts[Rescale] == 5 * 16 * 2
    assert len(plan.moduli.q) == 13 + 1  # one is lost when the key is expanded


def test_a_batch_keeps_to_the_limits_on_data_and_keys(random_design):
    limited = replace(load_design(TOYS["pasta2-4"]), data_limit=3)
    assert lattigo_plan(like(limited, "sliced", 64), Spare(0)).batch == (32, 8, False)
    rotating = like(random_design(0, domain=prime_field(257)), "packed-1", 64)
    assert lattigo_plan(rotating, Spare(0), blocks=5).batch == (32, 5, True)


def test_a_goal_that_no_ring_meets_is_named():
    with pytest.raises(NotEmittable, match="no ring of dimension up to"):
        lattigo_plan(like(TOYS["pasta2-4"], "sliced", 65536), Spare(128, bits=4000))
