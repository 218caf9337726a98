import json
import runpy
import sys
from pathlib import Path

import pytest

from ciphers.registry import load_design
from fhe_eval.backends.helib.chain import bgv_parameters

HERE = Path(__file__).parent
TOYS = json.loads((HERE.parents[1] / "data/toy_designs.json").read_text())


@pytest.fixture
def export(cli, tmp_path):
    """Exports on the smallest ring that comes to hand."""

    def run(name):
        domain = load_design(name).domain
        m = 2**domain.degree - 1 if domain.modulus else 31 if domain.p == 2 else 32
        ring = ("--m", 30269) if name.startswith("fasta") else ("--m", m, "--packing", "sliced")
        outcome = cli("export", name, "--out", tmp_path, *ring, "--bits", 400, "--c", 2, "--insecure")
        assert outcome.status == 0, outcome.err
        assert cli("check-vectors", tmp_path / "vectors.json").status == 0

    return run


@pytest.fixture
def verdicts(tmp_path, capsys, monkeypatch):
    def run(program):
        monkeypatch.setattr(sys, "argv", [program, str(tmp_path)])
        runpy.run_path(str(HERE / program))
        return set(capsys.readouterr().out.split())

    return run


@pytest.mark.parametrize("name", ["fasta:s=75,b=9,key_words=4,rounds=6", "fasta", "fasta:s=7,b=2,taps=2,rounds=1"])
def test_the_fasta_text_is_enough(export, verdicts, tmp_path, name):
    export(name)
    assert verdicts("fasta_from_text.py") == {"True"}
    path = tmp_path / "specification.md"
    path.write_text(path.read_text().replace("| 0 | 1 |", "| 0 | 2 |"))
    assert "False" in verdicts("fasta_from_text.py")


@pytest.mark.parametrize("name", sorted({toy for toy in TOYS.values() if not toy.startswith(("fasta", "yu2x:n=16"))}))
def test_the_listing_is_enough(export, verdicts, name):
    export(name)
    assert verdicts("listing_from_text.py") == {"True"}


def test_a_users_design(export, verdicts, cli, tmp_path):
    file = tmp_path / "<b>_*.py"
    file.write_text(
        "from explorer import *\n"
        "a = Design(GF2, 8, lambda c: chi(c.key(5).rot(c.choice('my r', [1, 3]))) + c.drawn('iv', 5))"
    )
    export(f"{file}:a")
    assert verdicts("listing_from_text.py") == {"True"}
    assert r"\<b\>\_\*.py" in (tmp_path / "specification.md").read_text()
    vectors = json.loads((tmp_path / "vectors.json").read_text())
    vectors["cases"][3]["nonce"] = 1
    (tmp_path / "vectors.json").write_text(json.dumps(vectors))
    assert "case 4: the nonce gives another" in cli("check-vectors", tmp_path / "vectors.json").err


def test_given_parameters(cli, tmp_path):
    arguments = ("export", "fasta", "--out", tmp_path, "--m", 30269, "--c", 2, "--bits")
    refused = cli(*arguments, 900)
    assert refused.status == 2 and "--insecure" in refused.err and not list(tmp_path.iterdir())
    assert cli(*arguments, 900, "--insecure", "--format", "json").json["insecure"]
    assert "**Insecure:**" in (tmp_path / "specification.md").read_text()
    assert "warning" in cli(*arguments, 100).err
    assert cli(*arguments, 500).err == ""
    text = (tmp_path / "specification.md").read_text()
    assert ".m(30269).p(2).r(1).bits(500).c(2)" in text and "Insecure" not in text


def test_fitted_parameters(cli, tmp_path):
    found = cli("export", "rlwr-sym", "--out", tmp_path, "--format", "json").json
    assert found["r"] == 22 and not found["insecure"]
    assert bgv_parameters(*(found[name] for name in ("m", "p", "r", "bits", "c"))).level("min") >= 80


def test_other_files_are_kept(cli, tmp_path):
    (tmp_path / "vectors.json").write_text("mine")
    assert cli("export", "fasta", "--out", tmp_path).status == 2
    assert (tmp_path / "vectors.json").read_text() == "mine"
