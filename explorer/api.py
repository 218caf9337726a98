"""The commands as functions. Their `options` are the rows of `explorer.settings`, and they return the JSON."""

import contextlib
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from numpy.typing import ArrayLike

from ciphers.design import Design
from ciphers.model.domain import GF2
from ciphers.registry import load_design
from explorer.fit_list import gate_fits, gate_rows, ring_rows, with_job, within_memory
from explorer.keywords import AnalyzeKeywords, EvaluateKeywords, ExploreKeywords, FilePath, FitKeywords
from explorer.settings import MOST_SECURITY, Settings, read_settings
from explorer.study import store as study_store
from explorer.study.file import study_settings
from explorer.study.portrait import with_portraits
from explorer.study.results import Study
from explorer.study.runner import Run, default_folder
from explorer.study.search import StudySearch
from explorer.study.tasks import Progress, Workers
from fhe_common.errors import InputError, NoFitError
from fhe_eval.backends import registry
from fhe_eval.gate_plan import runs_on_gates
from fhe_eval.plan import Plan
from fhe_eval.timing.evaluation import RunOptions, measure
from fhe_eval.timing.messages import to_bytes, to_elements
from search.parameters.fit import check_limits, every_packing, fits_and_misses, no_fit

if TYPE_CHECKING:
    from analysis.summary import Report


def as_design(design: Design | str) -> Design:
    if not isinstance(design, Design | str):
        raise InputError(f"give a design or its name, not {str(design)[:40]!r}")
    return load_design(design) if isinstance(design, str) else design


def _check_types(kind: Any, wanted: str, **given: object) -> None:
    for name, value in given.items():
        if value and not isinstance(value, kind):
            raise InputError(f"{name} must be {wanted}, not {str(value)[:40]!r}")


def explore(
    file: FilePath | None = None,
    *,
    out: FilePath | None = None,
    scheduler: str | None = None,
    on_progress: Progress | None = None,
    **settings: Unpack[ExploreKeywords],
) -> Study:
    """Run a study, or finish one, and write its store and report to the folder `out`.

    `settings` are the keys of a study file, and override those of `file`. `scheduler` is the address of a Dask
    scheduler. `on_progress` receives what is being done, and the fraction of it that is done.
    """
    from explorer.reports import write_study_report
    from explorer.reports.formats.folder import withdraw

    _check_types(str | os.PathLike, "a path", file=file, out=out)
    _check_types(str, "an address", scheduler=scheduler)
    _check_types(Callable, "a function", on_progress=on_progress)
    search, progress = StudySearch(study_settings(file, settings)), on_progress or (lambda text, done: None)
    folder = Path(out) if out else default_folder(file)
    with contextlib.ExitStack() as stack:
        workers = Workers()
        if scheduler:
            from explorer.study.cluster import cluster

            workers = stack.enter_context(cluster(scheduler, progress))
        elif search.settings.measure:
            registry.prepare(search.goal.backend)
        store = stack.enter_context(study_store.writing(folder))
        reported = store.parts()
        try:
            study = Run(search, store, workers, progress).complete()
            progress("writing the report", 0.0)
            study = with_portraits(study, search.design, store)
            write_study_report(study, folder)
        except BaseException:
            if store.parts() != reported:
                withdraw(folder)
            raise
    return study


def analyze(design: Design | str, **options: Unpack[AnalyzeKeywords]) -> dict[str, Any]:
    """A design's security margins. They speak of the attacks that were tried, and never say that it is secure."""
    return analysis_report(design, options).as_dict()


def analysis_report(design: Design | str, options: Mapping[str, object]) -> "Report":
    from analysis import checks

    asked = read_settings("analyze", options)
    names = [name.strip().lower() for given in asked.pop("check") for name in given.split(",")]
    return checks.analyze(as_design(design), names or None, time_budget=asked.pop("solver_time", None), **asked)


def _for_design(asked: Settings, design: Design) -> Settings:
    """With the defaults that depend on the design and on the back ends that are installed."""
    asked = replace(asked, backend=asked.usual_backend(), security=asked.security or max(128, design.security))
    if asked.security > MOST_SECURITY and not (asked.insecure and asked.m):
        raise InputError(f"security must be from 1 to {MOST_SECURITY}, not {asked.security}")
    if asked.parameter_set and asked.backend in registry.MODELS:
        raise InputError(f"{asked.backend} has no named parameter sets; they are for bootstrapped gates")
    return asked


