import csv
from pathlib import Path

import pytest

CONTEXTS = list(csv.DictReader((Path(__file__).parents[1] / "data/helib/contexts.csv").read_text().splitlines()))


def rings(cli, line):
    outcome = cli("rings", *line.split(), "--format", "json")
    assert outcome.status == 0, outcome.err
    return outcome.json


def test_every_context_recorded_from_helib(cli):
    assert len(CONTEXTS) == 69
    for row in CONTEXTS:
        (found,) = rings(cli, " ".join(f"--{key} {row[key]}" for key in ("m", "p", "r", "bits", "c")))
        for key, text in row.items():
            if key in ("gens", "ords", "native"):
                assert found[key] == [int(item) for item in text.split()], row
            else:
                assert found[key] == pytest.approx(float(text), abs=1e-4), row


def test_rings_with_many_slots_and_an_odd_count_are_rare(cli):
    found = {row["m"]: row["slots"] for row in rings(cli, "--m-max 140000 --odd-slots --min-slots 129")}
    assert len(found) == 24 and list(found) == sorted(found)
    assert (found[30269], found[43691]) == (329, 1285)


def test_the_least_m_for_a_number_of_slots(cli):
    (found,) = rings(cli, "--p 1021 --bits 300 --c 3 --min-slots 500 --security 128 --estimate helib --limit 1")
    assert (found["m"], found["slots"]) == (17009, 4176)
    assert rings(cli, "--slots 329 --security 128 --limit 1")[0]["m"] == 30269


@pytest.mark.parametrize(("m", "p", "slots"), [(21997, 3, 468), (27983, 7321, 1), (27893, 7321, 76)])
def test_slot_counts_that_helib_gives(cli, m, p, slots):
    assert rings(cli, f"--m {m} --p {p}")[0]["slots"] == slots


def test_depth_and_the_line_to_paste(cli):
    (found,) = rings(cli, "--m 10651 --p 65537")
    assert (found["bits"], found["c"], found["depth_secret_safe"], found["depth_secret"]) == (300, 3, 7, 8)
    text = cli("rings", "--m", 10651, "--p", 65537).out
    assert "7 or 8" in text
    assert "helib::ContextBuilder<helib::BGV>().m(10651).p(65537).r(1).bits(300).c(3).build();" in text


def test_a_sparse_key(cli):
    (found,) = rings(cli, "--m 4051 --bits 200 --c 2 --key-weight 120")
    assert found["security"] == pytest.approx(49.5851, abs=1e-4) and found["security_lwe"] is None
    assert ".skHwt(120)" in found["context_builder"]


def test_csv_has_helibs_columns_first(cli):
    (row,) = csv.DictReader(cli("rings", "--m", 4369, "--format", "csv").out.splitlines())
    assert list(row)[: len(CONTEXTS[0])] == list(CONTEXTS[0])
    assert (row["gens"], row["native"]) == ("3 317", "0 0")


def test_a_list_says_when_it_was_cut(cli):
    assert "only the first 200" in cli("rings", "--m-max", 403).err
    assert cli("rings", "--m-max", 401).err == cli("rings", "--m-max", 403, "--limit", 0).err == ""


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("--m 31 --p 3999", 2, "not prime"),
        ("--m-max 100 --p 3999", 2, "not prime"),
        ("--m 4096", 2, "divides"),
        ("--m 0", 2, "out of range"),
        ("--m 2^62", 2, "out of range"),
        ("--m-max 0", 2, "out of range"),
        ("--m-max 1000000007", 2, "out of range"),
        ("--m 31 --r 0", 2, "at least 1"),
        ("--m-max 31 --r 10^12", 2, "2^60"),
        ("--m 31 --bits 10^12", 2, "bits"),
        ("--m 31 --c 0", 2, "digits"),
        ("--m 31 --key-weight 64", 2, "weight"),
        ("--m-max 31 --key-weight 64", 2, "weight"),
        ("--m 4051 --key-weight 120 --security 80 --estimate lwe", 2, "sparse"),
        ("--m 31 --m-max 99", 2, "exclude"),
        ("", 2, "--m"),
        ("--m 31 --odd-slots", 1, "6 slots"),
        ("--m-max 100 --min-slots 100", 1, "no ring"),
        ("--m 32767 --bits 500 --c 2 --security 128 --estimate helib", 1, "gives 112.67"),
        ("--m-max 5000 --security 128", 1, "even m = 4999"),
    ],
)
def test_refusals_are_one_line(cli, line, status, cause):
    outcome = cli("rings", *line.split())
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (status, "", 1)
    assert cause in outcome.err
