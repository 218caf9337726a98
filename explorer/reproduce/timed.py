"""Rows that rest on runs: times, and ratios of times."""

from collections.abc import Callable
from dataclasses import replace

from explorer.reproduce.jobs import Run
from explorer.reproduce.rows import NOT_EXPLAINED, Row, Status, not_run, remarks

ALIKE = 1.5  # ratios of times agree if they are within this factor of each other
_OTHER_SETUP = "machine and library differ"

FromSeconds = Callable[[Run, float], float]


def latency(run: Run, seconds: float) -> float:
    return seconds


def seconds_per_bit(run: Run, seconds: float) -> float:
    return seconds / run.any_plan.message_bits


def bits_per_second(run: Run, seconds: float) -> float:
    return run.any_plan.message_bits / seconds


def resting_on(row: Row, *runs: Run) -> Row:
    (backend,) = {run.backend for run in runs}  # times on two back ends are never compared
    insecure, numbers = any(run.insecure for run in runs), tuple(run.number for run in runs)
    return replace(row, insecure=insecure, runs=numbers, backend=backend)


def timing(
    case: str,
    quantity: str,
    printed: float | None,
    run: Run,
    value: FromSeconds = latency,
    *,
    unit: float = 1,
    layer: str | None = None,
    note: str = "",
) -> Row:
    """`value` of the run's seconds, or of those spent on one kind of layer, times `unit`."""
    if run.status == "not run":
        return resting_on(not_run(case, quantity, printed, run.why), run)
    seconds = run.layer_seconds(layer) if layer else run.seconds
    if seconds is None:
        return resting_on(not_run(case, quantity, printed, remarks(run.why, "no time is known for this layer")), run)
    why = remarks(run.why, run.origin, run.change, note) or ("" if printed is None else _OTHER_SETUP)
    return resting_on(
        Row(case, quantity, printed, unit * value(run, seconds), run.status, None, why, run.from_rounds), run
    )


def ratio(
    case: str, quantity: str, printed: float | None, top: Run, bottom: Run, value: FromSeconds = latency, note: str = ""
) -> Row:
    """A time that was run is never set against a prediction: unless both were run, this is the model's ratio."""
    if failed := [run.why for run in (top, bottom) if run.status == "not run"]:
        return resting_on(not_run(case, quantity, printed, remarks(*failed)), top, bottom)
    ran = bool(top.record and bottom.record)
    above, below = (value(run, run.seconds if ran else run.predicted_seconds) for run in (top, bottom))
    rounds = min((run.from_rounds for run in (top, bottom) if ran and run.from_rounds), default=None)
    status: Status = "extrapolated" if rounds else "measured" if ran else "predicted"
    agrees = None if printed is None else 1 / ALIKE <= above / below / printed <= ALIKE
    why = remarks(NOT_EXPLAINED, note) if agrees is False else ""
    why = remarks(why, top.origin, bottom.origin) if ran else why
    return resting_on(Row(case, quantity, printed, above / below, status, agrees, why, rounds), top, bottom)
