"""`show`: one design."""

import click

from explorer.fields import OF_A_DESIGN
from explorer.options import format_option
from explorer.output import print_record, print_text


@click.command()
@click.argument("design")
@format_option
def command(design: str, output_format: str) -> None:
    """Show a design's parameters, depth, operation counts, source, claim and known attacks.

    DESIGN is a library name (fasta), a family with parameters (rasta:n=329,rounds=6) or your file (my_cipher.py:name).
    Depth and counts are for one block of the direction that the server runs.
    """
    from ciphers.registry import load_design
    from explorer.describe import describe

    loaded = load_design(design)
    record = describe(loaded)
    if output_format != "table":
        print_record(record, output_format)
        return
    print_text(
        f"{record['design']} is a {record['kind']} cipher over {record['domain']}, with a key of "
        f"{record['key_length']} elements and blocks of {record['block_length']}. It has {record['rounds']} rounds, "
        f"and a multiplicative depth of {record['depth']}.\n"
    )
    del record["published_attack"]  # it is among the attacks
    record["claim"] = loaded.about.claim and f"Its designers claim this security: {loaded.about.claim}"
    listed = {name: "\n".join(value) for name, value in record.items() if isinstance(value, list)}
    print_record(record | listed, output_format, meanings=OF_A_DESIGN)
