"""Layers that mix by dense matrices across the words, whose best masks are light only inside the layer."""

import itertools
import random

import numpy as np
import pytest

from analysis.checks import analyze
from analysis.rotations.columns import heavy_masks_gap
from analysis.rotations.light_masks import lightest
from analysis.rotations.masks import small_sets
from analysis.rotations.network import rotation_layers
from analysis.rules.margin import quick_margin
from analysis.structure.cipher import structure_of
from ciphers.model.domain import GF2
from ciphers.model.linalg import invert
from ciphers.structures.linear import MdsMixers, mds_rows
from explorer import load_design, structure_family


class SkewedMds(MdsMixers):
    """Fixed rotations beside the uniform drawn ones leave the family of layers as it is, but spell it otherwise."""

    def mix(self, c, words, j, t):
        return super().mix(c, [word.rot(k * k * t) for k, word in enumerate(words)], j, t)


def skewed(**sizes):
    design = structure_family(linear={"skewed": SkewedMds()})(rounds=2, **sizes)
    return rotation_layers(structure_of(design))[0].network


def network(name):
    return rotation_layers(structure_of(load_design(f"structure:{name},rounds=2")))[0].network


@pytest.mark.parametrize(("words", "most_bits", "count"), [(5, 5, 100), (9, 3, 1000), (9, 9, 60), (64, 2, 70)])
def test_small_sets_come_in_the_order_of_combinations(words, most_bits, count):
    sets = (each for size in range(1, most_bits + 1) for each in itertools.combinations(range(words), size))
    assert small_sets(words, most_bits, count).tolist() == [sum(1 << k for k in each) for each in sets][:count]


def weight_through_the_middle(b):
    """One bit between the second mixer and the third, if no two bits of its masks meet in a column."""
    matrix = np.array([np.bincount(row, minlength=b) for row in mds_rows(b)], np.uint8)
    return min(sum(each.astype(int) @ each.sum(axis=1) for each in (matrix, invert(GF2, matrix))))


@pytest.mark.parametrize("b", [6, 9, 12])
@pytest.mark.parametrize("spelling", ["plain", "skewed"])
def test_the_lightest_mask_is_no_heavier_than_one_bit_in_the_middle_of_the_layer(b, spelling):
    layer, rng = network(f"linear=mds,s=75,b={b}") if spelling == "plain" else skewed(s=75, b=b), random.Random(b)
    picked = [rng.randrange(count) for count in layer.options]
    assert lightest(layer, picked, rng, thorough=False)[0] <= weight_through_the_middle(b) < 100


def test_the_round_rule_refuses_mds_mixers_for_their_light_masks():
    margin = quick_margin(load_design("structure:nonlinear=across,linear=mds,s=75,b=9,rounds=7"), 128)
    assert any("linear test" in reason for reason in margin.reasons)


@pytest.mark.parametrize("name", ["mds,b=12", "parity,b=16", "parity,b=17", "fasta,b=16", "ring,b=13"])
def test_few_words_and_sparse_mixers_are_left_to_the_search(name):
    assert heavy_masks_gap([network(f"linear={name},s=31")]) is None


def test_wide_matrices_are_a_gap_however_they_are_spelt():
    assert heavy_masks_gap([network("linear=mds,s=31,b=14")]) == heavy_masks_gap([skewed(s=31, b=14)]) is not None


def test_the_round_rule_clears_no_rounds_of_wide_matrices():
    design = load_design("structure:nonlinear=across,linear=mds,s=75,b=25,rounds=5,batch=32")
    margin = quick_margin(design, 128, least_margin=2)
    assert not margin.reasons
    assert "25 words by matrices" in margin.gap


@pytest.mark.long
def test_a_search_that_finds_no_hull_does_not_clear_wide_matrices():
    design = load_design("structure:nonlinear=across,linear=mds,s=75,b=25,rounds=5,batch=32")
    assert "25 words by matrices" in analyze(design, ["linear-hull"], least_margin=2).findings[0].gap
