import csv
import io
import re
import time
from dataclasses import replace

import pytest

import explorer
from analysis.catalogue import CHECKS, Check
from analysis.checks import analyze
from analysis.evidence import Attack, Gap
from analysis.finding import Finding, Interrupted, Request, not_applicable
from analysis.solvers.runner import DEFAULT_GRACE_SECONDS, SolverCheck
from ciphers.registry import library_names, load_design
from explorer.commands.analyze import _out_of_time, _print_findings
from explorer.reports.sections.attacks import attack_rows

USER_FILE = """
from ciphers.design import Design
from ciphers.model.domain import prime_field

def encrypt(c):
    key, x = c.key(1), c.data(1)
    for i in c.rounds(8):
        x = (x + key + i) ** 3
    return x + key

mine = Design(prime_field(257), 8, encrypt=encrypt)
"""

FORMULAS = [name for name, check in CHECKS.items() if check.tier == "formula"]


def test_fasta(cli):
    result = cli("analyze", "fasta", "--check", ",".join(FORMULAS), "--format", "json").json
    assert [result[key] for key in ("design", "rounds_attacked", "margin_rounds", "recommended_rounds")] == [
        "fasta",
        4,
        2,
        6,
    ]
    values = {(f["check"], f["rounds"]): f["value"] for f in result["findings"]}
    assert (values["degree", 6], round(values["monomials", 6], 1), values["invertibility", 6]) == (64, 230.1, True)
    assert "secure" not in result["summary"]


def test_tables_and_csv(cli):
    table = cli("analyze", "fasta", "--check", "monomials", "--check", "lattice").out
    assert all(text in table for text in ("230.09", "2^535.2", "no learning problem", "4 of its 6 rounds"))
    (row,) = csv.DictReader(
        io.StringIO(cli("analyze", "fasta", "--check", "degree", "--rounds", 3, "--format", "csv").out)
    )
    assert (row["rounds"], row["value"], row["status"]) == ("3", "8", "bound")


def test_the_table_of_attacks_says_why_one_does_not_count():
    analysis = explorer.analyze("pasta-4", check=["linearization", "groebner"])
    rows = [(row["attack"], row["rounds"], row["counts"]) for row in attack_rows(analysis)]
    assert rows == [
        ("linearization", 4, "no: too much data"),
        ("Gröbner basis", 4, "no: too slow"),
        ("linearization", 3, "yes"),
    ]


def test_a_check_has_a_row_or_does_not_apply_and_a_gap_is_no_estimate(capsys):
    gap = Finding("leaks", None, None, None, "estimate", "it cannot tell", evidence=(Gap("it cannot tell"),))
    findings = [gap, not_applicable("leaks", "in part"), not_applicable("never", "at all")]
    _print_findings([each.as_dict() for each in findings], asked_for=False)
    text = capsys.readouterr().out
    assert re.search(r"leaks +inconclusive", text) and "says why: never." in text


def test_a_margin_that_only_the_round_rule_sets_is_explained():
    analysis = explorer.analyze("pasta-4", check=["round-rule", "linearization"], data_limit=20)
    furthest = attack_rows(analysis)[1]
    assert "even beyond the data limit" in furthest["attack"] and furthest["rounds"] == analysis["rounds_attacked"]


def test_a_timeout_says_what_was_sought():
    late = Finding("integral", 3, None, None, "timeout").as_dict()
    assert "checks: integral, which seeks the rounds reached. " in _out_of_time([late, late])


def test_no_solver_time_skips_the_optional_checks():
    analysis = explorer.analyze("pasta-4", check=["degree", "diffusion"], solver_time=0)
    assert {each["check"] for each in analysis["findings"]} == {"degree"} and not analysis["complete"]


def test_the_help_names_every_check(cli):
    assert set(CHECKS) <= set(re.findall(r"[a-z-]+", cli("analyze", "--help").out))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--check", "degre"), "did you mean degree"),
        (("--omega", "1.5"), "omega must be from 2 to 3"),
        (("--omega", "nan"), "omega must be from 2 to 3"),
        (("--time-limit", "0"), "the time limit"),
        (("--data-limit", "lots"), "log2 of the blocks"),
        (("--data-limit", "1e9"), "log2 of the blocks"),
        (("--rounds", "0"), "--rounds must be at least 1"),
        (("--rounds", "65"), "rounds must be from 1 to 64"),
        (("--keys", "0"), "--keys must be at least 1"),
        (("--solver", "z3", "--check", "degree"), "unknown solver"),
    ],
)
def test_bad_input(cli, arguments, message):
    outcome = cli("analyze", "fasta", *arguments)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message in outcome.err


