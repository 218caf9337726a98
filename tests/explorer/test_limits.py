"""Requests beyond the stated limits are refused in one line, under a cap on memory and processor time."""

import resource
import subprocess
import sys

import pytest


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.parametrize(
    "line",
    [
        "rings --m 1000000007",
        "rings --m-max 2^40",
        "rings --m 257 --bits 10^12",
        "rings --m 9^9999999",
        "rings --m 257 --r 10^9",
        "show fasta:s=10^9",
        "show fasta:rounds=10^9",
        "show rasta:n=10000001",
        "show kreyvium:rounds=2^40",
        "show lowmc:n=10^7",
        "evaluate fasta --backend builtin --m 2^62",
        "evaluate fasta --backend builtin --m 30269 --bits 10^6",
        "evaluate fasta --backend builtin --m 30269 --bits 20000 --insecure",
        "evaluate fasta --backend builtin --m 30269 --c 0",
        "evaluate fasta --backend builtin --threads 0",
        "evaluate fasta --backend builtin --input /dev/zero",
        "fit fasta --spare-bits 10^9",
        "check-vectors /dev/zero",
        "explore --m-max 10^9",
        "explore /dev/zero",
    ],
)
def test_refused(line, tmp_path):
    command = [sys.executable, "-m", "explorer", *line.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=cap)
    assert result.returncode == 2, result.stderr
    assert result.stderr.startswith("error: ") and result.stderr.count("\n") == 1
