"""What is measured, extrapolated, predicted or not run, on toy designs."""

import math
from dataclasses import replace

import pytest

from explorer.reproduce import bench as bench_module
from explorer.reproduce.bench import Bench, Job, named
from explorer.reproduce.rows import NOT_EXPLAINED, computed
from explorer.reproduce.timed import ratio, timing
from fhe_common.errors import RunError

GB = 2**30
TOY = Job(named("rasta:n=9,rounds=4"), "packed", (4051,))
FASTA = Job(named("fasta"), "packed", (30269,), 500)


def run_all(*jobs, time_limit=math.inf, memory=2 * GB, backend="builtin"):
    return list(Bench(backend, time_limit, memory).run(jobs).values())


@pytest.fixture(scope="module")
def measured():
    return run_all(TOY)[0]


@pytest.fixture
def twice_the_model(monkeypatch):
    """Stands in for a machine on which every S-box and linear layer takes the same time, twice the model's in all."""
    plans = []

    def measure(plan, options, on_progress):
        plans.append(plan)
        seconds = 2 * bench_module.predict(plan).seconds
        kinds = [layer.kind for layer in plan.design.server_circuit.layers]
        layers = [{"layer": kind, "seconds": seconds / len(kinds)} for kind in kinds]
        return type("Evaluation", (), {"record": {"eval_seconds": seconds, "layers": layers}})

    monkeypatch.setattr(bench_module, "measure", measure)
    return plans


def test_a_run_is_verified_and_marked_insecure(measured):
    row = timing("toy", "seconds", 2.0, measured)
    assert measured.record["verified"]
    assert (row.status, row.insecure, row.agrees, row.runs) == ("measured", True, None, (1,))
    assert row.ours == measured.record["eval_seconds"] == 2 * row.ratio
    assert 0 < measured.layer_seconds("sbox") + measured.layer_seconds("linear") < measured.seconds


def test_without_time_there_is_a_prediction_and_no_split_by_layer():
    (run,) = run_all(FASTA, time_limit=0.01)
    assert (run.status, run.record, run.insecure) == ("predicted", {}, False)
    assert "time limit" in timing("", "", 1, run).explanation
    assert timing("", "", 1, run, layer="sbox").status == "not run"


def test_what_does_not_fit_in_memory_is_not_started(twice_the_model):
    (run,) = run_all(FASTA, memory=GB // 8)
    assert (run.status, twice_the_model) == ("predicted", [])
    assert "memory" in run.why


def test_an_extrapolation_keeps_the_chain_and_scales_each_kind_of_layer(twice_the_model):
    job = Job(named("rasta-351-6"), "sliced", (30269,), 500)
    (whole,) = run_all(job, memory=64 * GB)
    (part,) = run_all(job, time_limit=whole.predicted_seconds, memory=64 * GB)
    row = timing("", "", None, part)
    assert row.status == "extrapolated"
    assert row.from_rounds == twice_the_model[1].design.rounds < 6
    assert twice_the_model[1].params == twice_the_model[0].params
    assert row.ours == pytest.approx(whole.seconds)
    assert part.layer_seconds("sbox") == pytest.approx(whole.layer_seconds("sbox"))


def test_a_failed_or_refused_run_does_not_stop_the_rest(monkeypatch, twice_the_model):
    working = bench_module.measure

    def measure(plan, *args, **options):
        if plan.params.m == 4051:
            raise RunError("3 elements came back wrong")
        return working(plan, *args, **options)

    monkeypatch.setattr(bench_module, "measure", measure)
    refused, failed, good = run_all(replace(FASTA, rings=(4051,)), TOY, FASTA, memory=8 * GB)
    assert [run.status for run in (refused, failed, good)] == ["not run", "not run", "measured"]
    assert "does not fit m = 4051" in timing("", "", 1, refused).explanation
    row = ratio("", "", 1, failed, good)
    assert (row.status, row.ours, row.explanation) == ("not run", None, "3 elements came back wrong")
    assert failed.as_dict()["seconds"] is None


def test_ctrl_c_keeps_the_predictions(monkeypatch):
    calls = []

    def measure(*args, **options):
        calls.append(args)
        raise KeyboardInterrupt

    monkeypatch.setattr(bench_module, "measure", measure)
    bench = Bench("builtin", math.inf, 8 * GB)
    runs = bench.run([TOY, FASTA]).values()
    assert bench.interrupted
    assert len(calls) == 1
    assert [(run.status, run.why) for run in runs] == [("predicted", "interrupted")] * 2


def test_a_measurement_is_never_divided_by_a_prediction(measured):
    (predicted,) = run_all(FASTA, time_limit=0.01)
    expected = predicted.predicted_seconds / measured.predicted_seconds
    row = ratio("", "", expected * 1.4, predicted, measured)
    assert (row.status, row.ours, row.agrees) == ("predicted", expected, True)
    assert ratio("", "", expected * 1.6, predicted, measured).explanation == NOT_EXPLAINED


def test_too_small_a_modulus_is_raised_and_said():
    (run,) = run_all(replace(FASTA, bits=200), time_limit=0.01)
    assert run.plan.params.bits > 200
    assert f"bits = {run.plan.params.bits}" in timing("", "", 1, run).explanation


def test_a_cause_shows_only_with_a_difference():
    assert computed("", "", 5, 5.2, within=0.5, cause="why").explanation == ""
    assert computed("", "", 5, 6, cause="why").explanation == "why"
    assert computed("", "", 5, 6).explanation == NOT_EXPLAINED
