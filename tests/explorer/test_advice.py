"""`advise` against `fit` on every cipher, and against the full analysis."""

import random
import shlex
from dataclasses import replace

import pytest

import explorer
from explorer import advice
from explorer.study.tasks import analysis_under, quick_verdict
from search.designs.policy import Policy
from search.designs.published import for_records

QUICK = ("chaghri-original", "hera-5", "yu2x-16", "rubato-128s", "agrasta-129-4")
UNEXAMINED = {"verdict": "unexamined", "reasons": [], "not_tried": []} | dict.fromkeys(
    ("margin_bits", "published_attack", "rounds_attacked", "margin_rounds", "recommended_rounds")
)


def workload(seed):
    pick = random.Random(seed).choice
    return {
        "message_size": pick((16, 64, 200, 2**11, 2**14, 2**16, 640 * 2**10, 2**22, 2**25)),
        "record_bits": pick((None, None, 8, 16, 32)),
        "spare_depth": pick((0, 1, 2, 5)),
        "max_keys": pick((None, 1, 1, 100)),
        "max_memory": pick(("1GB", "3GB", "8GB", "16GB")),
        "max_upload": pick((None, None, None, 2**26)),
        "backend": pick(("builtin", "builtin", "helib")),
    }


@pytest.fixture
def library(monkeypatch):
    """Cut the library down to the ciphers named."""

    def keep(*names):
        monkeypatch.setattr("search.designs.published.library_names", lambda: names)

    return keep


def ciphers(rows):
    return [row for row in rows if row["design"] != advice.DIRECT]


def recommended(rows):
    (name,) = (row["design"] for row in rows if row["recommended"])
    return name


def best_of_each_by_fit(message_size, record_bits, **limits):
    """Each cipher's fastest fit that does not fail, with nothing pruned across packings or ciphers."""
    best, limits["max_keys"] = [], limits.get("max_keys") or 1
    for design in for_records(128, record_bits or 1):
        records = -(-8 * message_size // (record_bits or 1))
        size = records * design.element_bits // 8 if record_bits else message_size
        try:
            rows = explorer.fit(design, message_size=size, security=128, limit=10**6, **limits)
        except explorer.ExplorerError:
            continue
        if design.standing != "broken" and quick_verdict(design, Policy(128), 1)["verdict"] != "fails":
            sound = (row for row in rows if quick_verdict(design, Policy(128), row["keys"])["verdict"] != "fails")
            best += filter(None, [next(sound, None)])
    return sorted(best, key=lambda row: row["predicted_message_seconds"])


def assert_is_the_best_of_fit(request, limit):
    expected, rows = best_of_each_by_fit(**request)[:limit], ciphers(explorer.advise(**request, limit=limit))[:limit]
    assert [row["predicted_message_seconds"] for row in rows] == [row["predicted_message_seconds"] for row in expected]
    by_name = {row["design"]: row for row in expected}
    for row in rows:
        same = by_name[row["design"]].keys() - {"note", "predicted_ms_per_bit"}
        assert {key: row[key] for key in same} == {key: by_name[row["design"]][key] for key in same}


def test_advice_is_the_best_of_fit_in_a_small_library(library):
    library(*QUICK)
    request = {"message_size": 640 * 2**10, "record_bits": 16, "spare_depth": 1, "max_memory": 3 * 2**30}
    assert_is_the_best_of_fit(request | {"backend": "builtin", "m_max": 40_000}, limit=2)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(20))
def test_advice_is_the_best_of_fit_over_the_whole_library(seed):
    assert_is_the_best_of_fit(workload(seed), limit=10)


def test_a_broken_cipher_is_not_offered_and_a_larger_prime_is(library):
    library("chaghri-original", "chaghri", "pasta-4")
    rows = explorer.advise(message_size="64B", record_bits=32, spare_depth=1, max_keys=1, backend="builtin", limit=2)
    assert [row["design"] for row in rows] == ["chaghri", explorer.load_design("pasta-4:p=8088322049").name, "direct"]
    assert [row["rests_on"] for row in rows] == [None, "analysis", None]
    assert all(row["batches"] * row["blocks"] * row["block_bits"] >= 16 * 32 for row in ciphers(rows))


def test_a_generator_whose_verdict_needs_a_solver_gets_that_verdict(library):
    library("hera-5")
    row, _ = explorer.advise(message_size="64B", backend="builtin")
    assert (row["verdict"], row["rests_on"]) == ("passes", "analysis")


def test_a_broken_cipher_is_known_by_what_it_computes(monkeypatch):
    disguised = replace(explorer.load_design("chaghri-original"), literature=None).named("chaghri")
    monkeypatch.setattr(advice, "for_records", lambda *request: [disguised])
    (direct,) = explorer.advise(message_size="64B", backend="builtin", m_max=70_000)
    assert "each is broken" in direct["note"]


@pytest.mark.long
@pytest.mark.parametrize("design", for_records(128, 1) + for_records(128, 32), ids=lambda design: design.name)
def test_no_solver_breaks_a_cipher_that_advice_would_offer(design):
    full = analysis_under(Policy(128), design, 1, None, 10)
    assert (full["verdict"] == "fails") == (quick_verdict(design, Policy(128), 1)["verdict"] == "fails")


