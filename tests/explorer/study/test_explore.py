"""Whole studies, at toy size."""

import contextlib
import csv
import json
import random
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import explorer
from explorer.study import tasks

TOY = Path(__file__).parents[3] / "examples" / "toy.toml"
NOTHING_ELSE = {"margin_bits": None, "not_tried": [], "published_attack": None, "security": 16, "keys": 1}
SMALL = (TOY, "--family", "fasta:s=15/31,b=5,rounds=4,extra_mixers=2", "--candidates", 10, "--seed", 1)
NO_CUSHION = {"margin_bits": None, "not_tried": [], "published_attack": None, "security": 16, "keys": 1}
OWN_FAMILY = """
import os, pathlib, sys, time
from dataclasses import replace
from explorer import family, load_design, search_values

@family
@search_values(n=[31, 7], rounds=[4])
def mine(n=31, rounds=4):
    design = load_design(f"fasta:s={n},b=4,key_words=2,extra_mixers=1,rounds={rounds},security=16")

    def sampler(blocks):
        fault = pathlib.Path(__file__).with_name("fault")
        if fault.exists() and "fhe_eval.backends.builtin.backend" in sys.modules and os.getcwd() != HOME:  # in a timing
            if fault.read_text() == "hang":
                fault.with_name("hanging").write_text(str(os.getpid()))
                time.sleep(600)
            os.abort()
        return design.sampler(blocks)

    return replace(design, sampler=sampler)
"""


def results(folder, kind="%"):
    if not (folder / "study.sqlite").exists():
        return set()
    with contextlib.closing(sqlite3.connect(folder / "study.sqlite", timeout=30)) as connection:
        if not connection.execute("SELECT name FROM sqlite_master").fetchall():
            return set()
        return set(connection.execute("SELECT kind, key, record, error FROM results WHERE kind LIKE ?", (kind,)))


