"""The command as a process: whatever its streams are, and whenever it is interrupted, there is no traceback."""

import os
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "explorer"]
RINGS = ["rings", "--m", "31"]


def test_a_character_that_the_encoding_lacks_is_escaped(tmp_path):
    design = "from explorer import GF2, Design\n"
    design += "toy = Design(GF2, 0, encrypt=lambda c: c.data(2) + c.key(2))\n"
    (tmp_path / "χ.py").write_text(design)
    latin = os.environ | {"PYTHONIOENCODING": "latin-1"}
    result = subprocess.run([*COMMAND, "show", f"{tmp_path}/χ.py:toy"], capture_output=True, env=latin)
    assert (result.returncode, result.stderr) == (0, b"")
    assert rb"\u03c7" in result.stdout


@pytest.mark.parametrize(
    "redirection, status, message",
    [
        (">&-", 0, ""),
        ("<&- >&- 2>&-", 0, ""),
        pytest.param(
            ">/dev/full",
            1,
            "error: No space left on device\n",
            marks=pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full"),
        ),
    ],
)
def test_output_that_cannot_be_written(redirection, status, message):
    result = subprocess.run(["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, *RINGS], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (status, message)


def test_a_reader_that_has_left():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        result = subprocess.run([*COMMAND, *RINGS], stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (1, b"")


INTERRUPTED_IMPORT = """
import runpy, signal, sys

class Finder:
    def find_spec(self, name, *_):
        if name == "{module}":
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                {reaction}

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
runpy.run_module("explorer", run_name="__main__")
"""


@pytest.mark.parametrize("module, reaction", [("click", "raise"), ("numpy", "raise"), ("numpy", "raise ImportError")])
def test_ctrl_c_during_start_up(module, reaction):
    program = INTERRUPTED_IMPORT.format(module=module, reaction=reaction)
    result = subprocess.run([sys.executable, "-c", program, *RINGS], capture_output=True, text=True)
    assert (result.returncode, result.stderr.strip()) == (130, "interrupted")
