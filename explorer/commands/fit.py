from typing import Any

import click

from explorer import options
from explorer.options import Integer
from explorer.output import print_rows

_COLUMNS = (
    *("m", "bits", "c", "packing", "slots", "blocks", "keys", "security", "security_lwe"),
    *("predicted_ms_per_bit", "predicted_seconds", "predicted_capacity_left"),
)


@click.command("fit")
@click.argument("design")
@options.design_security_option
@options.estimate_option
@options.spare_bits_option
@options.spare_depth_option
@options.objective_option
@options.backend_option
@options.packing_option
@click.option("--m", type=Integer(), help="Fit bits and c on this ring only.")
@options.m_max_option
@click.option("--max-latency", type=options.Seconds(), help="The longest predicted time for one run.")
@options.max_memory_option
@options.max_key_size_option
@click.option("--limit", type=Integer(1), default=10, show_default=True, help="How many to list.")
@options.format_option
def command(design: str, output_format: str, **request: Any) -> None:
    """List the best ring, modulus chain and packing for DESIGN. Every figure is a prediction, for one thread."""
    from explorer.api import fit

    print_rows(fit(design, **request), output_format, columns=_COLUMNS)
