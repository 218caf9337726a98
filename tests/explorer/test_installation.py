"""The package as users get it: from a wheel, an sdist and a git URL, each in a new environment outside the checkout."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from fhe_eval.backends import registry

pytestmark = pytest.mark.long
ROOT = Path(__file__).parents[2]
TOY = ("fasta:s=9,b=3,rounds=2", "--m", "127", "--insecure", "--format", "json")


def run(*command, **options):
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """What is committed. The wheel is built from the sdist."""
    folder = tmp_path_factory.mktemp("sources")
    run("git", "clone", ROOT, folder / "clone")
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", folder / "clone")
    (wheel,), (sdist,) = (folder / "dist").glob("*.whl"), (folder / "dist").glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{(folder / 'clone').as_uri()}"}


def test_the_wheel_has_every_committed_file_of_its_packages(sources):
    with zipfile.ZipFile(sources["wheel"]) as wheel:
        shipped = set(wheel.namelist())
    packages = {name.split("/")[0] for name in shipped if name.endswith("/__init__.py")}
    assert set(run("git", "ls-files", *packages, cwd=ROOT).splitlines()) - shipped == set()


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_installed_outside_the_checkout(sources, source, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    programs = tmp_path / "env" / "bin"
    run(programs / "pip", "install", "--no-compile", sources[source])
    work = tmp_path / "work"
    work.mkdir()
    for name in ("search.py", "analysis.py"):
        (work / name).write_text("raise SystemExit('the user\\'s own file was imported')\n")
    options = {"cwd": work, "env": os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONPATH": ""}}

    study = (ROOT / "examples" / "toy.toml", "--backend", "builtin", "--out", "study", "--format", "json")
    candidates = json.loads(run(programs / "fhe-explorer", "explore", *study, **options))["candidates"]
    assert any(each["measured"] and each["measured"]["true_capacity_left"] > 0 for each in candidates)
    assert (work / "study" / "report.html").exists()
    export = ("hera:rounds=2", "--m", "256", "--insecure", "--solver-time", "0", "--out", "export", "--format", "json")
    exported = json.loads(run(programs / "fhe-explorer", "export", *export, **options))
    assert all((work / exported[name]).exists() for name in ("helib_program", "lattigo_program", "paper"))
    if not registry.unavailable("helib"):
        assert (
            json.loads(run(programs / "fhe-explorer", "evaluate", *TOY, "--backend", "helib", **options))[
                "true_capacity_left"
            ]
            > 0
        )
        assert list((tmp_path / "cache").rglob("helib-*.so"))
    assert not list(work.rglob("helib.log"))

    emulator = shutil.which("qemu-x86_64")
    if source == "wheel" and emulator and platform.machine() == "x86_64":
        printed = run(emulator, "-cpu", "Nehalem", programs / "python", "-I", "-c", WITHOUT_AVX, **options)
        assert printed.split() == ["portable", "portable"]


def test_the_suite_passes_with_the_lowest_declared_versions(tmp_path):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert all(">=" in each for each in declared)
    run("git", "clone", ROOT, tmp_path / "clone")
    run(sys.executable, "-m", "venv", tmp_path / "env")
    programs, lowest = tmp_path / "env" / "bin", [each.replace(">=", "==") for each in declared]
    for_tests = "hypothesis", "markdown-it-py", "pytest"
    run(programs / "pip", "install", "--no-compile", "-e", tmp_path / "clone", *lowest, *for_tests)
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    run(programs / "pytest", "-q", cwd=tmp_path / "clone", env=os.environ | {"PYTHONPATH": "", "PATH": path})


WITHOUT_AVX = """
from explorer import load_design
from fhe_eval.backends.builtin.backend import instruction_sets
from fhe_eval.schedule.packing import packings
from fhe_eval.plan import make_plan
from fhe_eval.timing.protocol import transcipher

design = load_design("fasta:s=9,b=3,rounds=2")
outcome = transcipher(make_plan(design, packings(design)[0], 127, 150, 2, "builtin"), 1, None, 1, None, None)
print(*instruction_sets(), outcome.facts.isa)
"""
