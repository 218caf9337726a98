import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciphers.fingerprint import fingerprint
from ciphers.registry import DesignName, library_families, library_names, load_design, load_family
from fhe_common.errors import InputError


@pytest.mark.parametrize("name", library_names())
def test_library_names_come_back(name):
    design = load_design(name.upper())
    assert design.name == name
    assert design.about.source and design.about.claim


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("aes-128:rounds=4", "aes:rounds=4"),
        (" Rasta: N=0x149 , Rounds=6, ", "rasta:n=329,rounds=6"),
        ("rasta:n=525,rounds=5", "rasta-525-5"),
        ("yu2x-16:rounds=3", "yu2x:n=16,rounds=3,schedule=code"),
        ("fasta:s=1_285,b=9,rounds=5", "fasta:s=1285,b=9,rounds=5"),
        ("lpn-c:eta=1E-3", "lpn-c:eta=1e-3"),
    ],
)
def test_names_are_canonical(typed, name):
    assert load_design(typed).name == name == load_design(name).name


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("fatsa", "did you mean fasta"),
        ("rasta:round=3", "did you mean rounds"),
        ("rasta:n=350", "odd"),
        ("rasta:n", "name=value"),
        ("rasta:n=3,n=5", "twice"),
        ("rasta:n=2^40", "from 3 to"),
        ("yupx:p=7", "singular"),
        ("pasta:p=13", "cubing"),
        ("chaghri:version=orignal", "did you mean original"),
        ("lpn-c:eta=nan", "eta must be"),
        ("missing.py:x", "cannot read"),
        ("", "unknown design"),
    ],
)
def test_bad_names(name, message):
    with pytest.raises(InputError, match=message):
        load_design(name)


def test_families():
    assert load_family("YU2X-8") is load_family("yu2x")
    assert load_family("yu2x")(n=16, schedule="code").name == "yu2x-16"


@given(st.text("fastrn:=,-_ 0159x^.\n"))
def test_any_text_is_a_design_or_an_input_error(text):
    try:
        name = load_design("rasta" + text).name
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert load_design(name).name == name


PIECES = st.sampled_from([*":=,/ \n\0~", ".py", ".PY", "a", "n", "7", "-1", "2^9", "rasta", "simon", "rounds", "é"])


@given(st.lists(PIECES, max_size=8).map("".join))
def test_any_name_is_split_and_then_loaded_or_refused(text):
    name = DesignName.parse(text)
    assert text.strip().startswith(name.head) and text.strip().endswith(name.assignments)
    assert not name.file or (name.file.lower().endswith(".py") and name.head.startswith(name.file))
    try:
        assert load_design(text).family in ("rasta", "simon")
    except InputError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("text", "file", "attribute", "parameters"),
    [
        ("a.py", "a.py", "", {}),
        ("a.py:Rounds=3", "a.py", "", {"Rounds": "3"}),
        ("old.py/a b.PY : name : x=y.py, n=2", "old.py/a b.PY", "name", {"x": "y.py", "n": "2"}),
        ("Rasta:N=3", "", "", {"n": "3"}),
    ],
)
def test_parts_of_a_name(text, file, attribute, parameters):
    name = DesignName.parse(text)
    assert (name.file, name.attribute, name.parameters()) == (file, attribute, parameters)


@pytest.mark.parametrize("family", library_families().values(), ids=lambda family: family.name)
def test_extreme_parameters_are_refused(family):
    for key in family.defaults:
        for value in (-1, 2**70):
            with pytest.raises(InputError):
                family(**{key: value})


def test_fingerprints():
    names = ["fasta", "fasta:rounds=5", "fasta:security=80", "fasta:taps=4", "lpn-c:k=4", "lpn-c:k=4,eta=0.1"]
    names += ["chaghri:n=5", "chaghri:n=5,version=original", "lwr-sym:k=2", "lwr-sym:k=2,extract=1"]
    prints = [fingerprint(load_design(name)) for name in names]
    assert len(set(prints)) == len(names)
    with np.printoptions(threshold=1):
        assert [fingerprint(load_design(name).named("other")) for name in names] == prints
