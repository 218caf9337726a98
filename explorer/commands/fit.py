from typing import Any

import click

from explorer.options import flags_of, format_option
from explorer.output import print_rows

_COLUMNS = (
    *("m", "bits", "c", "packing", "slots", "blocks", "keys", "security", "security_lwe"),
    *("predicted_ms_per_bit", "predicted_seconds", "predicted_capacity_left"),
)


@click.command("fit")
@click.argument("design")
@flags_of("fit")
@format_option
def command(design: str, output_format: str, **request: Any) -> None:
    """List the best ring, modulus chain and packing for DESIGN. Every figure is a prediction, for one thread."""
    from explorer.api import fit
    from fhe_eval.rings.security import SUBRING_CAVEAT

    rows = fit(design, **request)
    subrings = any(row.get("subring") for row in rows)
    print_rows(rows, output_format, columns=("subring", "dimension", *_COLUMNS) if subrings else _COLUMNS)
    if subrings and output_format == "table":
        click.echo(f"\n{SUBRING_CAVEAT}")