def start(*arguments):
    command = [sys.executable, "-m", "explorer", "explore", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def for_throughput(study):
    (best,) = (each for each in study.candidates if "throughput" in each["recommended_for"])
    return best


def without_times(study):
    """What must be equal between two runs of one study."""
    varying = ("measured", "measured_speedup", "measured_message_seconds", "recommended", "recommended_for", "tied")
    varying += ("time_with_one_round_fewer", "time_with_one_round_more")
    candidates = [
        {key: value for key, value in each.items() if key not in varying}
        | {"capacity": each["measured"] and each["measured"]["capacity_left"]}
        for each in study.candidates
    ]
    findings = {name: [each | {"seconds": 0} for each in one["findings"]] for name, one in study.analyses.items()}
    return json.loads(json.dumps([candidates, findings, study.rejected]))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return folder, explorer.explore(TOY, out=folder, family=SMALL[2], candidates=10, seed=1)


@pytest.fixture
def own_family(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(f"{OWN_FAMILY}\nHOME = {str(tmp_path)!r}\n")
    return TOY, "--family", "mine.py:mine", "--max-keys", 1, "--measure", 1, "--out", tmp_path / "out"


def test_a_study_measures_leaders_that_pass_beside_the_baseline(finished):
    folder, study = finished
    (baseline,) = (each for each in study.candidates if each["baseline"])
    measured = [each for each in study.candidates if each["measured"] and not each["baseline"]]
    assert baseline["measured"]["true_capacity_left"] > 0 and {each["packing"] for each in measured} == {
        "packed",
        "sliced",
    }
    assert all(each["verdict"] == "passes" and len(each["measured"]["repeat_seconds"]) == 3 for each in measured)
    assert all(each["best_at"] or each is baseline for each in study.candidates) and study.designs_ranked > 2
    assert measured[0] is next(each for each in study.candidates if not each["baseline"])
    for each in measured:
        assert all(each[key] == each["measured"][key] for key in ("design", "m", "bits", "c", "keys", "insecure"))
        assert each["measured_speedup"] == baseline["measured"]["ms_per_bit"] / each["measured"]["ms_per_bit"]
    recommended = for_throughput(study)
    fastest = min(study.measurements, key=lambda each: each["ms_per_bit"])
    assert recommended["measured"]["ms_per_bit_interval"][0] <= 1.25 * fastest["ms_per_bit_interval"][1]
    assert {each["design"] for each in study.candidates if each["measured"]} <= set(study.analyses)
    assert without_times(explorer.load_study(folder)) == without_times(study)
    assert "<svg" in (folder / "report.html").read_text(encoding="utf-8")


def test_the_front_is_that_of_brute_force(finished):
    sound = [each for each in finished[1].candidates if not each["unmet"]]
    points = [(each["predicted_ms_per_bit"], each["predicted_seconds"], -each["margin_rounds"]) for each in sound]
    for each, point in zip(sound, points, strict=True):
        beaten = any(other != point and all(map(lambda a, b: a <= b, other, point)) for other in points)
        assert each["pareto"] != (beaten or point in points[: sound.index(each)])


def test_a_rerun_computes_nothing_and_prints_the_same(finished, cli):
    folder, study = finished
    before = results(folder)
    result = cli("explore", *SMALL, "--out", folder, "--format", "json")
    assert result.json["candidates"] == json.loads(json.dumps(study.candidates))
    assert not any(word in result.err for word in ("searching", "analysing", "timing"))
    assert results(folder) == before
    with (folder / "candidates.csv").open(encoding="utf-8") as file:
        assert [row["insecure"] for row in csv.DictReader(file)] == ["true"] * len(study.candidates)


def test_a_timing_is_not_reused_under_another_version_of_its_back_end(finished, tmp_path, monkeypatch):
    shutil.copy(finished[0] / "study.sqlite", tmp_path)
    asked = []

    def time_nothing(workers, timings, progress):
        asked.extend(timings)
        yield from ((position, (None, "not run")) for position in range(len(timings)))

    monkeypatch.setattr(tasks, "backend_version", lambda backend: "a later one")
    monkeypatch.setattr(tasks.Workers, "time", time_nothing)
    again = explorer.explore(TOY, out=tmp_path, family=SMALL[2], candidates=10, seed=1)
    assert len(asked) == len(finished[1].measurements) and not again.measurements


def test_why(finished, cli):
    folder, study = finished
    assert "its best rank is 1" in cli("explore", *SMALL, "--out", folder, "--why", study.candidates[0]["design"]).out
    (row,) = cli("explore", *SMALL, "--out", folder, "--why", "fasta:s=31,b=5,rounds=2", "--format", "json").json
    assert row["requirement"] == "margin" and "at least 4 rounds" in row["reason"]


@pytest.mark.parametrize(
    "flags, bound",
    [
        (("--max-latency", "0.000001"), "latency"),
        (("--max-memory", "2MB"), "memory"),
        (("--margin", 4), "margin"),
        (("--backend", "seal", "--baseline", "pasta:t=4,rounds=2", "--family", "fasta"), "ring"),
    ],
)
def test_when_nothing_fits_it_says_what_binds(cli, tmp_path, flags, bound):
    arguments = (TOY,) if bound == "ring" else SMALL
    result = cli("explore", *arguments, *flags, "--measure", 0, "--out", tmp_path)
    assert result.status == 1 and f"binds is {bound}" in result.err and "nearest miss" in result.err
    assert bound in set(explorer.load_study(tmp_path).rejected_frame["requirement"])


def test_rings_below_the_level_are_refused_without_insecure(cli, tmp_path):
    result = cli("explore", "--family", "fasta:s=75,b=9", "--m-max", 12_000, "--measure", 0, "--out", tmp_path)
    assert result.status == 1 and "binds is security" in result.err and "--m-max" in result.err
    (baseline,) = explorer.load_study(tmp_path).candidates
    assert (baseline["design"], baseline["m"], baseline["unmet"]) == ("fasta", 30269, None)


def test_the_baseline_is_marked_where_it_misses_the_level(cli, tmp_path):
    cli("explore", "--security", 256, "--m-max", 100, "--measure", 0, "--out", tmp_path)
    (baseline,) = explorer.load_study(tmp_path).candidates
    assert baseline["insecure"] and "below 256" in baseline["unmet"] and baseline["security"] >= 128
    assert not baseline["pareto"] and not baseline["recommended"]


def test_a_crash_fails_one_task_a_rerun_retries_it_and_an_edit_voids_it(own_family, cli, tmp_path):
    (tmp_path / "fault").write_text("abort")
    result = cli("explore", *own_family, "--format", "json")
    (failed,) = (each for each in result.json["candidates"] if each["error"])
    assert result.status == 0 and "crashed" in failed["error"] and failed["design"] == "mine.py:mine"
    assert {error for *_, error in results(tmp_path / "out", "timing")} == {None, failed["error"]}
    assert [each["design"] for each in result.json["rejected"]] == ["mine.py:mine:n=7"]

    (tmp_path / "fault").unlink()
    result = cli("explore", *own_family)
    assert "timing 1 of 1: mine.py:mine" in result.err and "analysing" not in result.err
    assert [error for *_, error in results(tmp_path / "out", "timing")] == [None, None]

    (tmp_path / "mine.py").write_text((tmp_path / "mine.py").read_text().replace("security=16", "security=17"))
    result = cli("explore", *own_family)
    assert "timing 1 of 1: mine.py:mine" in result.err and "analysing 1 design\n" in result.err


@pytest.mark.parametrize("stop", [signal.SIGTERM, pytest.param(signal.SIGINT, marks=pytest.mark.long)])
def test_an_interrupt_leaves_no_child_and_keeps_what_was_finished(own_family, tmp_path, stop):
    (tmp_path / "fault").write_text("hang")
    with start(*own_family) as process:
        wait_until(lambda: (tmp_path / "hanging").exists() or process.poll() is not None)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        assert process.wait() == 130 and "Traceback" not in process.stderr.read()
    assert children and all(map(gone, children))
    study = explorer.load_study(tmp_path / "out")
    assert not study.provenance["finished"] and len(study.measurements) == 1


def kill_and_resume(folder, arguments, moments):
    """Kill a run at each moment. Whatever was stored before must still be there, bit for bit, after the next."""
    kept = set()
    for moment in moments:
        with start(*arguments, "--out", folder) as process:
            moment(process)
            children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            process.kill()
        wait_until(lambda children=children: all(map(gone, children)))
        before, kept = kept, results(folder)
        assert before <= kept
    with start(*arguments, "--out", folder) as process:
        assert process.wait() == 0
    assert kept <= results(folder)
    return kept


def test_a_killed_study_resumes_with_nothing_lost_or_repeated(finished, tmp_path):
    kept = kill_and_resume(tmp_path, SMALL, [lambda process: wait_until(lambda: results(tmp_path, "timing"))])
    assert kept < results(tmp_path)
    assert without_times(explorer.load_study(tmp_path)) == without_times(finished[1])


@pytest.mark.long
def test_twenty_kills_at_random_moments(tmp_path):
    rng, arguments = random.Random(1), (TOY, "--measure", 20, "--seed", 1)

    def moment(process):
        before, started = len(results(tmp_path)), time.monotonic()
        if rng.random() < 0.6:  # most kills come after a further result, so that they spread over the whole study
            wait_until(lambda: len(results(tmp_path)) > before or process.poll() is not None)
        time.sleep(rng.uniform(0, max(1, time.monotonic() - started) / 2))

    assert kill_and_resume(tmp_path, arguments, [moment] * 20)
    study = explorer.load_study(tmp_path)
    assert study.provenance["finished"] and len(study.measurements) == len(results(tmp_path, "timing")) > 3


@pytest.mark.long
def test_on_dask_with_a_worker_killed_midway_the_study_is_the_same(finished, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": True}
    with (
        distributed.LocalCluster(**options, scheduler_kwargs={"dashboard": False}) as cluster,
        contextlib.ExitStack() as stack,
    ):
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        worker += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--nthreads", "2"]
        workers = [psutil.Popen(worker, stderr=subprocess.DEVNULL, cwd=tmp_path) for _ in range(2)]
        for each in workers:
            stack.callback(each.wait)
            stack.callback(lambda each=each: gone(each) or each.kill())
        wait_until(lambda: len(cluster.scheduler.workers) == 2)
        with start(*SMALL, "--scheduler", cluster.scheduler_address, "--out", tmp_path / "out") as process:
            stack.callback(process.kill)
            wait_until(lambda: results(tmp_path / "out", "timing") or process.poll() is not None)
            wait_until(lambda: any(each.children() for each in workers) or process.poll() is not None)
            busy = [each for each in workers if each.children()]
            assert len(busy) == 1, process.stderr.read()
            busy[0].kill()
            assert process.wait() == 0, process.stderr.read()
    assert without_times(explorer.load_study(tmp_path / "out")) == without_times(finished[1])


def test_a_scheduler_that_does_not_answer(cli, tmp_path, monkeypatch):
    pytest.importorskip("distributed", reason="needs the dask extra")
    monkeypatch.setattr("explorer.study.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = cli("explore", TOY, "--scheduler", f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "--out", tmp_path)
    assert result.status == 2 and "no Dask scheduler at" in result.err and not list(tmp_path.iterdir())


def test_a_leader_that_fails_gives_way_and_what_is_unexamined_is_not_recommended(tmp_path, monkeypatch):
    def run(task, progress):
        rounds, simon = task.design.rounds, task.design.kind == "block"
        verdict = "unexamined" if simon else "fails" if rounds < 6 else "passes"
        found = {"rounds_attacked": 5, "margin_rounds": rounds - 5, "recommended_rounds": 6, "complete": True}
        return found | NOTHING_ELSE | {"verdict": verdict, "reasons": ["integral reaches 5"]}

    monkeypatch.setattr("explorer.study.tasks.Analysis.run", run)
    monkeypatch.setattr("explorer.study.portrait.portrait", lambda design, analysis: {})
    monkeypatch.setattr("explorer.reports.write_study_report", lambda study, folder: None)
    options = {"family": "fasta:s=31,b=5,extra_mixers=2,key_words=5", "compare": "simon-32-64:rounds=3"}
    study = explorer.explore(TOY, out=tmp_path, measure=0, **options)
    best = for_throughput(study)
    assert (best["rounds"], best["verdict"]) == (6, "passes")
    assert any("rounds=4" in each["design"] and "integral reaches 5" in each["reason"] for each in study.rejected)
    assert [each["design"] for each in study.candidates if each["verdict"] == "fails"] == [study.settings["baseline"]]
    (compared,) = (each for each in study.candidates if each["compared"])
    assert compared["margin_rounds"] is None and compared["verdict"] == "unexamined"


def test_a_design_that_passes_with_too_few_bits_gives_way(tmp_path, monkeypatch):
    def run(task, progress):
        found = {"rounds_attacked": 3, "margin_rounds": task.design.rounds - 3, "recommended_rounds": 4}
        bits = {"margin_bits": 4.0 * task.design.rounds, "complete": True}
        return NO_CUSHION | found | bits | {"verdict": "passes", "reasons": []}

    monkeypatch.setattr("explorer.study.tasks.Analysis.run", run)
    monkeypatch.setattr("explorer.reports.write_study_report", lambda study, folder: None)
    monkeypatch.setattr("explorer.study.portrait.portrait", lambda design, analysis: {})
    family = "fasta:s=31,b=5,extra_mixers=2,key_words=5"
    study = explorer.explore(TOY, out=tmp_path, measure=0, family=family, margin_bits=20)
    assert (for_throughput(study)["rounds"], for_throughput(study)["margin_bits"]) == (5, 20)
    assert any("margin of 16.0 bits, which must be 20" in each["reason"] for each in study.rejected)


@pytest.mark.parametrize("second", ["fails", "unexamined", "an error"])
def test_a_winner_that_falls_to_a_wider_analysis_gives_way(tmp_path, monkeypatch, second):
    judged_again = []

    def run(task, progress):
        name, verdict = task.design.name, "passes"
        if task.effort > 1:
            judged_again.append((name, task.effort))
            verdict = second if name == judged_again[0][0] else "passes"
        if verdict == "an error":
            raise OSError("out of memory")
        found = {"rounds_attacked": 3, "margin_rounds": 1, "recommended_rounds": 4, "complete": True}
        return found | NOTHING_ELSE | {"verdict": verdict, "reasons": ["by a hull"]}

    monkeypatch.setattr("explorer.study.tasks.Analysis.run", run)
    monkeypatch.setattr("explorer.study.portrait.portrait", lambda design, analysis: {})
    monkeypatch.setattr("explorer.reports.write_study_report", lambda study, folder: None)
    options = {"out": tmp_path, "measure": 0, "family": SMALL[2], "candidates": 10}
    first = for_throughput(explorer.explore(TOY, **options))
    assert not judged_again
    best = for_throughput(explorer.explore(TOY, effort=4, **options))
    assert judged_again[0] == (first["design"], 4) and (best["design"], 4) in judged_again
    assert best["design"] != first["design"] and "also passes at 4 times the effort" in best["reasons"][-1]


def test_a_message_is_timed_under_the_keys_that_it_needs(tmp_path):
    study = explorer.explore(TOY, out=tmp_path, family=SMALL[2], message_size="100B", max_keys=2, measure=1)
    times = [each["predicted_message_seconds"] for each in study.candidates]
    assert times == sorted(times) and all(each["keys"] <= 2 for each in study.candidates)
    for each in (each for each in study.candidates if each["measured"]):
        record = each["measured"]
        assert record["message_bits"] == -(-800 // each["batches"]) <= each["message_bits"]
        assert each["measured_message_seconds"] == each["batches"] * record["eval_seconds"]
        assert each["encrypted_key_bytes"] == pytest.approx(record["encrypted_key_bytes"], rel=0.02)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Time against the size of a message" in page and "Its measured time goes" in page
