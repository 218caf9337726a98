from dataclasses import replace

import pytest

from ciphers.design import each_block
from ciphers.registry import load_design
from fhe_common.errors import RunError
from fhe_eval.emit import client_cost as module
from fhe_eval.emit.client_cost import client_cost, xof_bytes

TOY = "hera:rounds=1"


def test_xof_bytes_count_what_is_rejected_too():
    assert xof_bytes(load_design("fasta")) == -(-7 * (63 + 1645) // 8)
    assert xof_bytes(load_design("aes-128")) == 0
    assert xof_bytes(load_design("pasta-4")) == pytest.approx(2 * 8 * 20 * 32, rel=0.03)  # half are above 65537
    matrices = 3 * 65**2 / 8 / 0.2888  # the share of matrices over GF(2) that is invertible
    assert xof_bytes(load_design("rasta:n=65,rounds=2")) == pytest.approx(matrices, rel=0.25)


def test_the_generated_c_is_run():
    cost = client_cost(load_design(TOY))
    assert cost["client_ns_per_byte"] > 0 and cost["client_processor"]


def test_what_cannot_be_measured_is_none(monkeypatch):
    assert set(client_cost(replace(load_design(TOY), sampler=each_block(dict))).values()) == {None}
    monkeypatch.setenv("CC", "false")
    assert [name for name, value in client_cost(load_design(TOY)).items() if value] == ["xof_bytes_per_block"]


def test_wrong_code_gives_no_figure(monkeypatch):
    wrong = module.references(load_design(TOY))["reference.c"].replace("a * b", "a + b")
    monkeypatch.setattr(module, "references", lambda design: {"reference.c": wrong})
    with pytest.raises(RunError, match="known answers"):
        client_cost(load_design(TOY))
