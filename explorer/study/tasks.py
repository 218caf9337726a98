"""A study's analyses and timings, as tasks that run here or on a worker. Each does its work in a child process."""

import contextlib
import gc
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

from ciphers.design import Design
from fhe_common.child import run_in_child, stop_children
from fhe_common.errors import ExplorerError
from fhe_common.machine import available_memory, describe_machine
from fhe_common.source import source_digest
from fhe_eval.backends import registry
from fhe_eval.backends.model import BackendModel
from fhe_eval.bgv.chain import ChainRequest
from fhe_eval.gate_plan import GatePlan
from fhe_eval.plan import Plan
from fhe_eval.timing.evaluation import RunOptions, measure
from fhe_eval.timing.record import TimingRecord
from search.designs.policy import Policy
from search.designs.records import Record

if TYPE_CHECKING:
    from analysis.summary import Report

Progress = Callable[[str, float], None]
T = TypeVar("T")

_MOST_AT_ONCE = 8  # child processes
_ANALYSIS_GRACE = 1800  # seconds, for the checks that take no time limit
# At a high effort this check takes about as long as all the others together, so it gets a process of its own.
_RUN_APART = "mask-weight"
_one_at_a_time = threading.Lock()


def search_version() -> str:
    return source_digest(("ciphers", "analysis", "fhe_eval", "search"))


def analysis_version() -> str:
    return source_digest(("ciphers", "analysis"))


def collecting_as_here(job: Callable[[], T]) -> Callable[[], T]:
    """The job, for a child process that is to collect garbage as seldom as this process does.

    At Python's usual rate, walking the circuits again and again takes a fifth of a search's time.
    """
    thresholds = gc.get_threshold()

    def run() -> T:
        gc.set_threshold(*thresholds)
        return job()

    return run


@dataclass(frozen=True, eq=False)
class Analysis:
    design: Design
    policy: Policy
    keys: int
    seed: int
    solver_seconds: float | None  # for the checks that the verdict does not need; None leaves them out
    effort: int = 1

    def run(self, progress: Progress | None) -> Record:
        limit = 2 * (self.solver_seconds or 0) + _ANALYSIS_GRACE * self.effort
        job, what = collecting_as_here(self._analyze), f"the analysis of {self.design.name}"
        return run_in_child(job, what=what, time_limit=limit, memory_limit=available_memory())

    def _analyze(self) -> Record:
        from analysis.checks import quick_checks
        from analysis.verdict import needed_checks

        checks = [*quick_checks(self.design), *needed_checks(self.design)] if self.solver_seconds is None else None
        return analysis_under(self.policy, self.design, self.keys, checks, self.solver_seconds, self.seed, self.effort)


def analysis_under(
    policy: Policy,
    design: Design,
    keys: int,
    checks: list[str] | None,
    solver_seconds: float | None,
    seed: int = 0,
    effort: int = 1,
) -> Record:
    from analysis.checks import analyze
    from analysis.verdict import needed_checks

    options: dict[str, Any] = {"security": policy.security, "keys": keys, "seed": seed, "effort": effort}
    options |= {"least_margin": policy.margin, "least_log2_layers": policy.log2_layers}

    def checked(names: list[str] | None) -> "Report":
        report = analyze(design, names, time_budget=solver_seconds, **options)
        if report.interrupted:
            raise KeyboardInterrupt
        return report

    if effort == 1 or checks is None or _RUN_APART not in needed_checks(design):
        return checked(checks).as_dict()
    apart = collecting_as_here(lambda: checked([_RUN_APART]).findings)
    with side_by_side([partial(run_in_child, apart, what=f"the check {_RUN_APART}")]) as (child,):
        report = checked([name for name in checks if name != _RUN_APART])
        return replace(report, findings=[*report.findings, *child.result()]).as_dict()


@lru_cache(maxsize=64)
def quick_verdict(design: Design, policy: Policy, keys: int) -> Record:
    """The full verdict on a keystream generator. A block cipher is judged without a search for trails."""
    from analysis.checks import quick_checks

    return analysis_under(policy, design, keys, quick_checks(design), None)


@dataclass(frozen=True, eq=False)
class Timing:
    plan: Plan | GatePlan
    options: RunOptions
    message_bits: int | None = None  # of the message in this one batch; None fills it
    turn: int = 0

    def run(self, progress: Progress | None) -> TimingRecord:
        with _one_at_a_time:
            return measure(self.plan, self.options, None, progress, self.message_bits).timing


def backend_version(backend: str) -> str:
    """As a timing on this machine would record it."""
    return run_in_child(_library_version, registry.library(backend), what=backend, time_limit=_ANALYSIS_GRACE)


def _library_version(model: BackendModel) -> str:
    return model.open(model.chain(ChainRequest(64, 17, 1, 120, 2)).setup()).facts().version


Task = Analysis | Timing
Result = TypeVar("Result", Record, TimingRecord)
TaskResult = tuple[Result | None, str | None]  # the result, or why there is none
TaskResults = Generator[tuple[int, TaskResult[Result]], None, None]  # closing it stops the tasks that still run


def attempt(task: Task, progress: Progress | None = None) -> TaskResult[Any]:
    try:
        return task.run(progress), None
    except (ExplorerError, OSError) as error:
        return None, str(error)


@contextlib.contextmanager
def side_by_side(jobs: Iterable[Callable[[], T]]) -> Iterator[list[futures.Future[T]]]:
    """Starts jobs that each wait for a child process, one to a core. Leaving the block stops those that still run."""
    with futures.ThreadPoolExecutor(min(_MOST_AT_ONCE, int(describe_machine()["cores"]))) as pool:
        running: list[futures.Future[T]] = []
        try:
            running.extend(map(pool.submit, jobs))
            yield running
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            while not all(future.done() for future in running):
                stop_children()
                futures.wait(running, timeout=0.1)


class Workers:
    """Runs tasks on this machine. `analyse` and `time` yield each task's position and outcome as it ends."""

    def machine(self) -> Record:
        """Where timings will run. Each has its machine to itself."""
        return describe_machine()

    def backend_version(self, backend: str) -> str:
        """The version of the back end's library where timings will run."""
        return backend_version(backend)

    def analyse(self, tasks: Sequence[Analysis]) -> TaskResults[Record]:
        """The longest keys come first: their analyses take longest, and should not be left to run alone."""
        order = sorted(range(len(tasks)), key=lambda position: -tasks[position].design.key.length)
        with side_by_side(partial(attempt, tasks[position]) for position in order) as running:
            for future in futures.as_completed(running):
                yield order[running.index(future)], future.result()

    def time(self, tasks: Sequence[Timing], progress: Progress) -> TaskResults[TimingRecord]:
        for position, task in enumerate(tasks):
            text = f"timing {position + 1} of {len(tasks)}: {task.plan.design.name} at m = {task.plan.params.m}"
            if task.turn:
                text += f", turn {task.turn + 1}"
            progress(text, 0.0)
            yield position, attempt(task, lambda _, done, text=text: progress(text, done))  # type: ignore[misc]
