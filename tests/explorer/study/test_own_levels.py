"""A study that compares library ciphers judges each at its own level, if its key is too short for the study's."""

import pytest

import explorer


@pytest.mark.long
def test_a_compared_cipher_with_a_short_key_keeps_the_margin_of_its_own_level(tmp_path):
    options = {"family": "rasta:n=351,rounds=6", "candidates": 1, "measure": 0, "solver_time": 0}
    study = explorer.explore(compare=["trivium", "agrasta-129-4"], out=tmp_path, **options)
    compared = {each["design"]: each for each in study.candidates if each["compared"]}
    found = {name: (each["rounds_attacked"], each["margin_rounds"]) for name, each in compared.items()}
    assert found == {"trivium": (851, 301), "agrasta-129-4": (4, 0)}
    assert all(each["verdict"] == "fails" for each in compared.values())
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "key is too short for this study" in page
