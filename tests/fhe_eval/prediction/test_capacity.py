"""Random small ciphers: predicted capacity ≤ the tracked bound's ≤ the true noise's."""

import random

import pytest

from ciphers.registry import load_design
from explorer import GF2, Design, binary_field, evaluate, integers, interleave, prime_field
from fhe_common.errors import InputError
from fhe_eval.backends import registry
from fhe_eval.plan import make_plan
from fhe_eval.prediction.predict import predicted_capacity
from fhe_eval.schedule.packing import find_packing, packings
from fhe_eval.timing.protocol import Session

needs_helib = pytest.mark.skipif(bool(registry.unavailable("helib")), reason=str(registry.unavailable("helib")))

# For each domain, its rings as (m, subring): in both bases, prime, composite, even, and real and complex subrings.
RINGS = [
    (GF2, [(31, False), (127, False), (341, False), (585, False), (1023, False), (257, True), (1103, True)]),
    (GF2, [(73, False), (255, False), (1891, False), (331, True), (2047, True), (8191, True), (4369, True)]),
    (binary_field(0x13), [(85, False), (257, False), (273, False), (1285, True), (1321, True)]),
    (integers(16), [(127, False), (341, False), (1891, False), (683, True)]),
    (prime_field(3), [(121, False), (182, False), (1093, True)]),
    (prime_field(257), [(64, False), (256, False), (129, False)]),
    (prime_field(65537), [(128, False), (512, False), (241, False)]),
    (prime_field(2**31 - 1), [(331, False), (151, False), (256, False)]),
]


def random_design(domain, choices):
    width = choices.choice([2, 3, 4, 6])
    program = [
        (choices.randrange(9), *(choices.getrandbits(30) for _ in range(3))) for _ in range(choices.randint(2, 7))
    ]

    def keystream(c):
        words = c.key(2 * width).split(2)
        for number, (kind, first, second, value) in enumerate(program):
            a, b = words[-1 - first % 2], words[second % len(words)]
            name = f"draw{number}"
            step = [
                lambda a, b, *_: a + b,
                lambda a, b, *_: a * b,
                lambda a, b, *_: a * a + b,
                lambda a, b, value, _: a + b.rot(value % width),
                lambda a, b, value, _: a + a.rot(1) + a.rot(value % width) + b,
                lambda a, b, value, _: a * (1 + value % (domain.size - 1)) - b,
                lambda a, b, _, name: a * c.drawn(name, width) + b,
                lambda a, b, _, name: a[c.drawn_indices(name, width)],
                lambda a, b, _, name: c.drawn_matrix(name, width, width, invertible=False) @ a,
            ][kind]
            words.append(step(a, b, value, name))
        return words[-1] + words[0] + c.drawn("iv", width)

    return Design(domain, security=16, keystream=keystream)


def random_plan(choices, backend="builtin"):
    while True:
        domain, rings = choices.choice(RINGS)
        design, (m, subring) = random_design(domain, choices), choices.choice(rings)
        try:
            plan = make_plan(
                *(design, choices.choice(packings(design)), m, 300, choices.choice([2, 3, 5, 20]), backend),
                *(choices.random() < 0.8 or backend == "helib",),
                subring=subring,
            )
            bits = plan.layout.log2_q - predicted_capacity(plan) + choices.uniform(10, 120)
            plan = plan.with_chain(round(bits), plan.params.c)
            if predicted_capacity(plan) > 5:
                return plan
        except InputError:  # the words do not fit that ring, or the chain has no room for a special prime
            continue


def run(plan, seed):
    """The capacity that is left, and the least by which any step's bound exceeded its true noise."""
    session, margins = Session(plan, 1, None, seed), []
    backend, run_step = session.backend, session.executor.run

    def watched(*arguments):
        outputs = run_step(*arguments)
        margins.extend(backend.measured_capacity(a) - backend.capacity(a) for a in outputs)
        return outputs

    session.executor.run = watched
    plaintext = plan.design.plaintext
    timing, _ = session.exchange(plaintext.domain.random(session.rng, (1, plan.lanes, plaintext.length)))
    return timing.capacity, min(margins)


@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 1040), marks=pytest.mark.long)], ids=len)
def test_the_prediction_is_below_the_bound_and_the_bound_below_the_truth(seeds):
    for seed in seeds:
        plan = random_plan(random.Random(seed))
        left, margin = run(plan, seed)
        assert margin >= 0 and predicted_capacity(plan) <= left, seed


@pytest.mark.parametrize(
    ("name", "packing", "m", "subring"),
    [
        ("fasta:s=63,b=5,rounds=5", "packed", 8191, True),
        ("fasta:s=11,b=4,rounds=4", "sliced", 127, False),
        ("lowmc:n=64,k=64,m=8,rounds=6", "sliced", 127, False),
        ("rasta:n=61,rounds=4", "sliced", 257, False),
    ],
)
def test_variances_bound_the_noise_of_whole_linear_layers(name, packing, m, subring):
    design = load_design(name)
    plan = make_plan(design, find_packing(design, packing), m, 300, 3, "builtin", subring=subring)
    left, margin = run(plan, 0)
    assert margin >= 0 and predicted_capacity(plan) <= left


@pytest.mark.parametrize(
    ("name", "m", "bits"), [("kreyvium:rounds=300,bits=16", 4369, 174), ("trivium:rounds=461,bits=8", 1285, 200)]
)
def test_the_pairs_of_a_sum_of_products_share_one_modulus(name, m, bits):
    design = load_design(name)
    plan = make_plan(design, find_packing(design, "sliced"), m, bits, 2, "builtin")
    assert predicted_capacity(plan) <= run(plan, 0)[0]


def test_masks_under_a_large_plaintext_modulus_are_predicted_low():
    def keystream(c):
        word = interleave(c.key(4)[c.drawn_indices("order", 4)].rot(9).deal(2)[::-1])
        return word + word + c.drawn("iv", 4)

    design = Design(prime_field(2**31 - 1), security=16, keystream=keystream)
    for bits in (160, 200, 300):
        plan = make_plan(design, find_packing(design, "packed-5"), 331, bits, 3, "builtin")
        assert predicted_capacity(plan) <= run(plan, 9101)[0]


@needs_helib
def test_the_prediction_is_below_helibs_capacity():
    for seed in range(40):
        plan = random_plan(random.Random(seed), "helib")
        assert predicted_capacity(plan) <= run(plan, seed)[0], seed


@needs_helib
@pytest.mark.parametrize(
    ("design", "packing", "bits"),
    [
        ("pasta:t=8,rounds=3", "packed", 362),
        ("pasta:t=4,rounds=3,p=8088322049", "sliced", 453),
        ("pasta:t=8,rounds=3,p=1096486890805657601", "packed", 893),
    ],
)
def test_a_relinearization_loses_nothing_that_the_prediction_lacks(design, packing, bits):
    """With a large p, HElib's key switch is far noisier than its rounding."""
    run = evaluate(design, backend="helib", m=2048, bits=bits, c=3, packing=packing, insecure=True, seed=1)
    assert run["predicted_capacity_left"] <= run["capacity_left"] < run["predicted_capacity_left"] + 8
