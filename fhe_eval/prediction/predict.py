"""What a plan would leave, cost and hold, without running it."""

from dataclasses import dataclass
from functools import lru_cache

from fhe_eval.plan import Plan
from fhe_eval.prediction import cost
from fhe_eval.prediction.layout import shape_of
from fhe_eval.prediction.noise import capacities
from fhe_eval.prediction.profile import Profile, profile_of
from fhe_eval.prediction.rates import rates
from fhe_eval.schedule.rotation_keys import MAX_KEYS, Demand, KeyPlan, tuned_keys, usual_keys


@dataclass(frozen=True)
class Prediction:
    """For one thread."""

    capacity_left: float
    seconds: float
    ms_per_bit: float
    key_bytes: int
    memory_bytes: int


def plan_profile(plan: Plan) -> Profile:
    return profile_of(
        plan.design, plan.packing, plan.lane_length, plan.tuned, plan.backend == "helib" and plan.params.p > 2
    )


def predicted_capacity(plan: Plan) -> float:
    profile = plan_profile(plan)
    return float(capacities(plan, profile, [profile.output])[0])


def key_plan(plan: Plan, wanted: Demand) -> KeyPlan:
    """The budget covers the relinearisation key too."""
    return _key_plan(
        wanted,
        min(MAX_KEYS, plan.key_budget // shape_of(plan.backend, plan.params).key_bytes - 1) if plan.tuned else None,
    )


@lru_cache(maxsize=256)
def _key_plan(wanted: Demand, most: int | None) -> KeyPlan:
    if not wanted.uses.any():
        return KeyPlan(wanted, [])
    return usual_keys(wanted) if most is None else tuned_keys(wanted, most)


def predict(plan: Plan) -> Prediction:
    profile, shape = plan_profile(plan), shape_of(plan.backend, plan.params)
    keys = key_plan(plan, profile.demand)
    left = capacities(plan, profile, [*profile.stages, profile.output])
    primes = shape.primes_at(left[:-1])
    seconds = cost.seconds(shape, rates(plan.backend, shape.kind), profile, primes, keys.extra_switches)
    key_bytes = (len(keys.keys) + 1) * shape.key_bytes
    memory = key_bytes + cost.working_bytes(shape, profile, left[:-1], plan.lanes, plan.tuned)
    return Prediction(float(left[-1]), seconds, 1000 * seconds / plan.message_bits, key_bytes, memory)
