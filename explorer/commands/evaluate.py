from functools import partial
from pathlib import Path
from typing import Any

import click

from explorer.commands.report import report_option, write_report
from explorer.options import flags_of, format_option
from explorer.output import print_record
from explorer.progress import progress_bar
from fhe_common.errors import InputError
from fhe_common.files import read_bytes, write_file

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("evaluate")
@click.argument("design")
@flags_of("evaluate")
@click.option("--input", "source", type=_FILE, help="Transcipher this file instead of a random message.")
@click.option("--output", "target", type=_FILE, help="With --input: write the bytes that come back to this new file.")
@report_option
@format_option
def command(
    design: str,
    source: Path | None,
    target: Path | None,
    report_folder: Path | None,
    output_format: str,
    **request: Any,
) -> None:
    """Encrypt with DESIGN, remove the cipher homomorphically, check the result and time it.

    Parameters that are left out are fitted.
    """
    from ciphers.registry import load_design
    from explorer.api import evaluate
    from fhe_eval.timing.messages import MAX_INPUT_BYTES

    message = read_bytes(source, MAX_INPUT_BYTES, "the input") if source else None
    if target and (source is None or target.exists() or not target.parent.is_dir()):
        raise InputError("--output needs --input, and a file that does not exist yet in a folder that does")
    if target and not load_design(design).decryptable:
        raise InputError(f"{design} runs forward only, so no bytes come back; leave --output out")
    with progress_bar() as progress:
        write = partial(write_file, target) if target else None
        record = evaluate(design, message=message, on_result=write, on_progress=progress, **request)
    print_record(record, output_format, hidden=("layers", "capacity_by_round", "repeat_seconds"))
    write_report(report_folder, evaluation=record)
