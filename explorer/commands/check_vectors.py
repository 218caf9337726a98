"""`check-vectors`: known-answer files."""

from pathlib import Path

import click

from explorer.options import format_option
from explorer.output import print_rows


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@format_option
def command(files: tuple[Path, ...], output_format: str) -> int:
    """Check known-answer files, in both directions. The exit status is 1 if a case fails.

    A file that names a design in a Python file runs that file.
    """
    from ciphers.vectors import read_vectors

    rows, status = [], 0
    for path, (design, cases) in [(path, read_vectors(path)) for path in files]:
        failures = [f"case {number}: {why}" for number, case in enumerate(cases, 1) if (why := case.failure())]
        for failure in failures:
            click.echo(f"{path}: {failure}", err=True)
            status = 1
        counts = {"cases": len(cases), "passed": len(cases) - len(failures), "ok": not failures}
        rows.append({"file": str(path), "design": design.name, **counts, "failures": failures})
    print_rows(rows, output_format, columns=("file", "design", "cases", "passed", "ok"))
    return status
