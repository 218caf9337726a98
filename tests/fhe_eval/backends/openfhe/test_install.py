"""Finding and setting up OpenFHE, with stand-ins for interpreters and package tools. Nothing is downloaded."""

import os
import sys

import pytest

from fhe_common.errors import InputError, RunError
from fhe_eval.backends import registry
from fhe_eval.backends.openfhe import install

# Says that it is Python 3.10, makes an environment by copying itself, and fails on the argument named in $FAIL.
PYTHON = """#!/bin/sh
case "$*" in
  *"${FAIL:-nothing}"*) echo "no way to $FAIL" >&2; exit 1;;
  *version_info*) echo 3.10;;
  "-m venv"*) /bin/mkdir -p "$3/bin" && /bin/cp "$0" "$3/bin/python";;
  "create"*) /bin/mkdir -p "$5/bin" && /bin/cp "$0" "$5/bin/python";;
esac
"""


@pytest.fixture(autouse=True)
def programs(monkeypatch, tmp_path):
    """A machine with nothing on it. Returns a function that adds a program."""
    for name in ("XDG_DATA_HOME", "PYENV_ROOT", "PATH"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.delenv(install.VARIABLE, raising=False)
    monkeypatch.setattr(install, "usable_wheels", lambda: {"3.10": "1.2.3"})

    def add(path):
        (program := tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        program.write_text(PYTHON)
        program.chmod(0o755)
        return program

    return add


@pytest.mark.parametrize("backend", ["openfhe-bgv", "openfhe-tfhe", "openfhe-fhew"])
def test_without_it_the_back_ends_refuse_with_advice(cli, backend):
    result = cli("evaluate", "rasta:n=9,rounds=2", "--backend", backend)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "make openfhe" in result.err


@pytest.mark.parametrize("path", ["PATH/python3.10", "PYENV_ROOT/versions/3.10.4/bin/python", "PATH/micromamba"])
def test_it_is_set_up_from_what_is_there_and_then_found(programs, monkeypatch, path):
    programs(path)
    assert install.install() == install.folder()
    assert install.find_python() == str(install.folder() / "bin" / "python")
    monkeypatch.setenv("FAIL", "pip")
    assert install.install() == install.folder()  # nothing is done twice


def test_with_nothing_there_it_says_what_to_install():
    with pytest.raises(InputError, match=r"needs Python 3\.10: install that, or uv or micromamba"):
        install.install()


def test_a_named_interpreter_is_the_only_one_tried(programs):
    programs("PATH/python3.10")
    with pytest.raises(InputError, match=r"is not Python 3\.10"):
        install.install(sys.executable)
    assert install.install(str(programs("my pythons/python"))).exists()


@pytest.mark.parametrize("step", ["venv", "pip", "import openfhe"])
def test_a_failed_set_up_leaves_nothing(programs, monkeypatch, step):
    programs("PATH/python3.10")
    monkeypatch.setenv("FAIL", step)
    with pytest.raises(RunError, match=f"no way to {step}"):
        install.install()
    assert not install.folder().exists() and "make openfhe" in registry.unavailable("openfhe-tfhe")


def test_a_named_interpreter_without_openfhe_is_reported(cli, monkeypatch):
    monkeypatch.setenv(install.VARIABLE, os.path.relpath(sys.executable))  # a run has a working folder of its own
    result = cli("evaluate", "rasta:n=9,rounds=2", "--backend", "openfhe-tfhe")
    assert result.status == 1 and "OpenFHE does not load" in result.err and "make openfhe" in result.err
