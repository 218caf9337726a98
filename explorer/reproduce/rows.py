"""A printed value beside ours."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from explorer.reports.document import Figure

Status = Literal["computed", "measured", "extrapolated", "predicted", "not run"]
NOT_EXPLAINED = "not explained"


@dataclass(frozen=True)
class Row:
    case: str
    quantity: str
    printed: float | None
    ours: float | None
    status: Status
    agrees: bool | None = None  # None for an absolute time, and where either value is missing
    explanation: str = ""
    from_rounds: int | None = None  # of an extrapolation: the rounds that were run
    insecure: bool = False  # the value rests on FHE parameters below 128 bits
    runs: tuple[int, ...] = ()  # the numbers of the runs that it rests on
    backend: str | None = None  # of those runs

    @property
    def ratio(self) -> float | None:
        return self.ours / self.printed if self.printed and self.ours is not None else None

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"ratio": self.ratio}


@dataclass(frozen=True)
class Exhibit:
    """One table or figure of a paper, or a part of one."""

    name: str  # lower-case letters, digits and hyphens
    title: str
    rows: Sequence[Row]
    note: str = ""
    figures: Sequence[Figure] = ()


@dataclass(frozen=True)
class Reproduction:
    paper: str
    source: str
    machine: str  # the paper's
    exhibits: Sequence[Exhibit]

    def records(self) -> list[dict[str, Any]]:
        return [{"exhibit": exhibit.name, **row.as_dict()} for exhibit in self.exhibits for row in exhibit.rows]


def remarks(*texts: str) -> str:
    return "; ".join(dict.fromkeys(filter(None, texts)))


def computed(
    case: str, quantity: str, printed: float | None, ours: float, *, within: float = 0, cause: str = "", note: str = ""
) -> Row:
    """`cause` is shown if the values differ by more than `within`. Pass one only after checking that it holds."""
    agrees = None if printed is None else bool(abs(ours - printed) <= within)
    why = (cause or NOT_EXPLAINED) if agrees is False else ""
    return Row(case, quantity, printed, ours, "computed", agrees, remarks(why, note))


def not_run(case: str, quantity: str, printed: float | None, why: str) -> Row:
    return Row(case, quantity, printed, None, "not run", explanation=why)
