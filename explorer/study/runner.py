"""Running a study: search, analyse, time, report. Each result is stored as it ends, and none is computed twice."""

import contextlib
import datetime
import os
import platform
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from ciphers.fingerprint import fingerprint
from ciphers.registry import load_design
from explorer.study import store as study_store
from explorer.study.file import study_settings
from explorer.study.ranking import conclude, ranked, ring_records, to_measure
from explorer.study.results import Study, load_study
from explorer.study.search import StudySearch, search_settings
from explorer.study.settings import STUDY_SETTINGS
from explorer.study.tasks import Analysis, Progress, Timing, Workers, source_digest
from fhe_common.errors import InputError
from fhe_common.machine import describe_machine
from fhe_eval.timing.evaluation import METHOD_VERSION, RunOptions
from search.designs.exploration import why_not
from search.designs.records import Candidate, Measurement, Record, Rejection
from search.parameters.chains import key_budget

FilePath = str | os.PathLike[str]

_ANALYSIS_PACKAGES = ("ciphers", "analysis")
_BEST_SHARE = 4  # a design that will be timed gets this many times the solver time of one that is only on the front
_SHORT_SECONDS, _REPEATS = 12, 3


def default_folder(file: FilePath | None) -> Path:
    return Path("out", Path(file).stem if file else "explore")


def explain(design: str, file: FilePath | None, folder: Path, given: dict[str, object]) -> list[Record]:
    """How a design fares against a study's requirements, and where it stands in that study if the folder holds it."""
    search = StudySearch(study_settings(file, given))
    rows = [each._asdict() for each in why_not(search.goal, load_design(design))]
    with contextlib.suppress(InputError):
        study, name = load_study(folder), rows[0]["design"]
        same_search = search_settings(study.settings) == search_settings(search.settings.as_dict())
        if same_search and rows[0]["requirement"] is None:
            ranks = [each["rank"] for each in study.candidates if each["design"] == name]
            refused = [each for each in study.rejected if each["design"] == name]
            if not ranks and refused:  # by an analysis, or on the rings that the search tried
                return refused + rows
            place = f"its best rank is {ranks[0]}" if ranks else "it was not tried: --family or --compare adds it"
            rows[0]["reason"] += f"; in the stored study {place}"
    return rows


