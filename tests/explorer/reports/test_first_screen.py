"""The answers that open a report, and that `explore` prints."""

import re
from dataclasses import replace

import pytest

from analysis.checks import analyze
from ciphers.registry import load_design
from explorer.reports.document import Table, plain
from explorer.reports.sections import answers
from explorer.reports.sections.attacks import attack_points
from explorer.reports.study import study_document
from explorer.reports.terminal import print_study
from explorer.study.portrait import portrait


def said(study, best=None):
    return {each.label: plain(each.text) for each in answers.answers(best or study.candidates[0], study)}


def test_each_question_is_answered(three_spaces):
    text = said(three_spaces)
    assert plain(answers.headline(three_spaces.candidates[0])).startswith(
        "For a server that computes on bits, this study recommends Kavo-1 for throughput. Its name in commands is"
    )
    assert text["What it is"].startswith("Kavo is a keystream generator") and "m = 43691" in text["Ring"]
    assert "12.5 kB/s. That is 4.00 times as fast as rival (3.12 kB/s), the fastest published" in text["Speed"]
    assert "500 times as fast as Fasta (0.0250 kB/s), but not on equal terms" in text["Beside Fasta"]
    assert "30.0 MiB once: 4.00 MiB" in text["The client"] and "Sending 2.00 MiB" in text["The client"]
    assert "reach 4 of its 6 rounds" in text["Nearest attack"] and "133 bits above" in text["Nearest attack"]
    assert "1.19 times as long" in text["Nearest attack"] and "0.82 times as long" in text["Nearest attack"]
    assert "related keys" in text["Not tried"] and "no third-party analysis" in text["Not tried"]


def test_one_run_shows_no_interval_and_several_show_their_own_range(three_spaces):
    best = three_spaces.candidates[0]
    assert answers.one_run(best).endswith("took 0.100 s (one run).")
    thrice = best | {"measured": best["measured"] | {"repeat_seconds": [0.101, 0.1, 0.099]}}
    assert answers.one_run(thrice).endswith("(3 runs, from 0.0990 to 0.101 s).")


@pytest.mark.parametrize(
    ("measured", "rival", "expected"),
    [
        (0.039, {}, "That is within the noise of rival"),
        (0.08, {}, "That is 2.00 times as slow as rival"),
        (None, {}, "By prediction it is 5.00 times as fast as rival (4.17 kB/s against 0.833 kB/s)"),
        (0.01, {"unmet": "too many keys"}, "allowed to miss a requirement of this study: too many keys"),
    ],
)
def test_the_gain_says_its_terms(candidate, study_of, measured, rival, expected):
    gain = measured and 0.04 / measured
    best = candidate("a", 0.03, measured, recommended=True, published_rival="rival", gain_over_published=gain)
    assert expected in said(study_of([best, candidate("rival", 0.15, 0.04, published=True, **rival)]))["Speed"]


def test_every_recommendation_has_a_card_and_only_the_first_is_open(three_spaces):
    document = study_document(three_spaces)
    assert [each.title for each in document.sections if not each.folded] == [
        "Recommendation",
        "Fasta's question: the best odd slot count and word size",
    ]
    assert sum(each.name.startswith("attacks") for each in document.exhibits()) == 6
    overview = next(each for each in document.exhibits() if each.name == "overview")
    assert [row["gain_over_published"] for row in overview.rows] == [4, 2] * 3
    assert "words of 257 bits, with 5 such cycles" in plain(answers.fasta_question(three_spaces.fasta_question))


def test_the_terminal_answers_before_any_table_within_80_columns(three_spaces, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    print_study(replace(three_spaces, settings=three_spaces.settings | {"backend": "builtin"}))
    text = capsys.readouterr().out
    assert max(map(len, text.splitlines())) <= 80
    assert all(f"{name}-{number}" in text.partition("───")[0] for name in ("Kavo", "Mira") for number in (1, 2, 3))


@pytest.mark.parametrize("name", ["fasta", "pasta-4"])
def test_the_picture_breaks_as_many_rounds_as_the_margin_counts(name):
    design = load_design(name)
    analysis = analyze(design, ["round-rule", "linearization"]).as_dict()
    points = attack_points(analysis, portrait(design, analysis))
    assert [each.rounds for each in points] == list(range(1, design.rounds + 2))
    broken = [each.rounds for each in points if each.within_limits and each.log2_time < 128]
    assert broken == list(range(1, analysis["reaches"]["linearization"] + 1))
    assert not points[-1].within_limits


def test_a_long_round_keeps_its_non_linear_layer():
    boxes = portrait(load_design("fasta"), None)["round"]
    assert [(box["non_linear"], box["drawn"]) for box in boxes] == [(False, True), (True, False)]


def test_a_gain_within_the_noise_is_no_win_in_any_table(three_spaces, capsys):
    best, *others = three_spaces.candidates
    close = best["measured"] | {"ms_per_bit": 0.039, "ms_per_bit_interval": [0.037, 0.041]}
    study = replace(three_spaces, candidates=[best | {"measured": close, "gain_over_published": 1.03}, *others])
    tables = [each for each in study_document(study).exhibits() if isinstance(each, Table)]
    texts = {each.name: plain([line.cells for line in each.view(paper=False).lines]) for each in tables}
    marked = {name for name, text in texts.items() if "1.03 (a tie)" in text}
    assert marked == {"overview", "recommendation", "workload", "candidates", "comparison"}
    assert not any(re.search(r"1\.03(?! \(a tie)", text) for text in texts.values())
    print_study(replace(study, settings=study.settings | {"backend": "builtin"}))
    assert "Kavo-1  tie" in capsys.readouterr().out


def test_searches_that_were_skipped_are_named():
    findings = [{"check": "zero-sum", "status": "exact"}, {"check": "cube", "status": "timeout"}]
    answer = answers.not_tried({"not_tried": ["weak keys"], "complete": False, "findings": findings}, None)
    assert answer.more.endswith("such as those for cubes and for key recovery on small members.")
