"""Predicted time and memory: the work that a profile counts, priced at the number of primes still in use."""

import math
from collections.abc import Sequence

import numpy as np

from fhe_eval.backends.interface import polynomial_length
from fhe_eval.plan import Plan
from fhe_eval.profile import Profile, Work


def _shape(plan: Plan) -> tuple[float, int, int, int]:
    params = plan.params
    points = params.m // 2 if params.m.bit_count() == 1 else 2 * polynomial_length(params.m)
    return params.log2_q / params.ctxt_primes, params.special_primes, params.digits, points


def key_bytes(plan: Plan) -> int:
    params = plan.params
    _, special, digits, points = _shape(plan)
    return 8 * (params.phi if plan.backend == "helib" else 2 * points) * digits * (params.ctxt_primes + special)


def run_cost(plan: Plan, profile: Profile, capacities: Sequence[float], extra_switches: float) -> tuple[float, int]:
    width, special, digits, points = _shape(plan)
    top = plan.params.ctxt_primes
    primes = np.clip(np.ceil((np.array(capacities) + 25) / width), 1, top)
    work = profile.work
    up, down = np.ceil(primes * digits / top) * (primes + special), 2 * (primes + special)
    rotations = work[:, Work.ROTATION]
    transforms = (
        (work[:, Work.DECOMPOSITION] + work[:, Work.RELINEARIZATION] + extra_switches * rotations) * up
        + (rotations * (1 + extra_switches) + work[:, Work.RELINEARIZATION]) * down
        + (7 * work[:, Work.TENSOR] + 1.5 * work[:, Work.PLAIN_TERM] + 0.2 * work[:, Work.SUM_TERM]) * primes
    )
    unit = points * math.log2(points) * (2.5e-9 if plan.backend == "helib" else 2.5e-10)
    held = float((profile.live + work[:, Work.KEY]) @ primes) * 16 * polynomial_length(plan.params.m)
    return float(transforms.sum()) * unit, int(held) + 300 * 2**20
