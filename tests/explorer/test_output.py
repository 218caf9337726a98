"""Tables in a terminal."""

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from explorer.output import cell_text, print_record, print_table


@pytest.fixture
def terminal(monkeypatch, capsys):
    def resize(columns):
        monkeypatch.setenv("COLUMNS", str(columns))

    return resize


def words(text):
    return {word for word in text.split() if word.strip("─")}


@pytest.mark.parametrize("line", ["fit pasta-4 --backend builtin --max-memory 16GB", "rings --m-max 99", "show fasta"])
def test_a_narrow_terminal_shows_the_same_words(cli, terminal, line):
    terminal(400)
    wide = words(cli(*line.split()).out)
    for columns in (80, 100):
        terminal(columns)
        text = cli(*line.split()).out
        assert words(text) == wide
        assert all(len(row) <= columns for row in text.splitlines() if "  " in row)


_WORD = st.text("ab1:=,-中", min_size=1, max_size=30)
_CELL = st.one_of(st.none(), st.integers(0, 10**12), st.lists(_WORD, max_size=6).map(" ".join))


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.dictionaries(_WORD, _CELL, min_size=1, max_size=6), min_size=1, max_size=3), st.integers(10, 120))
@example([{"a": "1 111 11111 111111 1111111中中中 1"}], 33)
def test_no_word_is_split_or_lost(terminal, capsys, rows, columns):
    terminal(columns)
    print_table(rows)
    expected = " ".join(f"{name} {cell_text(value)}" for row in rows for name, value in row.items())
    assert words(capsys.readouterr().out) == words(expected)


def test_a_record_explains_its_fields_and_leaves_out_the_empty_ones(terminal, capsys):
    terminal(30)
    record = {"name": "a long name", "seed": None, "c": 2, "list": "one\ntwo"}
    print_record(record, "table", meanings={"c": "the digits of each key switch", "seed": "unused"})
    lines = ["name  a long name", "c     2  the digits of each", "         key switch", "list  one", "      two"]
    assert capsys.readouterr().out.splitlines() == lines


def test_a_remark_stands_below_its_row(terminal, capsys):
    terminal(20)
    print_table([{"name": "a", "n": 10, "why": "it is too long for one line"}, {"name": "b", "n": 2}], below="why")
    assert capsys.readouterr().out == "name   n\n────────\na     10\n    it is too long\n    for one line\nb      2\n"


@pytest.mark.parametrize(
    "line",
    [
        "analyze pasta-4 --check linearization,lattice",
        "show hera",
        "rings --m-max 40",
        "fit rasta:n=31,rounds=3 --backend builtin --m 32767 --limit 2",
        "evaluate rasta:n=31,rounds=3 --backend builtin --m 31 --packing sliced --insecure",
    ],
)
def test_a_sentence_comes_first_and_every_line_fits_80_columns(cli, terminal, line):
    terminal(80)
    text = cli(*line.split()).out
    assert text.partition("\n\n")[0].endswith(".") and max(map(len, text.splitlines())) <= 80