def fit(design: Design | str, **options: Unpack[FitKeywords]) -> list[dict[str, Any]]:
    """The best BGV parameters and packings for a design, by prediction. The back end need not be installed.

    Subrings are ranked apart, after the cyclotomic rings. A row's `note` tells of anything faster that a default hides.
    """
    design = as_design(design)
    asked = _for_design(Settings.read("fit", options), design)
    design = with_job(design, asked)
    return gate_rows(design, asked) if runs_on_gates(design, asked.backend) else ring_rows(design, asked)


def _ring_plan(design: Design, asked: Settings) -> Plan:
    wanted = replace(within_memory(asked).requirements(), security=0 if asked.insecure and asked.m else asked.security)
    tried = fits_and_misses(
        design,
        wanted,
        asked.backend,
        asked.objective,
        packing=asked.packing or (every_packing(design) if asked.max_keys else None),
        m=asked.m,
        bits=asked.bits,
        c=asked.c,
        tuned=asked.schedule == "tuned",
        count=1,
    )
    # With the ring and the modulus given, `measure` has the last word: it tries a plan that is predicted to be tight.
    if not tried or (tried[0].unmet and not (asked.m and (asked.bits or tried[0].unmet == "memory"))):
        raise no_fit(design, wanted, tried)
    best = tried[0]
    if best.unmet == "capacity" and (asked.spare_bits or asked.spare_depth):
        raise NoFitError(f"{best.reason}; raise --bits")
    check_limits(best, wanted)
    return best.plan


def evaluate(
    design: Design | str,
    *,
    message: bytes | ArrayLike | None = None,
    on_result: Callable[[Any], object] | None = None,
    on_progress: Callable[[str, float], None] | None = None,
    **options: Unpack[EvaluateKeywords],
) -> dict[str, Any]:
    """Transcipher `message`, or a random one, check the result and time it. Parameters left out are fitted.

    A message is bytes, or elements of the design's domain. With `compute`, the server goes on to apply that function
    to each transciphered block. `on_result` receives what was decrypted: bytes for bytes that were only transciphered,
    else an array with a row for each block, or with one row if the function sums over blocks or clients.
    With `clients`, each has an equal part of the message, in turn.
    """
    _check_types(Callable, "a function", on_result=on_result, on_progress=on_progress)
    design = as_design(design)
    asked = _for_design(Settings.read("evaluate", options), design)
    if message is not None and asked.message_size:
        raise InputError("the input has a size of its own; leave --message-size out")
    clients = asked.clients
    elements = None if message is None else to_elements(message, design.plaintext.domain, design.tolerance, clients)
    size = len(message) // clients if isinstance(message, bytes) else 0
    if elements is not None:
        asked = replace(asked, message_size=size or -(-len(elements) // clients * design.element_bits // 8))
    design = with_job(design, asked)
    registry.prepare(asked.backend)
    plan = gate_fits(design, asked)[0][0] if runs_on_gates(design, asked.backend) else _ring_plan(design, asked)
    run = RunOptions(
        security=asked.security,
        estimate=asked.estimate,
        insecure=asked.insecure,
        spare_bits=asked.spare_bits,
        spare_depth=asked.spare_depth,
        threads=asked.threads,
        isa=asked.isa,
        repeat=asked.repeat,
        seed=asked.seed,
        time_limit=asked.time_limit,
        memory_limit=asked.max_memory,
        max_keys=asked.max_keys,
    )
    evaluation = measure(
        plan, run, elements, on_progress, 8 * (size if elements is not None else asked.message_size or 0)
    )
    if on_result and evaluation.result is not None:
        as_bytes = size and design.decryptable and not asked.compute
        result, domain = evaluation.result, design.plaintext.domain
        domain = GF2 if asked.space == 2 else domain
        on_result(to_bytes(result, domain, size, design.tolerance, clients) if as_bytes else result)
    return evaluation.record
