"""Studies that earlier releases stored: d516e00 as release 1, and 48f5cff as release 2."""

import contextlib
import gzip
import json
import sqlite3
from pathlib import Path

import pytest

import explorer
from explorer.study import upgrade

DATA = Path(__file__).parents[1] / "data"
TOY = Path(__file__).parents[2] / "examples" / "toy.toml"
ONE_DESIGN = {"family": "fasta:s=15,b=5,rounds=4,extra_mixers=2,key_words=5", "candidates": 1, "seed": 1}


def restored(release, folder):
    with contextlib.closing(sqlite3.connect(folder / "study.sqlite")) as connection:
        connection.executescript(gzip.decompress((DATA / release / "study.sql.gz").read_bytes()).decode())
    return json.loads(gzip.decompress((DATA / release / "study.json.gz").read_bytes()))


@pytest.fixture(params=["release-1", "release-2"])
def printed(request, tmp_path):
    """The JSON that the release printed for the study that is now in `tmp_path`."""
    return restored(request.param, tmp_path)


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    """Today's study, in a folder that holds the results of release 2 for the same designs."""
    folder, steps = tmp_path_factory.mktemp("resumed"), []
    restored("release-2", folder)
    request = {"message_size": 200, "max_keys": 2, "measure": 1, "on_progress": lambda text, done: steps.append(text)}
    return folder, explorer.explore(TOY, out=folder, **ONE_DESIGN, **request), steps


def kept(then, now):
    if isinstance(then, dict):
        now = now | now.get("earlier", {})
        return all(key in now and kept(each, now[key]) for key, each in then.items())
    if isinstance(then, list):
        return len(then) == len(now) and all(map(kept, then, now))
    return then == now


def test_it_opens_whole(printed, tmp_path):
    now = explorer.load_study(tmp_path).as_dict()
    assert kept(printed, now | {"notes": now["notes"][:-1]})


def test_it_has_every_field_of_a_study_of_today(printed, tmp_path, resumed):
    old, new = explorer.load_study(tmp_path), resumed[1]
    assert old.settings.keys() == new.settings.keys() and old.rings[0].keys() == new.rings[0].keys()
    assert all(each.keys() - {"earlier"} == new.candidates[0].keys() for each in old.candidates)
    missing = new.measurements[0].keys() - old.measurements[0].keys()
    assert all("client" in key or "xof" in key for key in missing)  # a timing may lack the client's cost


def test_it_gives_reports_in_which_no_verdict_is_shown_as_todays(printed, tmp_path, cli):
    study = explorer.load_study(tmp_path)
    assert {each["verdict"] for each in (*study.candidates, *study.analyses.values())} == {"outdated"}
    assert cli("report", tmp_path, "--as", "html,md,tex,json").status == 0
    text = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert "Another release of fhe-explorer made this study" in text and "Verdict: **outdated**" in text
    assert "**passes**" not in text and "| passes" not in text


def test_an_export_judges_its_design_anew(tmp_path, monkeypatch):
    restored("release-2", tmp_path)
    monkeypatch.setattr("analysis.summary.Report.verdict", "fails")
    result = explorer.export(None, tmp_path / "out", study=tmp_path, solver_time=0)
    assert result["verdict"] == "fails" and result["keys"] <= 2 and "judged anew" in result["notes"][0]


def test_a_limit_that_was_given_is_told_from_one_by_default(tmp_path):
    restored("release-2", tmp_path)
    settings = explorer.load_study(tmp_path).settings
    assert (settings["max_latency"], settings["max_memory"], settings["limits"]["max_memory"]) == (50, None, 2**33)


def test_resuming_reuses_no_earlier_verdict_or_timing(resumed):
    _, study, steps = resumed
    assert f"analysing {len(study.analyses)} designs" in steps
    assert any(step.startswith(f"timing 1 of {len(study.measurements)}:") for step in steps)


def test_a_study_of_today_is_unchanged_until_the_analysis_changes(resumed, monkeypatch):
    folder, study, _ = resumed
    assert explorer.load_study(folder).as_dict() == json.loads(json.dumps(study.as_dict()))
    monkeypatch.setattr(upgrade, "analysis_version", lambda: "a later one")
    assert {each["verdict"] for each in explorer.load_study(folder).candidates} == {"outdated"}
