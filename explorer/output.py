"""Printing results as a table, JSON or CSV."""

import bisect
import csv
import io
import itertools
import json
import math
import shutil
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence

import click

Row = Mapping[str, object]

_WIDEST_PROSE = 100
_SHORT_CELL = 24  # a cell of up to this many characters stays on one line
_REMARK = "    "  # the indent of a remark below its row
_GAP = 2  # between columns


def json_text(value: object) -> str:
    """Strict JSON: a number that is not finite becomes null."""
    return json.dumps(finite(value), indent=2, allow_nan=False)


def finite(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def cell_text(value: object, digits: bool = True) -> str:
    """A value for a table cell. With `digits`, floats are rounded for reading."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and digits:
        return f"{value:.2f}" if abs(value) >= 10 else f"{value:.4g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={cell_text(item, digits)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return " ".join(cell_text(item, digits) for item in value)
    if isinstance(value, int) and digits and value > 2**64 and value.bit_count() == 1:
        return f"2^{value.bit_length() - 1}"
    return str(value)


def machine_text(machine: Row) -> str:
    return f"{machine['processor']}, {machine['cores']} cores, {machine['memory_gb']:g} GiB, {machine['os']}"


def _columns(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _csv_cell(value: object) -> str:
    text = cell_text(value, digits=False)
    formula = not isinstance(value, int | float) and text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return "'" + text if formula else text


def csv_text(rows: Sequence[Row], columns: Sequence[str] | None = None) -> str:
    """CSV in which text that a spreadsheet would run as a formula gets a leading apostrophe."""
    names = list(columns or _columns(rows))
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_csv_cell, names))
    writer.writerows([_csv_cell(row.get(name)) for name in names] for row in rows)
    return buffer.getvalue()


def with_least_security(row: Row) -> dict[str, object]:
    """A row for a table: `security_min`, the lower lattice estimate, stands before the two estimates.

    HElib has no subrings, so its formula is not quoted for one.
    """
    estimates = [value for name in ("security", "security_lwe") if isinstance(value := row.get(name), int | float)]
    shown: dict[str, object] = {}
    for name, value in row.items():
        if name == "security" and row.get("subring"):
            continue
        if name == "security" and len(estimates) == 2:
            shown["security_min"] = min(estimates)
        shown[name] = value
    return shown


def _wrapped(text: str, width: int, first: str = "", indent: str = "") -> list[str]:
    """Lines that break only between words. The first starts with `first`, and the others with `indent`."""
    wrapper = textwrap.TextWrapper(width, first, indent, break_long_words=False, break_on_hyphens=False)
    return [line for part in text.split("\n") for line in wrapper.wrap(part) or [""]]


def print_text(text: str, indent: str = "", err: bool = False) -> None:
    """Sentences, wrapped to the terminal. Lines after the first of a paragraph start with `indent`."""
    width = min(shutil.get_terminal_size().columns, _WIDEST_PROSE)
    click.echo("\n".join(_wrapped(text, width, indent=indent)), err=err)


def print_table(
    rows: Sequence[Row], columns: Sequence[str] | None = None, header: bool = True, below: str | None = None
) -> None:
    """Long cells wrap between words. Columns that do not fit the terminal go on in another table below.

    The field `below` holds a remark, which is printed under its row.
    """
    texts = {name: [cell_text(row.get(name)) for row in rows] for name in columns or _columns(rows) if name != below}
    lines = {name: "\n".join([name, *cells] if header else cells).split("\n") for name, cells in texts.items()}
    numeric = {name for name in texts if all(isinstance(row.get(name), int | float | None) for row in rows)}
    room = shutil.get_terminal_size().columns
    groups, parts = _side_by_side(lines, room) if header else [list(texts)], []
    for names in groups:
        widths = _widths({name: lines[name] for name in names}, room)
        part = [*_row_lines({name: name for name in names}, widths, numeric), "─" * _span(widths.values())]
        part = part if header else []
        for index, row in enumerate(rows):
            part += _row_lines({name: texts[name][index] for name in names}, widths, numeric)
            if below and row.get(below) and names is groups[-1]:
                part += _wrapped(cell_text(row[below]), room, _REMARK, _REMARK)
        parts.append("\n".join(part))
    click.echo("\n\n".join(parts))


def _row_lines(cells: Mapping[str, str], widths: Mapping[str, int], numeric: Collection[str]) -> list[str]:
    from rich.cells import cell_len

    def padded(name: str, line: str) -> str:
        padding = " " * (widths[name] - cell_len(line))
        return padding + line if name in numeric else line + padding

    wrapped = [_wrapped(text, widths[name]) for name, text in cells.items()]
    lines = itertools.zip_longest(*wrapped, fillvalue="")
    return [(" " * _GAP).join(map(padded, cells, line)).rstrip() for line in lines]


def _span(widths: Iterable[int]) -> int:
    return sum(width + _GAP for width in widths) - _GAP


def _width(lines: Sequence[str], wrap_at: int = _SHORT_CELL) -> int:
    """The width of a column whose lines wrap at `wrap_at`, but never within a word."""
    from rich.cells import cell_len

    longest_word = max((cell_len(word) for line in lines for word in line.split()), default=1)
    return max(longest_word, min(wrap_at, max(map(cell_len, lines))))


def _side_by_side(lines: Mapping[str, Sequence[str]], room: int) -> list[list[str]]:
    """The columns in groups that fit. The first, which names a row, starts each group if there is room for it."""
    least = {name: _width(each) for name, each in lines.items()}
    groups: list[list[str]] = []
    for name in least:
        if groups and _span(least[each] for each in (*groups[-1], name)) <= room:
            groups[-1].append(name)
        elif groups and _span([least[groups[0][0]], least[name]]) <= room:
            groups.append([groups[0][0], name])
        else:
            groups.append([name])
    return groups


def _widths(lines: Mapping[str, Sequence[str]], room: int) -> dict[str, int]:
    """Long cells share the room that the short ones leave."""

    def at(wrap_at: int) -> dict[str, int]:
        return {name: _width(each, wrap_at) for name, each in lines.items()}

    choices = range(_SHORT_CELL, max(room, _SHORT_CELL) + 1)
    fitting = bisect.bisect(choices, room, key=lambda wrap_at: _span(at(wrap_at).values()))
    return at(choices[max(0, fitting - 1)])


def print_rows(
    rows: Sequence[Row], output_format: str, document: object = None, columns: Sequence[str] | None = None
) -> None:
    """Print many results. JSON prints `document` if given; only the table is cut to `columns`."""
    if output_format == "json":
        click.echo(json_text(rows if document is None else document))
    elif output_format == "csv":
        click.echo(csv_text(rows), nl=False)
    else:
        print_table(rows, columns)


def print_record(
    record: Row, output_format: str, hidden: Sequence[str] = (), meanings: Mapping[str, str] | None = None
) -> None:
    """Print one result. A table has a line for each field that has a value and is not `hidden`, with its meaning."""
    if output_format != "table":
        return print_rows([record], output_format, document=record)
    texts = {name: text for name, value in record.items() if name not in hidden and (text := cell_text(value))}
    meanings = {name: meaning for name, meaning in (meanings or {}).items() if name in texts}
    room, left = shutil.get_terminal_size().columns, max(map(len, texts)) + _GAP
    values = max((len(texts[name]) for name in meanings), default=0) + _GAP
    for name, text in texts.items():
        start = name.ljust(left) + (text.ljust(values) if name in meanings else "")
        for part in meanings.get(name, text).split("\n"):
            click.echo("\n".join(_wrapped(part, room, start, " " * len(start))))
            start = " " * len(start)
