import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import explorer
from fhe_common.errors import RunError

TOY = ("fasta:s=9,b=3,rounds=2", "--m", 127, "--insecure", "--backend", "builtin")
FIELDS = """design backend m bits c packing threads log2_pq security verified message_bits eval_seconds ms_per_bit
capacity_left predicted_capacity_left key_bytes peak_rss_mb phases layers isa machine"""
TIMINGS = {"eval_seconds", "ms_per_bit", "offline_seconds", "online_seconds", "peak_rss_mb", "phases", "layers"}


def test_the_record(cli):
    record = cli("evaluate", *TOY, "--repeat", 3, "--format", "json").json
    assert set(FIELDS.split()) <= set(record)
    assert (record["verified"], record["insecure"]) == (True, True)
    assert (record["blocks"], record["keys"], record["message_bits"]) == (2, 2, 54)  # 18 slots hold two 9-bit lanes
    assert record["eval_seconds"] == sorted(record["repeat_seconds"])[1]
    assert record["eval_seconds"] == pytest.approx(sum(layer["seconds"] for layer in record["layers"]))
    assert record["eval_seconds"] == pytest.approx(record["offline_seconds"] + record["online_seconds"])
    assert record["sent_bytes"] == 23 < record["bgv_bytes"]  # 54 bits and a 128-bit nonce
    assert -3 < record["capacity_left"] - record["predicted_capacity_left"] < 15


def test_a_seed_repeats_all_but_the_timings(cli):
    first, second, other = (cli("evaluate", *TOY, "--seed", seed, "--format", "json").json for seed in (1, 1, 2))
    assert {key for key in first if first[key] != second[key]} <= TIMINGS | {"repeat_seconds", "kb_per_second"}
    assert first["true_capacity_left"] != other["true_capacity_left"]


@pytest.mark.parametrize(
    ("design", "m"), [("fasta:s=9,b=3,rounds=2", 127), ("yu2x-8:rounds=2", 255), ("pasta:t=4,rounds=2,p=17", 16)]
)
def test_a_file_comes_back_unchanged(cli, tmp_path, design, m):
    text = np.random.default_rng(0).bytes(301)
    (tmp_path / "in").write_bytes(text)
    files = ("--input", tmp_path / "in", "--output", tmp_path / "out")
    result = cli("evaluate", design, "--m", m, "--insecure", "--backend", "builtin", *files, "--format", "json")
    assert result.json["message_bits"] == 8 * 301
    assert (tmp_path / "out").read_bytes() == text
    assert cli("evaluate", design, "--m", m, "--insecure", *files).status == 2  # it does not overwrite


@pytest.mark.parametrize(
    ("arguments", "status", "cause", "advice"),
    [
        (("fasta", "--m", 30269, "--bits", 150, "--c", 2), 1, "too little capacity", "try --bits"),
        (("fasta", "--m", 4051), 2, "329 elements does not fit m = 4051", "rings --slots 329"),
        (("fasta", "--m", 30270), 2, "p = 2 divides m = 30270", "not a multiple of 2"),
        (("yu2x-8", "--m", 30269), 2, "cannot hold GF(2^8)", "--field-degree 8"),
        (("fasta", "--m", 30269, "--bits", 700, "--c", 2), 1, "bits of lattice security", "--insecure"),
        (("fasta", "--m", 30269, "--spare-bits", 900), 1, "security", "--spare-bits"),
        (("fasta", "--m", 30269, "--bits", 500, "--spare-bits", 400), 1, "not 400", "raise --bits"),
        (("fasta", "--m", 30269, "--packing", "slised"), 2, "unknown packing", "sliced"),
        (("lowmc-256-128-63-14", "--m", 32767, "--packing", "sliced", "--max-memory", "2GB"), 1, "needs about", "GB"),
        (("fasta", "--input", "no-such-file"), 2, "cannot read no-such-file", "No such file"),
    ],
)
def test_refusals_take_one_line(cli, arguments, status, cause, advice):
    result = cli("evaluate", *arguments, "--backend", "builtin")
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1)
    assert cause in result.err and advice in result.err


def test_helib_when_it_is_not_installed(cli, monkeypatch):
    monkeypatch.setenv("FHE_EXPLORER_NO_HELIB", "1")
    result = cli("evaluate", "fasta", "--backend", "helib")
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "--backend builtin" in result.err


def test_a_design_whose_decryption_is_wrong_gives_no_figure():
    design = explorer.load_design("simon:rounds=3,n=7")
    with pytest.raises(RunError, match="does not decrypt what it encrypts"):
        explorer.evaluate(replace(design, decrypt=design.encrypt), m=127, insecure=True, backend="builtin")


@pytest.mark.parametrize("example", ["ghash.py", "set_intersection.py"])
def test_computing_on_transciphered_data(example, tmp_path):
    script = Path(__file__).parents[2] / "examples" / example
    result = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
