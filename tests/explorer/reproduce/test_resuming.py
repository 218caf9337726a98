"""The command on a paper of three toy timings: killed and resumed, and on a cluster."""

import json
import re
import signal
import subprocess
import sys

import pytest

# With the first argument, the process kills itself as that run starts.
PROGRAM = """
import os, signal, sys
from explorer.cli import run
from explorer.reproduce.jobs import Job, named
from explorer.reproduce.papers import lattice
from explorer.reproduce.rows import Exhibit
from explorer.reproduce.timed import timing

def exhibits(bench):
    say = bench.say
    def say_or_die(text, done):
        say(text, done)
        if text.startswith(f"run {sys.argv[1]}:"):
            os.kill(os.getpid(), signal.SIGKILL)
    bench.say = say_or_die
    runs = bench.run(Job(named(f"rasta:n=9,rounds={rounds}"), "packed", (127,)) for rounds in (1, 2, 3))
    return [Exhibit("toy", "Toy", [timing(job.design.name, "s", 1, each) for job, each in runs.items()])]

lattice.exhibits = exhibits
sys.exit(run(["reproduce", "lattice", "--backend", "builtin", "--format", "json", *sys.argv[2:]]))
"""


def reproduce(*arguments, killed_at=0):
    result = subprocess.run([sys.executable, "-c", PROGRAM, str(killed_at), *arguments], capture_output=True, text=True)
    assert result.returncode == (-signal.SIGKILL if killed_at else 0), result.stderr
    return result.stdout, re.findall(r"^run (\d):", result.stderr, re.MULTILINE)


def test_after_sigkill_nothing_is_lost_or_repeated(tmp_path):
    assert reproduce("--full", "--out", tmp_path, killed_at=3) == ("", ["1", "2", "3"])
    printed, started = reproduce("--full", "--out", tmp_path)
    rows = json.loads(printed)["rows"]
    assert started == ["3"]
    assert [row["status"] for row in rows] == ["measured"] * 3
    printed, started = reproduce("--time-limit", "0.01", "--out", tmp_path)
    assert (json.loads(printed)["rows"], started) == (rows, [])


def test_on_a_cluster():
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0", "processes": False}
    options |= {"worker_dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        printed, started_here = reproduce("--full", "--scheduler", cluster.scheduler_address)
        assert cluster.workers[0].state.executed_count == 3
    assert not started_here
    assert [run["measured"]["design"] for run in json.loads(printed)["runs"]] == [
        f"rasta:n=9,rounds={rounds}" for rounds in (1, 2, 3)
    ]
