"""What a study finds, as typed records. They become JSON only to be stored or shown."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

Record = dict[str, Any]
_CONDITIONS = ("backend", "schedule", "threads", "isa", "machine")


class Rejection(NamedTuple):
    design: str
    m: int | None  # None: on any ring
    requirement: str | None  # None: the design is not rejected, and `reason` says how it fares
    reason: str
    shortfall: float | None = None  # the share of the requirement that is missed, where that has a meaning


@dataclass(frozen=True)
class Measurement:
    record: Record  # the JSON of `evaluate`

    @property
    def ms_per_bit(self) -> float:
        return float(self.record["ms_per_bit"])

    def speedup_over(self, other: "Measurement") -> float | None:
        """None unless both were timed under the same conditions. Each may have its own packing."""
        alike = all(self.record[key] == other.record[key] for key in _CONDITIONS)
        return other.ms_per_bit / self.ms_per_bit if alike else None


@dataclass(eq=False)
class Candidate:
    """A design on one ring and chain. docs/studies.md explains the fields."""

    fit: Record  # the record as the search made it, with the figures of `fit` that are only shown
    design: str
    packing: str
    m: int
    p: int
    bits: int
    c: int
    keys: int
    predicted_ms_per_bit: float
    predicted_seconds: float
    family: str
    space: str
    rounds: int
    rounds_attacked: int | None
    margin_rounds: int | None
    recommended_rounds: int | None
    insecure: bool
    unmet: str | None
    baseline: bool = False
    compared: bool = False
    measured: Measurement | None = None
    error: str | None = None
    analysis_error: str | None = None
    rank: int = 0
    pareto: bool = False
    recommended: bool = False
    predicted_speedup: float | None = None
    measured_speedup: float | None = None

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "Candidate":
        given = {each.name: record[each.name] for each in fields(cls) if each.name in record}
        given["measured"] = record.get("measured") and Measurement(record["measured"])
        return cls(dict(record), **given)

    def as_dict(self) -> Record:
        own = {name: value for name, value in vars(self).items() if name != "fit"}
        return self.fit | own | {"measured": self.measured and self.measured.record}
