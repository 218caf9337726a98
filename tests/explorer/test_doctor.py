import dataclasses
import os
from importlib.util import find_spec

import pytest

from explorer import doctor
from fhe_eval.backends import registry

PARTS = {part.name: part for part in doctor.PARTS}


@pytest.mark.long
def test_what_is_installed_is_found_to_work(cli):
    outcome = cli("doctor", "--format", "json")
    assert outcome.status == 0
    assert outcome.json["default_backend"] == registry.default_backend()
    expected = {name: registry.unavailable(name) is None for name in registry.NAMES}
    expected |= {name: find_spec(PARTS[name].module) is not None for name in ("gurobi", "sage", "dask")}
    rows = {row["part"]: row for row in outcome.json["parts"]}
    assert {name: row["found"] for name, row in rows.items()} == expected, rows
    assert "portable" in rows["builtin"]["details"]
    assert not expected["gurobi"] or "licence" in rows["gurobi"]["details"]


def test_a_missing_part_comes_with_what_it_adds_and_how_to_get_it(cli, monkeypatch):
    monkeypatch.setenv("FHE_EXPLORER_NO_HELIB", "1")
    absent = dataclasses.replace(PARTS["sage"], module="no_such_module")
    monkeypatch.setattr(doctor, "PARTS", (PARTS["helib"], absent))
    outcome = cli("doctor")
    assert outcome.status == 0
    assert outcome.out.count("not found") == 2
    for text in ("FHE_EXPLORER_NO_HELIB", "INSTALL.md", 'pip install ".[sage]"', absent.adds):
        assert text in outcome.out


def test_a_part_that_crashes_is_not_found():
    row = doctor.examine(dataclasses.replace(PARTS["helib"], probe=os.abort))
    assert not row["found"] and row["details"].startswith("HElib crashed")


def test_gurobi_with_a_bad_licence_file(monkeypatch, tmp_path):
    pytest.importorskip("gurobipy", reason="the gurobi extra is not installed")
    (tmp_path / "gurobi.lic").write_text("not a licence\n")
    monkeypatch.setenv("GRB_LICENSE_FILE", str(tmp_path / "gurobi.lic"))
    row = doctor.examine(PARTS["gurobi"])
    assert not row["found"] and "no usable licence" in row["details"]
