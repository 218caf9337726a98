"""`designs`: the cipher library."""

import contextlib
import json
from pathlib import Path

import click

from explorer.options import format_option
from explorer.output import Row, print_rows, print_table, print_text
from explorer.progress import progress_bar
from fhe_common.files import write_file
from fhe_common.machine import cache_folder
from fhe_common.progress import Listener, counting
from fhe_common.source import source_digest

SHIPPED_ROWS = Path(__file__).with_name("designs.json")  # `python -m explorer.commands.designs` writes it
_SOURCE = ("ciphers", "fhe_common", "explorer/describe.py")
_COLUMNS = ("design", "kind", "domain", "rounds", "depth", "level", "standing")
_HEADINGS = {
    "design": "design",
    "security": "level",
    "verdict": "verdict",
    "standing": "standing",
    "rounds": "rounds",
    "our_reach": "our\nreach",
    "published_reach": "cited\nreach",
    "margin_rounds": "margin",
    "source": "source",
}


def library_rows() -> list[Row]:
    """Tracing every cipher takes seconds. So the rows are shipped, or cached, with a hash of their source."""
    cached, source = cache_folder() / "designs.json", source_digest(_SOURCE)
    for file in (SHIPPED_ROWS, cached):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            return list(json.loads(file.read_bytes())[source])
    rows = traced_rows()
    with contextlib.suppress(OSError):
        store_rows(cached, rows)
    return rows


def traced_rows() -> list[Row]:
    from ciphers.registry import library_names, load_design
    from explorer.describe import describe

    return [describe(load_design(name)) for name in counting(library_names(), "tracing {}".format)]


def store_rows(file: Path, rows: list[Row]) -> None:
    lines = ",\n".join(map(json.dumps, rows))
    write_file(file, f'{{"{source_digest(_SOURCE)}": [\n{lines}\n]}}\n')


def margin_rows(progress: Listener) -> list[Row]:
    """Each instance at its own level, without the searches for distinguishers."""
    from analysis.checks import analyze, quick_checks
    from analysis.summary import PUBLISHED
    from ciphers.registry import library_names, load_design

    rows: list[Row] = []
    for done, name in enumerate(names := library_names()):
        progress(f"analysing {name} ({done + 1} of {len(names)})", done / len(names))
        design = load_design(name)
        report = analyze(design, quick_checks(design))
        ours = max((reach for check, reach in report.reaches.items() if check != PUBLISHED), default=None)
        attack, rounds = report.published_attack, report.rule.rounds
        rows.append(
            {
                "design": name,
                "security": design.security,
                "verdict": report.verdict,
                "standing": design.standing,
                "rounds": rounds,
                "our_reach": None if ours is None else min(ours, rounds),
                "published_reach": min(attack.rounds, rounds) if attack else None,
                "margin_rounds": None if report.margin_rounds is None else max(0, report.margin_rounds),
                "source": attack.source if attack else None,
            }
        )
    return rows


@click.command()
@click.option("--margins", is_flag=True, help="Set the rounds that our checks attack beside the published attacks.")
@format_option
def command(margins: bool, output_format: str) -> None:
    """List the cipher library. The level is the security that a design aims at, and `show` gives its claim.

    With --margins, each cipher is analysed at its own level, which takes a few minutes. No search for distinguishers is
    run, so a block cipher that needs bounds on trails is `unexamined`; `analyze` gives its full verdict.
    """
    with progress_bar("loading the library", counts=not margins) as progress:
        rows = margin_rows(progress) if margins else library_rows()
    if output_format != "table":
        print_rows(rows, output_format)
    elif margins:
        passing = sum(row["verdict"] == "passes" for row in rows)
        print_text(
            f"Of the library's {len(rows)} ciphers, {passing} pass at their own level. A reach is a number of rounds "
            "attacked, by our checks or in the source that is cited below the row.\n"
        )
        print_table([{heading: row[name] for name, heading in _HEADINGS.items()} for row in rows], below="source")
    else:
        print_text(f"The library has {len(rows)} ciphers. `fhe-explorer show NAME` says more of one.\n")
        print_table([row | {"level": row["security"]} for row in map(dict, rows)], _COLUMNS)


if __name__ == "__main__":
    store_rows(SHIPPED_ROWS, traced_rows())
