"""The structure is the cipher, and no spelling changes what is found of it."""

import numpy as np
import pytest

from analysis.checks import analyze
from analysis.structure.cipher import structure_of
from analysis.verdict import needed_checks
from ciphers.design import Block
from ciphers.registry import load_design
from tests.analysis.degree.random_ciphers import random_cipher
from tests.analysis.verdict.spellings import respelt


@pytest.mark.parametrize(
    ("name", "layers", "state", "boxes"),
    [
        ("fasta:s=47,b=5,rounds=3", 3, 235, 5),
        ("hera-5", 5, 16, 16),
        ("rubato-128s", 5, 16, 1),
        ("pasta2-4", 4, 64, 2),
        ("aes-128", 10, 16, 16),
        ("present-80:rounds=4", 4, 64, 16),
        ("yupx-65537:rounds=3", 3, 16, 4),
        ("vision-16x8", 20, 8, 8),
        ("lowmc:n=64,k=64,m=2,rounds=5", 5, 64, 60),
    ],
)
@pytest.mark.parametrize("seed", [None, 0])
def test_the_layers_of_published_ciphers(name, layers, state, boxes, seed):
    structure = structure_of(load_design(name) if seed is None else respelt(load_design(name), seed))
    assert (len(structure), structure.state, structure.is_spn) == (layers, state, True)
    assert len(structure.sboxes[0].parts) == boxes


@pytest.mark.parametrize("kind", ["block", "keyless", "drawn", "iv"])
@pytest.mark.parametrize("seed", [*range(30), 335])
def test_each_layer_maps_the_state_before_it_to_the_state_after_it(seed, kind):
    design, rng = random_cipher(seed, kind=kind), np.random.default_rng(seed)
    structure, field, draws = structure_of(design), design.domain, design.draw([Block(1, 0)])
    key, data = field.random(rng, (9, design.key.length)), field.random(rng, (9, design.plaintext.length))
    for layer, sbox in zip(structure.nonlinear, structure.sboxes, strict=True):
        x, y = (structure.wires.values(ids, key, data, draws) for ids in (layer.given, layer.targets))
        assert (np.transpose(np.broadcast_arrays(*sbox(list(x.T)))) == y).all()
    for layer in structure.affine:
        assert layer.is_affine
        assert design.kind != "block" or not layer.inside[structure.input].any(), "it reads the data behind the state"


def answers(design):
    slow = ("differential", "linear", "active-sboxes", "linear-hull")  # test_hulls.py respells the search for hulls.
    checks = [name for name in needed_checks(design) if name not in slow]
    report = analyze(design, checks, least_log2_layers=20)
    return report.verdict, report.margin_rounds, report.recommended_rounds, report.rule.as_dict()


SPELLINGS = [
    "fasta:s=75,b=9,key_words=9,extra_mixers=1,rounds=5",
    "fasta:s=47,b=5,rounds=6,key_words=3,extra_mixers=2,security=32",
    "structure:nonlinear=chi,linear=parity,s=23,b=6,rounds=5,security=24",
    "structure:nonlinear=chi3,linear=mds,s=21,b=6,rounds=6,security=24",
    "structure:nonlinear=across,linear=parity,s=19,b=9,rounds=6,security=24",
    "rasta:n=81,rounds=5,security=24",
    "masta-5",
    "pasta-4",
    "pasta2-4",
    "hera-5",
    "lowmc:n=64,k=48,m=10,rounds=12",
    "yupx-65537",
    "vision-16x8",
    "seljuk-16x8",
]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 6))])
@pytest.mark.parametrize("name", SPELLINGS)
def test_no_spelling_changes_a_verdict_a_margin_or_the_round_rule(name, seed):
    design = load_design(name)
    assert answers(respelt(design, seed)) == answers(design)


@pytest.mark.parametrize("seed", range(24))
def test_no_spelling_changes_the_verdict_or_the_margin_of_a_random_block_cipher(seed):
    design = random_cipher(seed, plain=True)
    assert answers(respelt(design, seed)) == answers(design)
