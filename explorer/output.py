"""Printing results as a table, JSON or CSV."""

import csv
import io
import json
import math
import sys
from collections.abc import Mapping, Sequence

import click

Row = Mapping[str, object]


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


def print_table(rows: Sequence[Row], columns: Sequence[str] | None = None, header: bool = True) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    names = list(columns or _columns(rows))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=header, collapse_padding=True)
    for name in names:
        numeric = all(isinstance(row.get(name), int | float | None) for row in rows)
        table.add_column(Text(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell_text(row.get(name))) for name in names))
    console = Console(width=None if sys.stdout.isatty() else 400)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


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


def print_record(record: Row, output_format: str, hidden: Sequence[str] = ()) -> None:
    """Print one result; as a table, one field a line, without the `hidden` fields."""
    if output_format == "table":
        fields = [{"field": key, "value": cell_text(value)} for key, value in record.items() if key not in hidden]
        print_table(fields, header=False)
    else:
        print_rows([record], output_format, document=record)
