"""What a user asks of a design and its parameters."""

from dataclasses import dataclass
from typing import Literal

DEFAULT_M_MAX = 140_000

Objective = Literal["throughput", "latency"]


@dataclass(frozen=True)
class Requirements:
    """Each field comes, checked, from the setting of its name. The limits apply to predictions, on one thread."""

    security: int = 128
    estimate: str = "min"
    spare_bits: float = 0  # capacity left for the user's own computation
    spare_depth: int = 0  # or the multiplications in a row that it needs; the larger of the two counts
    max_latency: float | None = None  # seconds for one run
    max_memory: int | None = None  # bytes
    max_key_bytes: int | None = None  # of evaluation keys
    m_max: int = DEFAULT_M_MAX
