"""What the reports say, and the commands that write them."""

import json
import shlex

import pytest

from analysis.checks import analyze
from ciphers.registry import load_design
from explorer.reports import write_design_report, write_study_report
from explorer.reports.formats.as_markdown import markdown
from explorer.reports.study import study_document
from explorer.study import store as study_store
from explorer.study import upgrade
from fhe_common.errors import InputError

TOY = ("rasta:n=31,rounds=3", "--backend", "builtin", "--m", 31, "--packing", "sliced", "--insecure")


def opening(study):
    return markdown(study_document(study)).split("\n## ")[1]


def table(study, name):
    return next(each for each in study_document(study).exhibits() if each.name == name)


def test_it_opens_with_the_recommendation_beside_fasta(study):
    text = opening(study)
    assert "recommends `<script>` for" in text and "It was measured at **0.625 kB/s**" in text
    assert "**25.0 times as fast** as Fasta (0.0250 kB/s)" in text
    assert "not on equal terms: this design is packed under 4 keys, and Fasta is packed." in text
    assert "Its 4 lanes run under independent keys" in text
    whole = markdown(study_document(study))
    assert "| Measured time per bit (ms) | 0.200 | 5.00 |" in whole
    assert "| Predicted time per bit (ms) | 0.100 | 13.0 |" in whole


@pytest.mark.parametrize(("ours", "fastas"), [(None, 5.0), (0.2, None), (None, None)])
def test_a_prediction_is_compared_only_with_a_prediction(candidate, study_of, ours, fastas):
    study = study_of([candidate("a", 1.0, ours, recommended=True), candidate("fasta", 3.0, fastas, baseline=True)])
    assert "By prediction it is **3.00 times as fast**" in opening(study)
    assert ("It was measured" in opening(study)) == bool(ours)


def test_timings_under_different_conditions_are_not_divided(candidate, study_of):
    ours, fasta = candidate("a", 6.0, 0.2, recommended=True), candidate("fasta", 3.0, 5.0, baseline=True)
    fasta["measured"]["threads"] = 8
    text = markdown(study_document(study_of([ours, fasta])))
    assert "By prediction it is **2.00 times as slow**" in text
    assert "For `fasta` at *m* = 43691, builtin back end, tuned schedule, 8 threads" in text


def test_another_baseline_is_not_called_fasta(candidate, study_of, tmp_path):
    study = study_of([candidate("a", 1.0, recommended=True), candidate("rasta-351-6", 3.0, baseline=True)])
    study.settings["baseline"] = "rasta-351-6"
    write_study_report(study, tmp_path)
    html = (tmp_path / "report.html").read_text()
    assert "3.00 times as fast</b> as the baseline" in html
    assert "Fasta" not in html


def test_a_test_that_the_recommended_design_fails_is_in_the_opening(candidate, study_of, analysis):
    study = study_of([candidate("a", 1.0, recommended=True, pareto=True)])
    assert "fails" not in opening(study)
    failed = analysis["findings"][1] | {"check": "periodic-subspaces", "value": False, "note": "period 3"}
    study.analyses["a"]["findings"] = [failed]
    assert "It fails periodic-subspaces: period 3." in opening(study)


def test_plaintext_spaces_are_kept_apart(study):
    assert [row["design"] for row in table(study, "comparison").rows] == ["<script>", "fasta", "kreyvium"]
    assert [row["design"] for row in table(study, "comparison-2-gf-2-8").rows] == ["yu2x-8"]
    assert {row["space"] for row in table(study, "candidates").rows} == {"GF(2)"}


def test_rejections_are_counted_and_failed_runs_listed(study):
    counts = [(row["requirement"], row["rejected"]) for row in table(study, "rejections").rows]
    assert counts == [("key_size", 3), ("margin", 1)]
    assert [row["design"] for row in table(study, "failed-runs").rows] == ["crashed"]


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ([], "nothing is recommended"),
        ([{"baseline": True, "insecure": True}], "nothing is recommended"),
        ([{"baseline": True, "recommended": True}], "no candidate did better"),
        ([{"recommended": True, "rounds_attacked": None, "margin_rounds": None}], "the margin is unknown"),
        ([{"recommended": True, "error": "it crashed"}], "Its own run failed"),
    ],
)
def test_thin_studies_render(candidate, study_of, tmp_path, marks, expected):
    write_study_report(study_of([candidate("a", 1.0, **each) for each in marks]), tmp_path, "md,tex,csv,json")
    html = (tmp_path / "report.html").read_text()
    assert expected in html
    assert "Measured" not in html
    assert len((tmp_path / "candidates.csv").read_text().splitlines()) == 1 + len(marks)


def test_an_attack_beyond_the_data_limit_is_not_drawn_as_an_attack(analysis):
    assert max(each["reach"] or 0 for each in analysis["findings"]) == 6
    assert analysis["reaches"] == {"round-rule": 4, "linearization": 4, "paired-masks": 3, "published": 4}