@pytest.mark.parametrize(
    ("limit", "binds", "status"), [(("--max-upload", "1kB"), "upload", 1), (("--max-latency", 0.01), "latency", 0)]
)
def test_when_no_cipher_fits_the_limit_and_the_nearest_miss_are_named(cli, library, limit, binds, status):
    """Sending directly takes the server no time, and more than a kilobyte."""
    library("masta-4", "chaghri-original")
    result = cli("advise", "--message-size", "64B", "--backend", "builtin", "--m-max", 40_000, *limit)
    said = " ".join(result.err.split())
    assert result.status == status and f"the limit that binds is {binds}. The nearest miss is masta-4 at m = " in said


def test_a_small_message_is_best_sent_directly_and_a_large_one_is_not(cli, library):
    library("masta-4")
    request = {"record_bits": 16, "spare_depth": 2, "backend": "builtin", "m_max": 40_000}
    masta, direct = rows = explorer.advise(message_size="2kB", **request)
    assert recommended(rows) == "direct" and direct["upload_bytes"] == masta["direct_bytes"] < masta["upload_bytes"]
    assert direct.keys() == masta.keys() and masta["keys"] == 1
    masta, direct = rows = explorer.advise(message_size="30MB", **request)
    assert recommended(rows) == "masta-4" and masta["upload_bytes"] < direct["upload_bytes"]
    flags = ["--record-bits", 16, "--spare-depth", 2, "--backend", "builtin", "--m-max", 40_000]
    said = " ".join(cli("advise", "--message-size", "2kB", *flags).out.split())
    assert (
        said.startswith("Recommended: send it directly") and "holds the secret key" in said and "It pays from" in said
    )


def test_each_of_many_clients_would_send_ciphertexts_of_its_own(library):
    library("hera-5")
    one, many = (explorer.advise(message_size="64B", clients=count, backend="builtin") for count in (1, 1000))
    assert many[-1]["upload_bytes"] == 1000 * one[-1]["upload_bytes"] == many[0]["direct_bytes"]
    assert many[0]["clients_per_batch"] == 1000 and "--clients 1000" in many[0]["command"]


def test_an_established_cipher_is_recommended_on_its_literature_but_not_without_a_nonce(cli, library, monkeypatch):
    library("aes-128", "aes-128-ctr")
    monkeypatch.setattr(advice, "quick_verdict", lambda *request: UNEXAMINED)
    flags = "--message-size", "100MB", "--space", 2, "--spare-bits", 100, "--backend", "builtin", "--m-max", 70_000
    rows = cli("advise", *flags, "--format", "json").json
    assert {row["design"]: row["rests_on"] for row in ciphers(rows)} == {"aes-128": None, "aes-128-ctr": "literature"}
    assert recommended(rows) == "aes-128-ctr" and {row["space"] for row in rows} == {"GF(2)"}
    assert "rests on that literature" in " ".join(cli("advise", *flags).out.split())


def test_a_function_is_fitted_after_each_cipher_and_deepens_the_direct_route(library):
    library("hera-5", "yu2x-8", "rubato-128s")
    request = {"message_size": "1MB", "space": 65537, "backend": "builtin"}
    plain, deep = explorer.advise(**request), explorer.advise(**request, compute=lambda x: x**8)
    assert [row["design"] for row in deep] == ["hera-5", "direct"] and deep[0]["bits"] > plain[0]["bits"] + 60
    assert deep[-1]["upload_bytes"] == explorer.advise(**request, spare_depth=3)[-1]["upload_bytes"]
    assert deep[0]["direct_bytes"] == deep[-1]["upload_bytes"]
    with pytest.raises(explorer.InputError, match="needs `space`"):
        explorer.advise(message_size="1MB", compute=lambda x: x)
    with pytest.raises(explorer.InputError, match="after hera-5: index 99"):
        explorer.advise(**request, compute=lambda x: x[99])


def test_advice_says_what_the_exported_program_needs_beyond_the_prediction(cli, library, tmp_path):
    library("hera-5")
    row, *_ = explorer.advise(message_size="640kB", record_bits=16, spare_depth=1, max_memory="3GB", backend="helib")
    assert (row["m"], row["slots"]) == (65536, 32768) and "needs 8.0 GiB or more" in row["note"]
    chain = {name: row[name] for name in ("m", "bits", "c", "packing")}
    assert "needs 8.0 GiB or more" in explorer.export("hera-5", tmp_path, solver_time=0, **chain)["warning"]


def test_the_command_of_a_row_times_it_under_the_same_keys(monkeypatch, cli):
    toy = explorer.load_design("rasta:n=151,rounds=6,security=32")
    monkeypatch.setattr(advice, "for_records", lambda *request: [toy])
    row, *_ = explorer.advise(message_size=100, security=32, max_keys=4, backend="builtin", m_max=6000)
    timed = cli(*shlex.split(row["command"])[1:], "--format", "json").json
    assert (timed["keys"], timed["predicted_seconds"]) == (row["keys"], row["predicted_seconds"]) and row["keys"] > 1


def test_advice_needs_a_message_and_a_cipher_wide_enough(cli, library):
    library(*QUICK)
    assert cli("advise").status == 2
    assert cli("advise", "--message-size", 200, "--record-bits", 4000, "--backend", "builtin").status == 1
