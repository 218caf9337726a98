"""The counts of unknowns, against the rank of the real equations of small members."""

import itertools
import math

import pytest

from analysis.checks import analyze
from analysis.rules.chi import ChiDimensions
from analysis.rules.chi_cipher import chi_cipher
from analysis.rules.margin import quick_margin
from analysis.rules.unknowns import System, Variables, unknowns
from analysis.structure.inverse import chi_relations
from ciphers.structures.components import Shape
from ciphers.structures.family import LIBRARY
from explorer import load_design
from search.designs.policy import Policy
from tests.analysis.rules.real_systems import LINEAR, NONLINEAR, Member

# A count may be up to one bit above the rank. On states of 20 bits, relations among the products of neighbouring bits
# remove up to 45% of the monomials. There are a few such relations for each bit, so their share falls with the size.
MOST_EXCESS = 2
SIZES = {"chi": (5, 4), "chi3": (5, 6), "chi5": (5, 5), "across": (3, 7), "feistel": (5, 4)}
OTHER_SIZES = {
    ("chi5", "mds"): (3, 10),
    ("across", "mds"): (3, 9),
    **{(nonlinear, "fasta"): (9, b) for nonlinear, b in zip(SIZES, (3, 3, 5, 3, 4), strict=True)},
}
QUICK = {("chi3", "mds"), ("chi5", "parity"), ("across", "dense")}


def small(nonlinear, linear):
    s, b = OTHER_SIZES.get((nonlinear, linear), SIZES[nonlinear])
    return f"structure:nonlinear={nonlinear},linear={linear},s={s},b={b},mixers=6"


def counts_and_ranks(name, most):
    """Of every system that the rule tries on up to 4 rounds, if it has no more than `most` unknowns."""
    for rounds in (2, 3, 4):
        member = Member(f"{name},rounds={rounds}")
        shape = chi_cipher(member.design).shape
        for fixed in range(1 if math.isinf(shape.log2_layers) else rounds - 1):
            for system, kept in itertools.product(shape.systems(rounds, fixed), {1, 1 / shape.symmetry}):
                count = 2 ** min(64, unknowns(system, shape.variables(fixed)).log2_summed(kept))
                low_degree = 2 * system.degree < shape.key_bits / (2 if fixed else 1)
                if count <= most and low_degree and system.crossed <= 2 and (kept == 1 or fixed < 2):
                    yield (rounds, fixed, system, kept), count, member.rank(system, fixed, kept < 1, count)


@pytest.mark.parametrize(
    "name",
    [
        *(
            pytest.param(small(*pair), marks=() if pair in QUICK else pytest.mark.long)
            for pair in itertools.product(NONLINEAR, LINEAR)
        ),
        "fasta:s=11,b=4,key_words=2,extra_mixers=2",
        pytest.param("fasta:s=23,b=3,extra_mixers=2", marks=pytest.mark.long),
    ],
)
def test_no_count_is_materially_above_the_real_rank(name):
    design = load_design(name)
    if (cipher := chi_cipher(design)) is None or cipher.gap:  # The next test shows why the rule vouches for no count.
        margin = quick_margin(design, 8, least_log2_layers=0)
        assert (margin.gap or margin.rule is None) and not margin.passes and margin.recommended_rounds is None
        return
    found = list(counts_and_ranks(name, 4600))
    assert found
    for case, count, rank in found:
        assert count / MOST_EXCESS <= rank <= count + 32, case


def test_sums_over_words_pass_all_rounds_of_a_partial_layer_between_parity_mixers():
    member = Member(small("feistel", "parity") + ",rounds=4")
    assert member.rank(System("backward", 1, 4, 2), fixed=0, summed=True, count=200) == 0
    assert chi_cipher(member.design).gap
    assert not chi_cipher(load_design(small("feistel", "dense"))).gap


def test_a_mask_that_crosses_two_partial_layers_saves_a_round():
    member = Member(small("feistel", "dense") + ",rounds=4")
    shape = chi_cipher(member.design).shape
    crossing = next(each for each in shape.systems(4) if each.crossed == 2)
    assert (shape.equation_degree(4), crossing.degree) == (4, 2)
    assert member.rank(crossing, fixed=0, summed=False, count=400) == 20 + math.comb(20, 2)


def test_the_counts_match_a_list_of_the_monomials():
    variables = Variables(shared=4, loaded=1, products=3, inverse_terms=2)
    forward, backward = "abcdepqr", "abcdyz"

    def up_to(names, degree):
        return {frozenset(each) for size in range(degree + 1) for each in itertools.combinations(names, size)}

    for x, y in itertools.product((1, 2, 3), repeat=2):
        added = up_to(forward, x) | up_to(backward, y)
        multiplied = {a | b for a in up_to(forward, x) for b in up_to(backward, y)}
        for form, listed in (("backward", added), ("mixed", multiplied)):
            assert 2 ** unknowns(System(form, 0, x, y), variables).log2 == pytest.approx(len(listed))


def test_the_terms_and_relations_of_chi():
    """The inverse of χ on 15 bits has 1921 monomials, with the constant. An S-box of 3 bits has 14 equations."""
    assert ChiDimensions(15, 15).variables(fixed=2).inverse_terms + 15 + 1 == 1921
    assert 3 * chi_relations(3) == pytest.approx(14)


@pytest.mark.parametrize(("s", "keys", "log2_unknowns"), [(73, 1, 61.0), (89, 2048, 63.3)])
def test_a_fixed_first_layer_does_not_add_to_the_backward_side(s, keys, log2_unknowns):
    design = load_design(f"structure:nonlinear=chi5,linear=parity,s={s},b=5,rounds=6")
    report = analyze(design, ["linearization"], keys=keys)
    assert (report.verdict, report.rounds_attacked) == ("fails", 6)
    assert report.findings[0].details["log2_unknowns"] == pytest.approx(log2_unknowns, abs=0.05)


@pytest.mark.parametrize(
    ("name", "log2_time"),
    [
        ("fasta:s=107,b=6,rounds=5,key_words=6,extra_mixers=1,apart=1", 210.3),
        ("structure:nonlinear=chi,linear=drawn,s=107,b=6,rounds=5", 210.3),
        ("structure:nonlinear=chi,linear=vectors,s=107,b=6,rounds=5", 219.9),
    ],
)
def test_the_equations_of_a_word_are_summed_where_the_layers_commute_with_rotation(name, log2_time):
    assert analyze(load_design(name), ["linearization"]).findings[0].value == pytest.approx(log2_time, abs=0.05)


@pytest.mark.parametrize("nonlinear", NONLINEAR)
@pytest.mark.parametrize("linear", ["parity", "dense"])
def test_the_search_starts_from_the_rounds_that_the_rule_recommends(nonlinear, linear):
    b = {"chi3": 6, "feistel": 6}.get(nonlinear, 5)
    names = {"nonlinear": nonlinear, "linear": linear, "loading": "rotated", "output": "feed-forward"}
    for s, keys in ((73, 1), (89, 2048)):
        design = load_design(f"structure:nonlinear={nonlinear},linear={linear},s={s},b={b},rounds=4,mixers=5")
        policy = Policy(128)
        fewest = policy.fewest_rounds(LIBRARY.structure(names), Shape(s, b, 5, b, 128), keys)
        assert fewest == policy.rounds_wanted(policy.judge(design, keys))