class Run:
    """One run of a study, in its store."""

    def __init__(self, search: StudySearch, store: study_store.Store, workers: Workers, progress: Progress) -> None:
        self.search, self.settings, self.store = search, search.settings, store
        self.workers, self.progress = workers, progress
        self.candidates, self.rejected = search.run(store, progress)
        self.analyses: dict[str, Record] = {}
        self.asked: set[str] = set()
        self.machine = describe_machine()

    def complete(self) -> Study:
        budget: float = self.settings.solver_seconds
        while tasks := self._unanalysed(budget):
            self._analyse(tasks)
            budget /= 2  # an analysis refuted a leading design, so others have moved up
        self._measure()
        return self._save(finished=True)

    def _unanalysed(self, budget: float) -> list[Analysis]:
        """The leading designs that have not been analysed, each with the most keys that it runs under."""
        self.candidates = ranked(self.candidates)
        if all(each.baseline or each.unmet for each in self.candidates):
            if not self.store.parts():
                self._save(finished=True)
            raise self.search.nothing_fits(self.rejected)
        settings = self.settings
        best = to_measure(self.candidates, settings.measure or STUDY_SETTINGS["measure"].default)
        keys: dict[str, int] = {}
        for each in best + [each for each in self.candidates if each.pareto]:
            if each.design not in self.asked:
                keys[each.design] = max(each.keys, keys.get(each.design, 1))
        shares = dict.fromkeys(keys, 1) | {each.design: _BEST_SHARE for each in best if each.design in keys}
        seconds = {name: budget * share / sum(shares.values()) for name, share in shares.items()}
        self.asked.update(keys)
        return [
            Analysis(self.search.design(name), settings.security, keys[name], settings.seed or 0, seconds[name])
            for name in keys
        ]

    def _analyse(self, tasks: list[Analysis]) -> None:
        allowed, missing = self.settings.solver_seconds, []
        for task in tasks:
            name = task.design.name
            key = {"design": name, "fingerprint": fingerprint(task.design), "security": task.security}
            key |= {"keys": task.keys, "seed": task.seed, "source": source_digest(_ANALYSIS_PACKAGES)}
            stored = self.store.result("analysis", key)
            if stored and (stored["analysis"]["complete"] or stored["solver_time"] >= allowed):
                self._take_analysis(name, stored["analysis"])
            else:
                missing.append((task, key))
        if not missing:
            return
        self._save(finished=False)
        text = f"analysing {len(missing)} design{'s' * (len(missing) > 1)}"
        self.progress(text, 0.0)
        with contextlib.closing(self.workers.analyse([task for task, _ in missing])) as outcomes:
            for done, (position, (record, error)) in enumerate(outcomes, 1):
                task, key = missing[position]
                self.store.put_result("analysis", key, {"solver_time": allowed, "analysis": record}, error)
                if record:
                    self._take_analysis(task.design.name, record)
                else:
                    for each in self.candidates:
                        if each.design == task.design.name:
                            each.analysis_error = error
                self.progress(text, done / len(missing))

    def _take_analysis(self, name: str, analysis: Record) -> None:
        """An attack that the round rule does not know lowers the design's margin on every ring.

        Without a rule the margin stays unknown, unless the whole cipher falls.
        """
        self.analyses[name] = analysis
        attacked, by = analysis["rounds_attacked"], analysis["attacked_by"]
        if attacked is None or "round-rule" in by:
            return
        margin, kept = max(0, analysis["margin_rounds"]), []
        reason = f"{', '.join(by)} reaches {attacked} rounds, which leaves a margin of {margin}"
        for each in self.candidates:
            by_rule = each.rounds - 1 if each.rounds_attacked is None else each.rounds_attacked
            if each.design == name and attacked > by_rule:
                each.rounds_attacked, each.margin_rounds = attacked, margin
                each.recommended_rounds = analysis["recommended_rounds"]
                if margin < self.settings.margin:
                    if not (each.baseline or each.compared):
                        continue
                    each.unmet = "; ".join(filter(None, (each.unmet, reason)))
            kept.append(each)
        if len(kept) < len(self.candidates):
            self.rejected.append(Rejection(name, None, "margin", reason))
        self.candidates = kept

    def _measure(self) -> None:
        settings, missing = self.settings, []
        chosen = to_measure(self.candidates, settings.measure)
        if chosen:
            self.machine = self.workers.machine()
        for each in chosen:
            if record := self.store.result("timing", self._timing_key(each, self.machine)):
                each.measured = Measurement(record | {"design": each.design, "insecure": each.insecure})
            else:
                missing.append(each)
        if not missing:
            return
        self._save(finished=False)
        options = RunOptions(
            settings.security,
            settings.estimate,
            insecure=True,  # the search has refused, or marked, whatever is below the level
            threads=settings.threads,
            seed=settings.seed,
            time_limit=settings.time_limit,
        )
        tasks = [Timing(self.search.plan(each), replace(options, repeat=_repeats(each))) for each in missing]
        with contextlib.closing(self.workers.time(tasks, self.progress)) as outcomes:
            for position, (record, error) in outcomes:
                key = self._timing_key(missing[position], record["machine"] if record else self.machine)
                self.store.put_result("timing", key, record, error)
                missing[position].measured, missing[position].error = Measurement(record) if record else None, error
                self._save(finished=False)

    def _timing_key(self, candidate: Candidate, machine: Record) -> Record:
        return {name: candidate.fit[name] for name in ("backend", "m", "p", "r", "bits", "c", "packing")} | {
            "fingerprint": fingerprint(self.search.design(candidate.design)),
            "key_budget": key_budget(self.search.goal.wanted),
            "method": METHOD_VERSION,
            "threads": self.settings.threads,
            "repeat": _repeats(candidate),
            "seed": self.settings.seed,
            "machine": machine,
        }

    def _save(self, finished: bool) -> Study:
        conclude(self.candidates)
        versions = {"fhe-explorer": describe_machine()["fhe_explorer"], "python": platform.python_version()}
        provenance = {
            "command": self.settings.command(),
            "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            "machine": self.machine,
            "versions": versions | {"numpy": metadata.version("numpy"), "timing method": METHOD_VERSION},
            "finished": finished,
        }
        analyses = dict(sorted(self.analyses.items()))
        rings = ring_records(self.candidates)
        candidates, rejected = [each.as_dict() for each in self.candidates], [each._asdict() for each in self.rejected]
        study = Study(self.settings.as_dict(), provenance, candidates, rejected, rings, analyses)
        self.store.put_parts(study.as_dict())
        return study


def _repeats(candidate: Candidate) -> int:
    """A short run is easily disturbed, and cheap to repeat for a median."""
    return _REPEATS if candidate.predicted_seconds < _SHORT_SECONDS else 1
