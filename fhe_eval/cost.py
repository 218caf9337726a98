"""Predicted time and memory: the work that a profile counts, at the number of primes still in use at each stage.

Each kind of work has a size, in passes over one prime's residues. At L primes, with d digits and K special primes, a
key switch takes d·(L + K) transforms up and 2·(L + K) down, and the base conversions around them grow with the digits'
width and with K. A *rate*, measured for each back end and kind of ring, turns a size into seconds.
"""

import math

import numpy as np

from fhe_eval.profile import Profile, Work
from fhe_eval.shapes import Reals, Shape

KEY_SLACK = 20  # bits that a late part of the key keeps above the predicted capacity of what it meets
_CONVERSION = 0.07  # one more prime in a base conversion, as a share of a transform
_KEY_PRODUCT = 0.15  # one more digit in a product with a key, likewise
_INTERPRETER_BYTES = 120 << 20
_SLACK = 1.15  # temporaries, and memory that is freed but not returned


def sizes(shape: Shape, primes: Reals) -> Reals:
    """(len(primes), Work): the size of one piece of each work on ciphertexts with that many primes."""
    digits, width = np.ceil(primes / shape.digit_primes), np.minimum(primes, shape.digit_primes)
    special = np.full_like(primes, shape.special_primes)
    if not shape.keeps_special:  # then only as many are used as the digits need
        special = np.minimum(special, np.ceil(width) + 1)
    transform, held = shape.points * math.log2(shape.points), shape.held(primes)
    up = digits * (primes + special) * (1 + _CONVERSION * width)
    down = 2 * (primes + special) * (1 + _KEY_PRODUCT * digits + _CONVERSION * special)
    size = np.zeros((len(primes), len(Work)))
    size[:, Work.DECOMPOSITION] = up * transform
    size[:, Work.ROTATION] = down * transform
    size[:, Work.RELINEARIZATION] = (up + down) * transform
    size[:, Work.TENSOR] = (held + 1) * transform
    size[:, Work.PLAIN_END] = size[:, Work.PLAIN_TERM] = primes * transform
    size[:, Work.SUM_TERM] = size[:, Work.ADD_PLAIN] = held * shape.length
    size[:, Work.ENCODING] = shape.length
    return size


def seconds(shape: Shape, rates: Reals, profile: Profile, primes: Reals, extra_switches: float) -> float:
    """A rotation without a key of its own takes `extra_switches` further whole key switches, on average."""
    work = profile.work.copy()
    work[:, Work.DECOMPOSITION] += extra_switches * work[:, Work.ROTATION]
    work[:, Work.ROTATION] *= 1 + extra_switches
    return float((work * sizes(shape, primes)).sum(axis=0) @ rates)


def working_bytes(shape: Shape, profile: Profile, capacities: Reals, lanes: int, tuned: bool) -> int:
    """All but the evaluation keys."""
    shrunk = [tuned and stage.products > 0 for stage in profile.stages]
    key_primes = np.where(shrunk, shape.primes_at(capacities + KEY_SLACK), shape.primes)
    rows = float(profile.live @ shape.held(shape.primes_at(capacities)) + profile.work[:, Work.KEY] @ key_primes)
    constants = 16 * shape.length * profile.most_constants
    return int(_SLACK * (16 * shape.length * rows + constants + profile.clear_bytes * lanes)) + (
        shape.table_bytes + _INTERPRETER_BYTES
    )