@pytest.mark.parametrize(
    "options", [{}, {"model": "known-plaintext"}, {"security": 90}, {"security": 90, "keys": 2**9}, {"data_limit": 20}]
)
def test_the_migration_counts_the_findings_that_the_margin_counts(options):
    report = analyze(load_design("fasta"), ["linearization", "paired-masks"], **options)
    analysis = report.as_dict()
    stored = {key: value for key, value in analysis.items() if key != "reaches"}
    assert (
        upgrade._analysis(stored | {"findings": [each.as_dict() for each in report.findings]})["findings"]
        == analysis["findings"]
    )


def test_layer_times_add_up_to_the_run(evaluation, tmp_path):
    write_design_report(tmp_path, evaluation=evaluation, formats="csv")
    names, values = (line.split(",") for line in (tmp_path / "tables/layer-times.csv").read_text().splitlines())
    times = dict(zip(names[-6:], map(float, values[-6:]), strict=True))
    assert times["seconds"] == pytest.approx(evaluation["eval_seconds"])
    assert times["sbox_seconds"] == pytest.approx(
        sum(e["seconds"] for e in evaluation["layers"] if e["layer"] == "sbox")
    )


def test_a_design_report_is_of_one_design(analysis, evaluation, tmp_path):
    for given in ({}, {"analysis": analysis, "evaluation": evaluation}):
        with pytest.raises(InputError, match="one design"):
            write_design_report(tmp_path, **given)
    write_design_report(tmp_path, analysis, evaluation | {"design": "fasta"})
    html = (tmp_path / "report.html").read_text()
    assert all(words in html for words in ("reach 4 of its 6 rounds", "Insecure parameters", "6 lanes run under"))


@pytest.fixture
def stored(candidate, study_of, tmp_path):
    with study_store.writing(tmp_path / "study") as store:
        store.put_parts(study_of([candidate("a", 1.0, recommended=True)]).as_dict())
    return tmp_path / "study"


def test_report_redraws_a_stored_study(cli, stored):
    outcome = cli("report", stored, "--as", "MD, json", "--format", "json")
    names = [row["file"].removeprefix(f"{stored}/") for row in outcome.json]
    assert sorted(names) == [
        "candidates.csv",
        "figures/message-size.svg",
        "figures/pareto.svg",
        "report.html",
        "report.json",
        "report.md",
    ]
    assert json.loads((stored / "report.json").read_text())["candidates"][0]["design"] == "a"


def test_bad_requests_get_one_line_and_write_nothing(cli, stored):
    for arguments, cause in [
        (("report", stored, "--as", "docx"), "unknown report format 'docx'"),
        (("report", stored / "none"), "holds no study.sqlite"),
        (("evaluate", *TOY, "--report", stored), "holds a study"),
        (("evaluate", *TOY, "--report", stored / "study.sqlite/below"), "is not one"),
    ]:
        outcome = cli(*arguments)
        assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
        assert cause in outcome.err
    assert not (stored / "report.html").exists()


def test_evaluate_writes_a_report_whose_command_remakes_it(cli, tmp_path, monkeypatch):
    first = cli("evaluate", *TOY, "--seed", 3, "--max-memory", "2GB", "--report", tmp_path / "a/b", "--format", "json")
    report = json.loads((tmp_path / "a/b/report.json").read_text())
    assert report["evaluation"] | first.json == report["evaluation"] and report["evaluation"]["xof_bytes_per_block"] > 0
    assert str(tmp_path) not in report["command"]
    monkeypatch.chdir(tmp_path)
    again = cli(*shlex.split(report["command"])[1:])
    assert all(again.json[key] == first.json[key] for key in ("bits", "c", "seed", "capacity_left"))
    assert (tmp_path / "b/report.html").exists()


def test_analyze_writes_a_report(cli, tmp_path):
    arguments = ["analyze", "fasta", "--check", "round-rule", "--check", "monomials", "--format", "json"]
    outcome = cli(*arguments, "--report", tmp_path / "margins")
    report = json.loads((tmp_path / "margins/report.json").read_text())
    assert report["analysis"] == outcome.json
    assert report["command"] == shlex.join(["fhe-explorer", *arguments[:6], "--report", "margins", *arguments[6:]])
    assert "| monomials | 6 | 230.09 | exact |" in (tmp_path / "margins/report.md").read_text()


def test_helibs_formula_is_not_quoted_for_a_subring(candidate, study_of, evaluation, tmp_path):
    on_subring = {"subring": True, "security": 140.27, "security_lwe": 130.55}
    write_study_report(study_of([candidate("a", 0.1, 0.2, recommended=True, **on_subring)]), tmp_path / "study", "md")
    write_design_report(tmp_path / "run", evaluation=evaluation | on_subring, formats="md")
    for folder in ("study", "run"):
        text = (tmp_path / folder / "report.md").read_text()
        assert "outside the HE standard" in text and "Arita and Handa" in text
        assert "130.5" in text and "140.2" not in text
