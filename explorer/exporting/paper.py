"""The skeleton of a design paper, as one LaTeX file. What the authors must write is marked."""

from collections.abc import Sequence

from ciphers.design import Design
from ciphers.sampling.draws import Companion, Draw, Uniform
from ciphers.sampling.sampler import Field, Stream
from ciphers.text.templates import render
from explorer.exporting.pseudocode import Pseudocode
from explorer.exporting.round_figure import round_figure
from explorer.reports import wording
from explorer.reports.document import Column, Row, Table, Text, code, joined, strong
from explorer.reports.formats.as_latex import latex_table
from explorer.reports.formats.latex_text import latex_text
from explorer.reports.numbers import at_least, counted, power_of_two, seconds, significant, size, whole
from explorer.reports.sections import margins, timings
from explorer.reports.sections.client import client_table
from fhe_eval.emit.program import Program
from fhe_eval.emit.reference import cipher_entries

_MOST_DRAWS = 12
_FIELDS = {
    "nonce": "the nonce",
    "number": "the block number",
    "attempt": "the attempt number",
    "counter": "the nonce plus the block number",
}


def paper(design: Design, record: Row, bgv: Row, analysis: Row, measured: Sequence[Row], client: Row) -> str:
    """The rows come, in turn, from `describe`, `fit` (or are empty), `analyze`, `evaluate` and `client_cost`."""
    program = Program(design, cipher_entries(design))
    round_number, figure = round_figure(design.core)
    tables = {
        "sizes": _sizes(design, record),
        "draws": _draws(design),
        "attacks": next(
            (t for t in margins.findings_blocks(analysis) if isinstance(t, Table) and t.name == "findings"), None
        ),
        "bgv": _parameters(bgv) if bgv else None,
        "timings": timings.measurements_table(measured) if measured else None,
        "client": client_table([{"design": design.name, **(measured[0] if measured else {}), **client}]),
    }
    return render(
        "paper.tex.j2",
        "explorer.exporting",
        design=design,
        record=record,
        program=program,
        pseudocode=Pseudocode(program),
        round_number=round_number,
        figure=figure,
        tables={name: table and latex_table(table) for name, table in tables.items()},
        bgv=bgv,
        subring=any(each.get("subring") for each in (bgv, *measured)),
        analysis=analysis,
        margin=margins.summary(analysis, analysis),
        wording=wording,
        text=latex_text,
        code=code,
    )


def _sizes(design: Design, record: Row) -> Table:
    key, block, limit = design.key, design.plaintext, design.data_limit
    facts = {
        "Key": f"{whole(key.length)} elements of {key.domain}",
        "Block": f"{whole(block.length)} elements of {block.domain}",
        "Nonce": f"{design.nonce_bits} bits" if design.drawn else "none",
        "Rounds": str(design.rounds),
        "Multiplicative depth": str(record["depth"]),
        "Products for each bit": significant(record["products_per_bit"]),
        "Security aimed at": f"{design.security} bits",
        "Data limit": "none stated" if limit is None else f"{power_of_two(limit)} blocks under one key",
    }
    return wording.facts_table("sizes", "The cipher's parameters.", facts)


def _parameters(bgv: Row) -> Table:
    facts = {
        "Subring" if bgv["subring"] else "Ring": f"m = {bgv['m']}, of dimension {whole(bgv['dimension'])}",
        "Plaintext modulus": f"{bgv['p']}^{bgv['r']}" if bgv["r"] > 1 else str(bgv["p"]),
        "Modulus chain": f"bits = {bgv['bits']}, c = {bgv['c']}; {bgv['log2_pq']:.1f} bits in all",
        "Lattice security": wording.lattice_security(bgv),
        "Packing": f"{bgv['packing']}: {counted(bgv['blocks'], 'block')} under {counted(bgv['keys'], 'key')}",
        "Predicted time": f"{seconds(bgv['predicted_seconds'])}; {significant(bgv['predicted_ms_per_bit'])} ms a bit",
        "Predicted capacity left": f"{at_least(bgv['predicted_capacity_left'])} bits",
        "Predicted evaluation keys": size(bgv["predicted_key_bytes"]),
        "Sent once by the client": size(bgv["setup_upload_bytes"]),
    }
    caption = (
        f"BGV parameters for the {bgv['backend']} back end.",
        strong(" They are insecure.") if bgv["insecure"] else "",
    )
    return wording.facts_table("bgv", caption, facts)


def _draws(design: Design) -> Table | None:
    streams = design.xof_sampler.streams if design.xof_sampler else ()
    rows = [
        {"names": _names(draw), "stream": "continued" if at else _stream(stream), "how": _how(draw)}
        for stream in streams
        for at, draw in enumerate(stream.draws)
    ]
    columns = [
        Column(key, heading, lambda text: text, "prose")
        for key, heading in (("names", "Value"), ("stream", "Stream"), ("how", "How it is read"))
    ]
    note = f"The first {_MOST_DRAWS} of {len(rows):,} draws." if len(rows) > _MOST_DRAWS else ""
    return (
        Table("draws", "A block's public values, in the order of drawing.", columns, rows[:_MOST_DRAWS], note)
        if rows
        else None
    )


def _names(draw: Draw) -> Text:
    names = [code(name[:32]) for name in draw.bounds()]
    return joined(names if len(names) <= 2 else [names[0], "…", names[-1]])


def _stream(stream: Stream) -> str:
    parts = [
        f"{_FIELDS[part.of]} ({part.size} bytes, {part.order}-endian)"
        if isinstance(part, Field)
        else f"0x{part.hex(' ', -8)}"
        for part in stream.seed
    ]
    padding = ", which holds the padding byte itself" if stream.own_padding else ""
    first = "highest" if stream.order == "big" else "lowest"
    return f"{stream.xof.upper()} of {', '.join(parts)}{padding}; {first} bit first"


def _how(draw: Draw) -> str:
    if not isinstance(draw, Uniform):
        periods = " or ".join(str(rule.period) for rule in draw.apart)
        again = ["it is too large"] if draw.exact else []
        if periods:
            again.append(f"two words are rotated alike modulo {periods}")
        redrawn = f", read again if {' or '.join(again)}" if again else ""
        return f"{counted(len(draw.digits), 'digit')} in mixed radix of a number of {draw.width} bits{redrawn}"
    text = counted(draw.count, "bit" if draw.width == 1 else "number")
    if draw.width > 1:
        text += f" of {draw.width} bits"
    if draw.kept_bits < draw.width:
        text += f", cut to the low {draw.kept_bits}"
    if draw.bound < 2**draw.kept_bits or draw.non_zero:
        text += f"; those outside {int(draw.non_zero)} to {draw.bound - 1} are skipped"
    if isinstance(draw.expand, Companion):
        return f"{text}; they are row 0 of G, where G[i][j] = G[0][j]·G[i−1][t−1] + G[i−1][j−1]"
    if draw.expand:
        return f"{text}; the matrix multiplies by this polynomial modulo Y^{draw.count} − ({draw.expand.wrap})"
    return f"{text}; a matrix, row by row, drawn again until it is invertible" if draw.invertible_over else text
