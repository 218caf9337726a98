from pathlib import Path
from typing import Any

import click

from explorer import options
from explorer.commands.report import report_option, write_report
from explorer.options import Integer, choice
from explorer.output import print_record
from explorer.progress import progress_bar
from fhe_common.errors import InputError

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("evaluate")
@click.argument("design")
@options.backend_option
@click.option("--m", type=Integer(), help="The cyclotomic index.")
@click.option("--bits", type=Integer(1), help="The size of the ciphertext modulus, as HElib takes it.")
@click.option("--c", type=Integer(1), help="The number of key-switching digits, as HElib takes it.")
@options.packing_option
@click.option(
    "--schedule",
    type=choice("tuned", "plain"),
    default="tuned",
    show_default=True,
    help="plain: one library call for each operation, with HElib's usual keys.",
)
@options.design_security_option
@options.estimate_option
@click.option("--insecure", is_flag=True, help="Allow parameters below that security; the result is marked.")
@options.spare_bits_option
@options.spare_depth_option
@options.objective_option
@options.m_max_option
@options.max_memory_option
@options.max_key_size_option
@click.option("--threads", type=Integer(1, 256), default=1, show_default=True)
@click.option("--isa", type=choice("ifma", "avx2", "portable"), help="Force a code path of the built-in engine.")
@click.option("--repeat", type=Integer(1, 1000), default=1, show_default=True, help="Nonces to time; gives the median.")
@click.option("--seed", type=Integer(0, 2**63 - 1), help="Make keys, nonces and messages repeatable.")
@click.option("--time-limit", type=options.Seconds(), default=7200, show_default=True, help="For the whole run.")
@click.option("--input", "source", type=_FILE, help="Transcipher this file instead of a random message.")
@click.option("--output", "target", type=_FILE, help="With --input: write the bytes that come back to this new file.")
@report_option
@options.format_option
def command(
    design: str,
    source: Path | None,
    target: Path | None,
    report_folder: Path | None,
    output_format: str,
    **request: Any,
) -> None:
    """Encrypt with DESIGN, remove the cipher under BGV, check the result and time it.

    Parameters that are left out are fitted.
    """
    from ciphers.registry import load_design
    from explorer.api import evaluate

    message = _read(source) if source else None
    if target and (source is None or target.exists() or not target.parent.is_dir()):
        raise InputError("--output needs --input, and a file that does not exist yet in a folder that does")
    if target and not load_design(design).decryptable:
        raise InputError(f"{design} runs forward only, so no bytes come back; leave --output out")
    with progress_bar() as progress:
        write = target.write_bytes if target else None
        record = evaluate(design, message=message, on_result=write, on_progress=progress, **request)
    print_record(record, output_format, hidden=("layers", "capacity_by_round", "repeat_seconds"))
    write_report(report_folder, evaluation=record)


def _read(source: Path) -> bytes:
    from fhe_eval.timing.messages import MAX_INPUT_BYTES

    try:
        with source.open("rb") as file:
            return file.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from None