def test_a_users_design_without_marks_or_parameters(cli, tmp_path):
    (tmp_path / "cipher.py").write_text(USER_FILE)
    name = f"{tmp_path / 'cipher.py'}:mine"
    result = cli(
        "analyze", name, "--check", ",".join([*FORMULAS, "zero-sum"]), "--data-limit", "2^9", "--format", "json"
    ).json
    assert [f["value"] for f in result["findings"] if f["check"] == "zero-sum"] == [5]  # 3^5 < 256 < 3^6
    degree, count = cli("analyze", name, "--check", "degree,monomials", "--rounds", 3, "--format", "json").json[
        "findings"
    ]
    assert (degree["value"], count["status"]) == (27, "not-applicable")


def unpublished():
    return replace(load_design("present-80"), literature=None)


def fake(monkeypatch, **functions):
    for name in set(CHECKS) - set(FORMULAS):
        monkeypatch.delitem(CHECKS, name)
    for name, run in functions.items():
        monkeypatch.setitem(CHECKS, name, Check(name, run, "search", "the rounds reached"))


def reaching(rounds, status="bound", model="known-plaintext", **limits):
    return Finding("fake", rounds, "encrypt", rounds, status, evidence=(Attack(rounds, model, **limits),))


@pytest.mark.parametrize(
    ("options", "attacked"),
    [
        ({}, 7),
        ({"model": "chosen-plaintext"}, 5),
        ({"model": "known-plaintext"}, 2),
        ({"data_limit": 30}, 2),
        ({"keys": 8}, 9),
    ],
)
def test_the_margin_counts_what_the_model_allows(monkeypatch, options, attacked):
    found = [
        reaching(2, log2_data=10, model="known-plaintext"),
        reaching(5, log2_data=40, model="chosen-plaintext"),
        reaching(7, log2_data=60, model="chosen-ciphertext"),
        reaching(9, log2_data=10, log2_time=72, model="known-plaintext"),
        reaching(11, log2_data=65, model="known-plaintext"),
    ]
    fake(monkeypatch, fake=lambda request: found)
    report = analyze(unpublished(), ["fake"], security=70, **options)
    assert (report.rounds_attacked, report.margin_rounds, report.attacked_by) == (attacked, 31 - attacked, ["fake"])


def test_a_timeout_is_never_no_attack(monkeypatch):
    fake(monkeypatch, fake=lambda request: [reaching(3, "timeout")])
    result = analyze(unpublished(), ["fake"]).as_dict()
    assert (result["rounds_attacked"], result["complete"]) == (3, False)
    assert "time ran out in fake" in result["warnings"][0]
    assert "at most" in result["summary"]
    assert analyze(unpublished(), ["invertibility"]).margin_rounds is None


def test_ctrl_c_keeps_the_findings(monkeypatch, cli):
    def interrupted(request):
        raise Interrupted([reaching(3, "timeout")])

    fake(monkeypatch, fake=interrupted)
    outcome = cli("analyze", "present-80", "--check", "invertibility,fake,degree", "--format", "json")
    assert outcome.status == 130
    assert [f["check"] for f in outcome.json["findings"]] == ["invertibility", "fake"]
    assert "interrupted before these checks: fake, degree" in outcome.err


def test_solver_checks_share_a_budget(monkeypatch):
    clock, limits = [0.0], []

    def slow(request):
        limits.append(request.time_limit)
        clock[0] += 5
        return []

    fake(monkeypatch, first=slow, second=slow, third=slow)
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    report = analyze(load_design("fasta"), ["first", "degree", "second", "third"], time_budget=9)
    assert (limits, report.not_run) == ([3, 2], ["third"])


@pytest.mark.long
@pytest.mark.parametrize("name", library_names())
def test_the_default_analysis_of_every_library_design(cli, name):
    outcome = cli("analyze", name, "--format", "json")
    result = outcome.json
    assert outcome.status == 0
    assert {f["check"] for f in result["findings"]} == set(CHECKS)
    assert all(f["note"] for f in result["findings"] if f["status"] in ("not-applicable", "timeout"))
    broken = name.startswith(("agrasta", "seljuk", "chaghri-original"))
    assert result["attacked"] == broken or load_design(name).learning_problem


