"""What an export says of a design beyond its circuit: a study's candidate, and the attacks."""

from analysis import checks
from ciphers.design import Design
from explorer.study.results import Study
from fhe_common.errors import InputError, unknown
from search.designs.records import Record


def candidate_of(study: Study, name: str | None) -> Record:
    """The recommended candidate or, for a named design, its best."""
    matching = [each for each in study.candidates if (each["design"] == name if name else each["recommended"])]
    if not matching and name:
        raise unknown("design of this study", name, dict.fromkeys(each["design"] for each in study.candidates))
    if not matching:
        raise InputError("this study recommends no design; name one of its candidates")
    return min(matching, key=lambda each: (not each["recommended"], not each["measured"]))


def analysis_of(design: Design, study: Study | None, keys: int, solver_time: float) -> Record:
    """The study's analysis if it allows for as many independent keys; else a new one."""
    stored = study.analyses.get(design.name) if study else None
    if stored and stored["keys"] >= keys and "verdict" in stored:
        return stored
    report = checks.analyze(design, time_budget=solver_time, keys=keys)
    if report.interrupted:
        raise KeyboardInterrupt
    return report.as_dict()
