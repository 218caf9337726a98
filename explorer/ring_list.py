"""Describing one cyclotomic ring, or listing those that meet a request."""

import itertools
from typing import Any

from explorer.settings import read_settings
from fhe_common.errors import InputError, NoFitError
from fhe_eval.backends.checks import check_chain
from fhe_eval.backends.helib.chain import BgvParameters, bgv_parameters, context_builder
from fhe_eval.backends.helib.noise import depth_range
from fhe_eval.rings.ring import MAX_M, MIN_M, plaintext_modulus, ring
from search.parameters.rings import secure_chains, sweep

DEFAULT_LIMIT = 10_000


def rings(**options: object) -> list[dict[str, Any]]:
    """The ring `m`, or the rings that pass the filters by rising m: slots, HElib's modulus chain and security."""
    asked = read_settings("rings", options)
    m = next(iter(asked.m), None) if isinstance(asked.m, tuple) else asked.m
    p, security = asked.p, asked.security or 0
    filters = {name: getattr(asked, name) for name in ("slots", "min_slots", "odd_slots", "field_degree")}
    if m is not None and asked.m_max is not None:
        raise InputError("--m and --m-max exclude each other: give --m for one ring, or --m-max for a list")
    if m is None and asked.m_max is None and not (security or any(filters.values())):
        raise InputError("nothing to look for: give --m M for one ring, or --m-max N or a filter for a list")
    plaintext_modulus(p, asked.r)
    check_chain(asked.bits, asked.c)
    chain = asked.r, asked.bits, asked.c
    one = None if m is None else bgv_parameters(m, p, *chain, asked.key_weight)
    top = m or (MAX_M if asked.m_max is None else asked.m_max)
    table = sweep(p, top, m_min=m or MIN_M, **{name: value for name, value in filters.items() if value})
    if not table and m:
        found = ring(m, p)
        raise NoFitError(f"m = {m} has {found.slots} slots of degree {found.d}, not as asked: search with --m-max")
    if not table:
        raise NoFitError(f"no ring up to m = {top} has such slots for p = {p}: raise --m-max or relax the filters")

    most = DEFAULT_LIMIT if asked.limit is None else min(asked.limit or MAX_M, MAX_M)
    secure = itertools.islice(secure_chains(table, *chain, security, asked.estimate, asked.key_weight), most)
    if rows := [_row(each, asked.details or m is not None or most == 1) for each in secure]:
        return rows
    largest = one or bgv_parameters(int(table.m[table.phi.argmax()]), p, *chain, asked.key_weight)
    preface = "" if one else f"no such ring up to m = {top} is secure enough; even "
    raise NoFitError(
        f"{preface}m = {largest.m} gives {largest.level(asked.estimate):.2f} bits of security by the {asked.estimate} "
        f"estimate, not {security}: lower --bits, raise --c or take a larger m"
    )


def _row(chain: BgvParameters, details: bool) -> dict[str, object]:
    found = ring(chain.m, chain.p)
    row: dict[str, object] = {name: getattr(chain, name) for name in ("m", "p", "r", "bits", "c")}
    row |= {name: getattr(found, name) for name in ("phi", "d", "slots", "gens", "ords")}
    row["native"] = [int(good) for good in found.native]
    for name in ("ctxt_primes", "log2_q", "log2_pq", "security", "security_lwe", "key_weight"):
        row[name] = getattr(chain, name)
    if details:
        row |= {"digits": chain.digits, "special_primes": chain.special_primes}
        for name, public in (("depth_public", True), ("depth_secret", False)):
            row[f"{name}_safe"], row[name] = depth_range(chain, public) or (None, None)
        row["context_builder"] = context_builder(chain)
    return {name: list(value) if isinstance(value, tuple) else value for name, value in row.items()}