def test_a_named_check_prints_its_trail_round_by_round(cli):
    printed = cli("analyze", "simon-32-64", "--check", "differential", "--rounds", 4).out
    rounds = [line.split() for line in printed.split("the trail over 4 rounds")[1].splitlines() if "|" in line]
    assert [int(line[0]) for line in rounds] == [1, 2, 3, 4]
    assert sum(int(line[-1]) for line in rounds) == 6


@pytest.mark.parametrize(
    ("design", "passes"),
    [("fasta:s=75,b=9,key_words=4,extra_mixers=1", True), ("fasta:s=75,b=5,key_words=5,extra_mixers=2", False)],
)
def test_the_periodic_check_and_the_round_rule_agree(cli, design, passes):
    found = cli("analyze", design, "--keys", 24, "--check", "periodic-subspaces,round-rule", "--format", "json").json
    periodic, rule = (
        next(f for f in found["findings"] if f["check"] == n) for n in ("periodic-subspaces", "round-rule")
    )
    assert periodic["value"] is passes is ("quotient" not in str(rule))
    assert "period 3 reaches only" in periodic["note"]


def test_a_new_attack_is_one_function_and_one_row(cli, monkeypatch, tmp_path):
    def toy(request):
        rounds = request.design.rounds
        return [
            Finding("toy", rounds, None, 40, "estimate", "a lucky guess").showing(
                Attack(rounds, "known-plaintext", 3, 40)
            )
        ]

    row = Check("toy", toy, "formula", "the luck that it takes", "lucky guesses", ("stream",))
    monkeypatch.setitem(CHECKS, "toy", row)
    assert re.search(r"toy +the luck that it takes", cli("analyze", "--help").out)
    assert "lucky guesses" in cli("analyze", "pasta-4", "--check", "round-rule", "--format", "json").json["not_tried"]
    result = cli("analyze", "pasta-4", "--check", "toy", "--format", "json", "--report", tmp_path).json
    assert (result["verdict"], result["attacked_by"], result["margin_bits"]) == ("fails", ["toy"], 40 - 128)
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(
        text in report for text in ("lucky guesses", "a lucky guess", "For toy, the value is the luck that it takes")
    )


@pytest.mark.parametrize(("name", "margin"), [("aes-128", 3), ("ascon-128", 5), ("kreyvium", 252), ("present-80", 3)])
def test_a_margin_is_never_larger_than_the_literature_leaves_it(name, margin):
    result = analyze(load_design(name), ["round-rule"]).as_dict()
    assert result["margin_rounds"] <= margin and result["attacked_by"] == ["published"]
    assert result["standing"] == "established" and result["published_attack"]["source"]


def test_a_published_attack_counts_only_in_its_model():
    assert analyze(load_design("aes-128:rounds=7"), ["round-rule"]).verdict == "fails"
    assert analyze(load_design("aes-128:rounds=7"), ["round-rule"], model="known-plaintext").verdict == "unexamined"
    assert analyze(load_design("aes-128:rounds=7"), ["round-rule"], data_limit=20).verdict == "unexamined"


def test_the_librarys_table_sets_our_reach_beside_the_published_one(cli, monkeypatch):
    monkeypatch.setattr("ciphers.registry.library_names", lambda: ["aes-128", "chaghri-original", "pasta-4"])
    rows = cli("designs", "--margins", "--format", "json").json
    shown = [
        [row[key] for key in ("verdict", "standing", "our_reach", "published_reach", "margin_rounds")] for row in rows
    ]
    assert shown == [
        ["unexamined", "established", 5, 7, 3],
        ["fails", "broken", 8, 8, 0],
        ["passes", "published", 3, None, 1],
    ]


@pytest.mark.parametrize("name", ["present-80", "yu2x-8", "aes-128", "ascon-128"])
def test_the_default_time_limits_leave_some_seconds_of_the_minute_for_the_other_checks(name):
    request = Request(load_design(name))
    searches = [check.run for check in CHECKS.values() if isinstance(check.run, SolverCheck)]
    assert sum(each.seconds + DEFAULT_GRACE_SECONDS for each in searches if not each.objection(request)) <= 55
