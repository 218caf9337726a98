"""What a user asks of a design and its parameters."""

from dataclasses import dataclass
from typing import Literal

from fhe_common.errors import InputError, unknown
from fhe_eval.rings.ring import MAX_M, MIN_M

DEFAULT_M_MAX = 140_000
ESTIMATES = ("helib", "lwe", "min")

Objective = Literal["throughput", "latency"]


@dataclass(frozen=True)
class Requirements:
    """The limits apply to predictions, on one thread."""

    security: int = 128
    estimate: str = "min"
    spare_bits: float = 0  # capacity left for the user's own computation
    spare_depth: int = 0  # or the multiplications in a row that it needs; the larger of the two counts
    max_latency: float | None = None  # seconds for one run
    max_memory: int | None = None  # bytes
    max_key_bytes: int | None = None  # of evaluation keys
    m_max: int = DEFAULT_M_MAX

    def __post_init__(self) -> None:
        if self.estimate not in ESTIMATES:
            raise unknown("security estimate", self.estimate, ESTIMATES)
        for name, value, least, most in (
            ("security", self.security, 0, 512),
            ("spare bits", self.spare_bits, 0, 20_000),
            ("spare depth", self.spare_depth, 0, 1000),
            ("the largest m", self.m_max, MIN_M, MAX_M),
        ):
            if not least <= value <= most:
                raise InputError(f"{name} must be from {least} to {most}, not {value}")
        for name, limit in (("latency", self.max_latency), ("memory", self.max_memory), ("keys", self.max_key_bytes)):
            if limit is not None and not limit > 0:
                raise InputError(f"the limit on {name} must be above 0, not {limit}")
