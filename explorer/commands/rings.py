"""`rings`: describe one cyclotomic ring, or list those that meet a request."""

import itertools
from typing import TYPE_CHECKING

import click

from explorer.options import Integer, estimate_option, format_option
from explorer.output import print_record, print_rows
from fhe_common.errors import InputError, NoFitError

if TYPE_CHECKING:
    from fhe_eval.backends.helib.chain import BgvParameters

_DEFAULT_LIMITS = {"table": 200, "json": 10_000, "csv": 10_000}
_COLUMNS = ("m", "phi", "d", "slots", "gens", "ords", "native", "log2_q", "log2_pq", "security", "security_lwe")
_DEPTHS = {"depth_public": True, "depth_secret": False}
_COUNT = Integer(1, 1 << 20)


def _row(chain: "BgvParameters", details: bool) -> dict[str, object]:
    from fhe_eval.backends.helib.chain import context_builder
    from fhe_eval.backends.helib.noise import depth_range
    from fhe_eval.rings.ring import ring

    found = ring(chain.m, chain.p)
    row: dict[str, object] = {name: getattr(chain, name) for name in ("m", "p", "r", "bits", "c")}
    row |= {name: getattr(found, name) for name in ("phi", "d", "slots", "gens", "ords")}
    row["native"] = [int(good) for good in found.native]
    for name in ("ctxt_primes", "log2_q", "log2_pq", "security", "security_lwe", "key_weight"):
        row[name] = getattr(chain, name)
    if details:
        row |= {"digits": chain.digits, "special_primes": chain.special_primes}
        for name, public in _DEPTHS.items():
            row[f"{name}_safe"], row[name] = depth_range(chain, public) or (None, None)
        row["context_builder"] = context_builder(chain)
    return row


def _print_details(row: dict[str, object]) -> None:
    shown = {name: value for name, value in row.items() if value is not None}
    for name in _DEPTHS:
        fewest, most = shown.pop(f"{name}_safe", None), shown.pop(name, None)
        depth = f"{most}" if fewest == most else f"{fewest} or {most}, varying between runs"
        shown[name] = "none: a fresh ciphertext does not decrypt" if most is None else f"{depth} (predicted)"
    print_record(shown, "table", hidden=["context_builder"])
    click.echo(f"\n{row['context_builder']}")


def _too_weak(chain: "BgvParameters", security: int, estimate: str) -> str:
    return (
        f"m = {chain.m} gives {chain.level(estimate):.2f} bits of security by the {estimate} estimate, not {security}: "
        "lower --bits, raise --c or take a larger m"
    )


@click.command("rings")
@click.option("--m", type=Integer(), help="Describe this ring.")
@click.option("--m-max", type=Integer(), help="List rings up to this m.  [default with any filter: 2^20]")
@click.option("--p", type=Integer(), default=2, show_default=True, help="The plaintext prime.")
@click.option("--r", type=Integer(), default=1, show_default=True, help="The plaintext modulus is p^r.")
@click.option("--bits", type=Integer(), default=300, show_default=True, help="HElib's `bits`: the least log2 Q.")
@click.option("--c", type=Integer(), default=3, show_default=True, help="HElib's `c`: key-switching digits.")
@click.option("--key-weight", type=_COUNT, help="A sparse secret key with this many non-zero coefficients.")
@click.option("--slots", type=_COUNT, help="Only rings with exactly this many slots.")
@click.option("--min-slots", type=_COUNT, help="Only rings with at least this many slots.")
@click.option("--odd-slots", is_flag=True, help="Only rings with an odd number of slots.")
@click.option("--field-degree", type=_COUNT, help="Only rings whose slots contain GF(p^N).")
@click.option("--security", type=Integer(0, 1 << 20), help="Only rings where the chain has this many bits of security.")
@estimate_option
@click.option(
    "--limit", type=Integer(0), help="List at most this many; 0 for all.  [default: 200 in a table, else 10000]"
)
@click.option("--details", is_flag=True, help="Add the depth and HElib's ContextBuilder line, as --m and --limit 1 do.")
@format_option
def command(
    m: int | None,
    m_max: int | None,
    p: int,
    r: int,
    bits: int,
    c: int,
    key_weight: int | None,
    slots: int | None,
    min_slots: int | None,
    odd_slots: bool,
    field_degree: int | None,
    security: int | None,
    estimate: str,
    limit: int | None,
    details: bool,
    output_format: str,
) -> None:
    """Describe a cyclotomic ring, or list rings by rising m: slots, HElib's modulus chain and security.

    \b
    The least m with at least 500 slots at 128 bits:
      fhe-explorer rings --p 1021 --min-slots 500 --security 128 --limit 1
    """
    from fhe_eval.backends.helib.chain import bgv_parameters, check_chain
    from fhe_eval.rings.ring import MAX_M, MIN_M, plaintext_modulus, ring
    from search.parameters.rings import secure_chains, sweep

    if m is not None and m_max is not None:
        raise InputError("--m and --m-max exclude each other: give --m for one ring, or --m-max for a list")
    if m is None and m_max is None and not any((slots, min_slots, odd_slots, field_degree, security)):
        raise InputError("nothing to look for: give --m M for one ring, or --m-max N or a filter for a list")
    plaintext_modulus(p, r)
    check_chain(bits, c)
    one = None if m is None else bgv_parameters(m, p, r, bits, c, key_weight)
    top = m or (MAX_M if m_max is None else m_max)
    rings = sweep(
        p,
        top,
        m_min=m or MIN_M,
        slots=slots,
        min_slots=min_slots or 1,
        odd_slots=odd_slots,
        field_degree=field_degree or 1,
    )
    if not rings and m:
        found = ring(m, p)
        raise NoFitError(f"m = {m} has {found.slots} slots of degree {found.d}, not as asked: search with --m-max")
    if not rings:
        raise NoFitError(f"no ring up to m = {top} has such slots for p = {p}: raise --m-max or relax the filters")

    most = _DEFAULT_LIMITS[output_format] if limit is None else min(limit or MAX_M, MAX_M)
    chains = secure_chains(rings, r, bits, c, security or 0, estimate, key_weight)
    details = details or m is not None or limit == 1
    rows = [_row(chain, details) for chain in itertools.islice(chains, most)]
    if not rows:
        largest = one or bgv_parameters(int(rings.m[rings.phi.argmax()]), p, r, bits, c, key_weight)
        preface = "" if one else f"no such ring up to m = {top} is secure enough; even "
        raise NoFitError(preface + _too_weak(largest, security or 0, estimate))

    if output_format == "table" and details:
        for index, row in enumerate(rows):
            if index:
                click.echo()
            _print_details(row)
    else:
        print_rows(rows, output_format, columns=_COLUMNS)
        if output_format == "table":
            click.echo(f"\np = {p}, r = {r}, bits = {bits}, c = {c}")
    if limit is None and next(chains, None):
        click.echo(f"only the first {most} rings are listed: add filters, or --limit 0 for all", err=True)
