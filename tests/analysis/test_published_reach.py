"""The manual's table of our reach beside the published one, and ciphers that are judged at their own level."""

import re
from pathlib import Path

import pytest

from analysis.checks import analyze
from analysis.rules.margin import quick_margin
from analysis.summary import PUBLISHED
from ciphers.registry import load_design
from explorer.reports.sections.margins import margin_blocks, terms

MANUAL = (Path(__file__).parents[2] / "docs/library.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\| `(\S+)` \| (\d+) \| (\d+) \| (\d+) \|$", MANUAL, re.MULTILINE)
CHECKS = ["round-rule", "degree", "linearization", "interpolation", "key-guessing"]


def test_the_table_is_found():
    assert len(ROWS) >= 15


@pytest.mark.parametrize("name, rounds, ours, published", ROWS)
def test_our_reach_and_the_published_one(name, rounds, ours, published):
    report = analyze(load_design(name), CHECKS, model="chosen-ciphertext")
    reach = max(found for check, found in report.reaches.items() if check != PUBLISHED)
    assert (report.rule.rounds, reach, report.reaches[PUBLISHED]) == (int(rounds), int(ours), int(published))
    assert report.margin_rounds == int(rounds) - max(int(ours), int(published))


@pytest.mark.parametrize(
    "name, keys, level, margin", [("trivium", 1, 80, 301), ("agrasta-129-4", 630, 128, 0), ("aes-128", 2, 128, 3)]
)
def test_a_key_that_is_too_short_is_said_apart_from_the_margin(name, keys, level, margin):
    result = analyze(load_design(name), ["round-rule", "dependence"], security=128, keys=keys).as_dict()
    assert (result["verdict"], result["own_level"], result["margin_rounds"]) == ("fails", level, margin)
    assert (result["security"], result["keys"], result["recommended_rounds"]) == (128, keys, None)
    assert result["reasons"][0].startswith("its key is too short")
    assert "too short for this study" in terms(result) and f"level is {level} bits" in terms(result)
    assert margin_blocks([result])[1].rows[0]["own_level"] == level


def test_the_round_rule_alone_refuses_a_short_key_too():
    margin = quick_margin(load_design("lowmc-256-80-49-12"), 128)
    assert (margin.passes, margin.margin_rounds, margin.recommended_rounds) == (False, 1, None)
