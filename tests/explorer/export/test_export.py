import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ciphers.registry import load_design
from fhe_eval.bgv.chain import ChainRequest, bgv_parameters
from fhe_eval.emit.helib import HELIB_FILES
from fhe_eval.emit.lattigo import LATTIGO_FILES

HERE = Path(__file__).parent
TOYS = json.loads((HERE.parents[1] / "data/toy_designs.json").read_text())


@pytest.fixture
def cli(cli, monkeypatch):
    """Exports without the solvers and the client's benchmark, which take seconds."""
    monkeypatch.setenv("CC", "no-such-compiler")
    return lambda *arguments: cli(*arguments, *["--solver-time", 0] * (arguments[0] == "export"))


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
        return outcome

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
    assert bgv_parameters(ChainRequest(*(found[name] for name in ("m", "p", "r", "bits", "c")))).level("min") >= 80


def test_other_files_are_kept(cli, tmp_path):
    (tmp_path / "vectors.json").write_text("mine")
    assert cli("export", "fasta", "--out", tmp_path).status == 2
    assert (tmp_path / "vectors.json").read_text() == "mine"


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("[!.]*") if path.is_file()}


PROGRAMS = {"reference.c", "reference.py", *(f"helib/{name}" for name in HELIB_FILES)}
TEXTS = {"specification.md", "vectors.json", "paper.tex"}
USERS = "from explorer import *\na = Design(GF2, 8, lambda c: chi(c.key(5)) + c.drawn('iv', 5){})"


def test_a_python_sampler_is_named_and_the_rest_is_written(export, tmp_path, tmp_path_factory):
    file = tmp_path_factory.mktemp("design") / "mine.py"
    file.write_text(USERS.format(""))
    export(f"{file}:a")
    assert files(tmp_path) == TEXTS | PROGRAMS
    assert 'Warning: "these parameters are below' in (tmp_path / "helib/main.cpp").read_text()
    file.write_text(USERS.format(", sampler=each_block(lambda block: {'iv': [block.number % 2] * 5})"))
    assert "not written: the design's sampler is a Python function" in export(f"{file}:a").err
    assert files(tmp_path) == TEXTS


def test_lattigo_is_written_for_a_prime_that_it_takes(export, cli, tmp_path, tmp_path_factory):
    assert "lattigo" not in export(TOYS["hera-5"]).err
    assert files(tmp_path) == TEXTS | PROGRAMS | {f"lattigo/{name}" for name in LATTIGO_FILES}
    assert 'Warning: "these parameters are below' in (tmp_path / "lattigo/schedule.go").read_text()
    other = tmp_path_factory.mktemp("other")
    outcome = cli("export", "pasta:t=4,rounds=2,p=23", "--out", other, "--m", 22, "--insecure")
    assert "lattigo/ is not written: Lattigo needs a prime that is 1 modulo 16" in outcome.err
    assert files(other) == TEXTS | PROGRAMS


@pytest.mark.parametrize("name", ["paper.tex", "helib/main.cpp", "lattigo/schedule.go"])
def test_an_edited_file_is_never_replaced(export, cli, tmp_path, name):
    export(TOYS["pasta-4"])
    (tmp_path / name).write_text("my work")
    refused = cli("export", TOYS["pasta-4"], "--out", tmp_path)
    assert refused.status == 2 and name in refused.err and (tmp_path / name).read_text() == "my work"


def test_a_full_disk_leaves_nothing_and_a_retry_works(export, cli, tmp_path, monkeypatch):
    write = Path.write_bytes

    def filling(path, content):
        if b"documentclass" in content:
            raise OSError(28, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        failed = cli("export", TOYS["hera-5"], "--out", tmp_path, "--m", 32, "--insecure")
    assert failed.status and "No space" in failed.err and not [path for path in tmp_path.rglob("*") if path.is_file()]
    export(TOYS["hera-5"])


def test_a_subring_has_no_helib_program(cli, tmp_path):
    outcome = cli("export", TOYS["fasta"], "--out", tmp_path, "--subring", "--m", 8191, "--insecure")
    assert outcome.status == 0 and "HElib has no subrings" in outcome.err
    paper = (tmp_path / "paper.tex").read_text()
    assert r"\cite{subring}" in paper and r"\bibitem{subring} S.~Arita" in paper
    for text in (paper, (tmp_path / "specification.md").read_text(), outcome.err):
        assert "outside the HE standard" in text and "Arita and Handa" in text
        assert "bits by HElib" not in text
    assert files(tmp_path) == TEXTS | {"reference.c", "reference.py"}
    assert "ContextBuilder" not in (tmp_path / "specification.md").read_text()


def typeset(folder):
    """The paper's text."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdflatex and pdftotext")
    if subprocess.run(["kpsewhich", "tikz.sty", "booktabs.sty"], capture_output=True, check=False).returncode:
        pytest.skip("LaTeX lacks TikZ or booktabs")
    for _ in range(2):
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
        assert done.returncode == 0, done.stdout[-1500:]
    assert "undefined" not in done.stdout
    return " ".join(subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=folder, text=True).split())


def test_odd_names_stay_text_in_the_paper(export, tmp_path, tmp_path_factory):
    file = tmp_path_factory.mktemp("design") / "$a_b#%{.py"
    file.write_text(
        "from explorer import *\n"
        "ODD = r'\\input{x} }$%&#^~é名'\n"
        "def f(c):\n"
        "    ODD\n"
        "    x = c.key(5)\n"
        "    for r in c.rounds(2):\n"
        "        with c.sbox(ODD):\n"
        "            x = chi(x + c.drawn(ODD + str(r), 5))\n"
        "    return x\n"
        "f.__doc__ = ODD\n"
        "a = Design(GF2, 8, f, about=About(ODD, ODD, [ODD], [ODD]))"
    )
    export(f"{file}:a")
    assert typeset(tmp_path).count("\\input{x}") >= 4


@pytest.mark.long
@pytest.mark.parametrize("name", sorted({toy for toy in TOYS.values() if not toy.startswith("yu2x:n=16")}))
def test_every_paper_compiles(export, tmp_path, name):
    export(name)
    assert "Verdict:" in typeset(tmp_path)


@pytest.mark.long
def test_from_a_study_to_its_paper(cli, tmp_path):
    study = cli("explore", HERE.parents[2] / "examples/toy.toml", "--out", tmp_path / "study", "--format", "json").json
    best = next(each for each in study["candidates"] if each["recommended"])
    found = cli("export", "--study", tmp_path / "study", "--out", tmp_path / "out", "--format", "json").json
    assert found["design"] == best["design"] and files(tmp_path / "out") == TEXTS | PROGRAMS
    text = typeset(tmp_path / "out")
    assert f"Verdict: {found['verdict']}" in text and "The measured runs" in text and "not been measured" not in text
    for arguments in (["aes-128", "--study", tmp_path / "study"], ["--study", tmp_path], []):
        assert cli("export", *arguments, "--out", tmp_path / "other").status == 2
