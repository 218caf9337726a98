"""The candidates of a search depend neither on the process that finds them nor on the speed of the machine."""

import os
from pathlib import Path

import pytest

from explorer.study.file import study_settings
from explorer.study.ranking import ranked
from explorer.study.search import StudySearch
from fhe_eval.prediction.rates import rate_table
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
