from functools import partial
from pathlib import Path
from typing import Any

import click

from explorer.commands.report import report_option, write_report
from explorer.fields import OF_PARAMETERS
from explorer.options import choice, flags_of, format_option
from explorer.output import print_record, print_rows, print_text, with_least_security
from explorer.progress import progress_bar
from fhe_common.errors import ExplorerError, InputError
from fhe_common.files import read_bytes, write_file
from fhe_eval.backends import registry

_FILE = click.Path(dir_okay=False, path_type=Path)
_FIRST_ONLY = ("m", "bits", "c", "packing", "parameter_set", "subring", "isa")
_ONLY_IN_JSON = ("trust", "phases", "layers", "capacity_by_round", "repeat_seconds")
# A field that has this value speaks of a feature that the run did not use, so the table leaves it out.
_WHEN_UNUSED = {"tolerance": 0, "subring": False, "clients": 1, "clients_per_batch": 1, "direction": "decrypt"}
_COMPARED = (
    *("backend", "scheme", "security_min", "security", "security_lwe", "insecure", "log2_failure", "capacity_left"),
    *("keys", "message_bits", "eval_seconds", "kb_per_second"),
)


@click.command("evaluate")
@click.argument("design")
@flags_of("evaluate")
@click.option("--input", "source", type=_FILE, help="Transcipher this file instead of a random message.")
@click.option("--output", "target", type=_FILE, help="With --input: write what comes back to this new file.")
@click.option(
    "--against",
    multiple=True,
    type=choice(*registry.NAMES),
    help="Time it on this back end too, with parameters fitted to the same request. Repeatable.",
)
@report_option
@format_option
def command(
    design: str,
    source: Path | None,
    target: Path | None,
    against: tuple[str, ...],
    report_folder: Path | None,
    output_format: str,
    **request: Any,
) -> None:
    """Encrypt with DESIGN, remove the cipher homomorphically, check the result and time it.

    Parameters that are left out are fitted.
    """
    from ciphers.registry import load_design
    from explorer.api import evaluate
    from explorer.reports.document import plain
    from explorer.reports.sections.answers import of_a_run
    from fhe_eval.emit.client_cost import client_cost
    from fhe_eval.rings.security import SUBRING_CAVEAT
    from fhe_eval.timing.messages import MAX_INPUT_BYTES

    message = read_bytes(source, MAX_INPUT_BYTES, "the input") if source else None
    if target and (source is None or target.exists() or not target.parent.is_dir()):
        raise InputError("--output needs --input, and a file that does not exist yet in a folder that does")
    if target and not load_design(design).decryptable:
        raise InputError(f"{design} runs forward only, so no bytes come back; leave --output out")
    for backend in against:
        registry.prepare(backend)
    others, failures = [], []
    with progress_bar() as progress:
        run = partial(evaluate, design, message=message, on_progress=progress)
        record = run(on_result=partial(_write_result, target) if target else None, **request)
        for backend in dict.fromkeys(against):
            request |= dict.fromkeys(_FIRST_ONLY) | {"backend": backend}
            try:
                others.append(run(**request))
            except ExplorerError as error:
                failures.append(f"on {backend}: {error}")
    if output_format == "table":
        print_text("".join(f"{plain(answer.brief)}\n" for answer in of_a_run(record)))
    rows = [with_least_security(each) if output_format == "table" else each for each in (record, *others)]
    if against:
        record = record | {"against": others}
        print_rows(rows, output_format, document=record, columns=_COMPARED)
    else:
        unused = [name for name, idle in _WHEN_UNUSED.items() if record[name] == idle]
        print_record(rows[0], output_format, hidden=[*_ONLY_IN_JSON, *unused], meanings=OF_PARAMETERS)
    if record["trust"]:
        print_text(f"note: {record['trust']}", err=True)
    if record.get("subring"):
        click.echo(f"note: {SUBRING_CAVEAT}", err=True)
    if report_folder:
        write_report(report_folder, design, evaluation=record | client_cost(load_design(design)))
    if failures:
        raise ExplorerError("no figure " + "; ".join(failures))


def _write_result(target: Path, result: Any) -> None:
    """A message as it was sent, or a function's results in decimal, one to a line."""
    if not isinstance(result, bytes):
        result = "".join(" ".join(map(str, row)) + "\n" for row in result.tolist()).encode()
    write_file(target, result)
