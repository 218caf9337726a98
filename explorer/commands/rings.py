"""`rings`: describe one cyclotomic ring, or list those that meet a request."""

from typing import Any

import click

from explorer.options import flags_of, format_option
from explorer.output import print_record, print_rows

_ROWS_IN_A_TABLE = 200
_COLUMNS = ("m", "phi", "d", "slots", "gens", "ords", "native", "log2_q", "log2_pq", "security", "security_lwe")


def _print_details(row: dict[str, object]) -> None:
    shown = {name: value for name, value in row.items() if value is not None}
    for name in ("depth_public", "depth_secret"):
        fewest, most = shown.pop(f"{name}_safe", None), shown.pop(name, None)
        depth = f"{most}" if fewest == most else f"{fewest} or {most}, varying between runs"
        shown[name] = "none: a fresh ciphertext does not decrypt" if most is None else f"{depth} (predicted)"
    print_record(shown, "table", hidden=["context_builder"])
    click.echo(f"\n{row['context_builder']}")


@click.command("rings")
@flags_of("rings")
@format_option
def command(output_format: str, limit: int | None, **options: Any) -> None:
    """Describe a cyclotomic ring, or list rings by rising m: slots, HElib's modulus chain and security.

    \b
    The least m with at least 500 slots at 128 bits:
      fhe-explorer rings --p 1021 --min-slots 500 --security 128 --limit 1
    """
    from explorer.ring_list import DEFAULT_LIMIT, rings

    most = _ROWS_IN_A_TABLE if output_format == "table" else DEFAULT_LIMIT
    found = rings(limit=most + 1 if limit is None else limit, **options)  # one more shows whether the list is cut
    rows = found[:most] if limit is None else found
    if output_format == "table" and "context_builder" in rows[0]:
        for index, row in enumerate(rows):
            if index:
                click.echo()
            _print_details(row)
    else:
        print_rows(rows, output_format, columns=_COLUMNS)
        if output_format == "table":
            click.echo("\np = {p}, r = {r}, bits = {bits}, c = {c}".format(**rows[0]))
    if len(found) > len(rows):
        click.echo(f"only the first {most} rings are listed: add filters, or --limit 0 for all", err=True)
