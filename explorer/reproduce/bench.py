"""Runs a paper's timings within a time limit.

Jobs are measured in the paper module's order, for as long as their predicted cost fits. Of the rest, those whose
rounds are alike are run with fewer rounds on the same ring and chain, and scaled by the model's ratio of the two
times. What is left keeps its prediction.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from ciphers.design import Design
from ciphers.registry import load_design
from explorer.reports.numbers import seconds, size
from explorer.reproduce.rows import Status
from fhe_common.errors import ExplorerError
from fhe_eval.backends import registry
from fhe_eval.plan import Plan
from fhe_eval.prediction.predict import Prediction, predict
from fhe_eval.timing.evaluation import RunOptions, measure
from search.parameters.chains import Fit
from search.parameters.fit import fit, fits_and_misses
from search.parameters.requirements import Requirements

SECURE = 128
DIGITS = tuple(range(2, 10))  # the values of c tried where a paper prints a security level instead

# What a run costs beyond the server's time. These only decide what is run; no reported figure depends on them.
_START_SECONDS = 2.0
_SLACK = 1.3
_SHARE_FOR_FEWER_ROUNDS = 0.25
_OVERRUN = 10  # a run is stopped at this multiple of its predicted cost,
_LEAST_TIME_LIMIT = 300.0  # or after this many seconds if that is later
_SHORT_SECONDS, _REPEATS = 0.25, 5  # a run this short is repeated, for its median

named = cache(load_design)  # one object for each name, so that its schedule is compiled once


@dataclass(frozen=True)
class Job:
    """One timing. Of several rings or values of c, the one whose HElib estimate is nearest `level` is taken.

    Without rings, the ring is the quickest that reaches `level`. Without `bits`, the chain is the least that will do.
    """

    design: Design
    packing: str
    rings: tuple[int, ...] = ()
    bits: int | None = None
    digits: tuple[int, ...] = (2,)
    level: float = SECURE
    spare_depth: int = 0
    tuned: bool = True
    rounds_alike: bool = True


@dataclass
class Run:
    """What became of a job. `record` is the JSON of `evaluate`, for the rounds that were run."""

    number: int
    job: Job
    fit: Fit | None = None
    status: Status = "predicted"
    why: str = ""  # it was not measured in full
    change: str = ""  # how its parameters depart from the paper's
    record: dict[str, Any] = field(default_factory=dict)
    shortened: Design | None = None  # what was run, if that had fewer rounds
    scale: float = 1.0  # from the record's times to the full design's

    @property
    def plan(self) -> Plan:
        assert self.fit
        return self.fit.plan

    @property
    def from_rounds(self) -> int | None:
        return self.shortened.rounds if self.shortened else None

    @property
    def predicted_seconds(self) -> float:
        assert self.fit
        return self.fit.prediction.seconds

    @property
    def seconds(self) -> float:
        return self.record["eval_seconds"] * self.scale if self.record else self.predicted_seconds

    @property
    def insecure(self) -> bool:
        return self.fit is not None and self.plan.params.level("min") < SECURE

    def layer_seconds(self, kind: str) -> float | None:
        """The model predicts no split by layer, so this needs a record.

        In an extrapolation, each kind's share goes by how many such layers the full design has.
        """
        spent: dict[str, float] = defaultdict(float)
        full, ran = _layers(self.job.design), _layers(self.shortened or self.job.design)
        for each in self.record.get("layers", ()):
            name = each["layer"]
            spent[name] += each["seconds"] * (full[name] / ran[name] if ran[name] else 1)
        return self.seconds * spent[kind] / sum(spent.values()) if kind in spent else None

    def as_dict(self) -> dict[str, Any]:
        return {
            "run": self.number,
            "design": self.job.design.name,
            **(self.fit.as_dict() if self.fit else {}),
            "schedule": "tuned" if self.job.tuned else "plain",
            "insecure": self.insecure,
            "status": self.status,
            "from_rounds": self.from_rounds,
            "seconds": None if self.status == "not run" else self.seconds,
            "measured": self.record or None,
        }


def _layers(design: Design) -> Counter[str]:
    return Counter(layer.kind for layer in design.server_circuit.layers)


class Bench:
    """Ctrl-C during a run ends the measuring: `interrupted` is set, and what is left keeps its prediction."""

    def __init__(
        self, backend: str, time_limit: float, memory: int, on_progress: Callable[[str, float], None] | None = None
    ) -> None:
        self.backend, self.time_limit, self.memory = backend, time_limit, memory
        self.say = on_progress or (lambda text, fraction: None)
        self.runs: list[Run] = []
        self.interrupted = False
        self._end = time.monotonic() + time_limit

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.interrupted else self._end - time.monotonic()

    def run(self, jobs: Iterable[Job]) -> dict[Job, Run]:
        """`jobs` come most wanted first."""
        runs = {job: Run(number, job) for number, job in enumerate(dict.fromkeys(jobs), len(self.runs) + 1)}
        self.runs += runs.values()
        for done, run in enumerate(runs.values()):
            self.say("choosing parameters", done / len(runs))
            try:
                self._choose_parameters(run)
            except ExplorerError as error:
                run.status, run.why = "not run", str(error)
        waiting = [(run, run.fit.prediction) for run in runs.values() if run.fit]
        short = sum(self._cost(prediction) for _, prediction in waiting) > self.seconds_left
        kept = _SHARE_FOR_FEWER_ROUNDS * self.seconds_left if short and any(job.rounds_alike for job in runs) else 0
        for run, prediction in waiting:
            run.why = self._obstacle(prediction, self.seconds_left - kept)
            if not run.why:
                self._measure(run, run.plan, prediction)
        shortened = [run for run, _ in waiting if run.status == "predicted" and run.job.rounds_alike]
        for place, run in enumerate(shortened):
            self._extrapolate(run, self.seconds_left / (len(shortened) - place))
        return runs

    def _choose_parameters(self, run: Run) -> None:
        job = run.job
        wanted = Requirements(0, "helib", spare_depth=job.spare_depth, max_key_bytes=min(2**31, self.memory // 2))
        given: dict[str, Any] = {"packing": job.packing, "tuned": job.tuned}
        if not job.rings:
            wanted = replace(wanted, security=math.ceil(job.level))
            run.fit = fit(job.design, wanted, self.backend, "latency", bits=job.bits, **given)[0]
            return

        def chain(m: int, bits: int | None, c: int) -> Fit:
            return fits_and_misses(job.design, wanted, self.backend, m=m, bits=bits, c=c, **given)[0]

        chains = (chain(m, job.bits, c) for m in job.rings for c in job.digits)
        best = min(chains, key=lambda each: round(abs(each.plan.params.security - job.level)))
        if job.bits and best.unmet == "capacity":
            best = chain(best.plan.params.m, None, best.plan.params.c)
            run.change = f"bits = {best.plan.params.bits}, since {job.bits} would leave our circuit too little capacity"
        run.fit = best

    def _cost(self, prediction: Prediction) -> float:
        setup = registry.model(self.backend).setup_seconds_per_gb * prediction.memory_bytes / 2**30
        return _START_SECONDS + setup + _SLACK * prediction.seconds

    def _obstacle(self, prediction: Prediction, allowed: float) -> str:
        if prediction.memory_bytes > self.memory:
            return f"a full run needs {size(prediction.memory_bytes)} of memory"
        if self._cost(prediction) > allowed:
            return "interrupted" if self.interrupted else "a full run is beyond the time limit"
        return ""

    def _extrapolate(self, run: Run, allowed: float) -> None:
        """From a half of the rounds, a quarter, and so on: the most that fit `allowed`, else one if time is left."""
        rounds = run.job.design.rounds
        while (rounds := rounds // 2) and self.seconds_left > _START_SECONDS:
            try:
                plan = replace(run.plan, design=run.job.design.variant(rounds=rounds))
                prediction = predict(plan)
            except ExplorerError:
                return
            if not self._obstacle(prediction, allowed if rounds > 1 else self.seconds_left):
                self._measure(run, plan, prediction)
                if run.record:
                    run.status, run.shortened = "extrapolated", plan.design
                    run.scale = run.predicted_seconds / prediction.seconds
                return

    def _measure(self, run: Run, plan: Plan, prediction: Prediction) -> None:
        cost = self._cost(prediction)
        limit = max(_LEAST_TIME_LIMIT, _OVERRUN * cost)
        text = f"run {run.number}: {plan.design.name} at m = {plan.params.m}, about {seconds(cost)}"
        repeat = _REPEATS if prediction.seconds < _SHORT_SECONDS else 1
        options = RunOptions(SECURE, insecure=True, repeat=repeat, time_limit=limit, memory_limit=self.memory)
        try:
            self.say(text, 0.0)
            run.record = measure(plan, options, on_progress=lambda _, fraction: self.say(text, fraction)).record
            run.status = "measured"
        except ExplorerError as error:
            run.status, run.why = "not run", str(error)
        except KeyboardInterrupt:
            self.interrupted, run.why = True, "interrupted"
