"""What a study finds depends neither on the process that finds it nor on the speed of the machine."""

import os
from pathlib import Path

import pytest

from analysis.checks import analyze, quick_checks
from analysis.verdict import needed_checks
from ciphers.registry import load_design
from explorer.study.file import study_settings
from explorer.study.ranking import ranked
from explorer.study.search import StudySearch
from explorer.study.tasks import Analysis
from fhe_eval.prediction.rates import rate_table
from search.designs.policy import Policy
from search.designs.result import joined

TOY = Path(__file__).parents[3] / "examples" / "toy.toml"


def ignore(text, done):
    pass


def test_a_child_with_other_hashes_and_slower_rates_ranks_the_same_candidates(monkeypatch):
    family = "structures:field=2,nonlinear=chi/across,linear=parity,s=15/31,b=3/5"
    search = StudySearch(study_settings(TOY, {"family": family}))
    slower = {kind: {work: 1.7 * rate for work, rate in each.items()} for kind, each in rate_table("builtin").items()}
    monkeypatch.setenv("PYTHONHASHSEED", "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1")
    with search._bits_in_a_child({"builtin": slower}, ignore) as results:
        here, there = joined(search.run_steps(True, ignore).values()), joined(results().values())
    ours, theirs = (ranked(list(each.candidates.values())) for each in (here, there))
    assert len(ours) > 3 and here.rejected == there.rejected and here.ranked == there.ranked
    assert [(each.design, each.m, each.bits, each.c) for each in ours] == [
        (each.design, each.m, each.bits, each.c) for each in theirs
    ]
    assert [each.predicted_seconds for each in theirs] == pytest.approx([1.7 * each.predicted_seconds for each in ours])


def test_a_second_analysis_in_two_processes_finds_what_one_process_does():
    def findings(record):
        return sorted((each["check"], each["note"], each["value"]) for each in record["findings"])

    design = load_design("rasta:n=41,rounds=4")
    split = Analysis(design, Policy(16, log2_layers=10), 1, 0, None, effort=2).run(None)
    checks = [*quick_checks(design), *needed_checks(design)]
    whole = analyze(design, checks, security=16, least_log2_layers=10, seed=0, effort=2).as_dict()
    assert findings(split) == findings(whole) and "mask-weight" in {check for check, *_ in findings(split)}
    assert all(split[name] == whole[name] for name in ("verdict", "margin_rounds", "margin_bits", "attack_classes"))
