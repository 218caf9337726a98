"""Describing rings, or listing those that meet a request."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import flint

from explorer.keywords import RingsKeywords
from explorer.settings import read_settings
from fhe_common.errors import InputError, NoFitError
from fhe_common.numbers import factor
from fhe_common.progress import counting
from fhe_eval.backends.helib import bootstrap
from fhe_eval.backends.seal.depth import bfv_depth, usual_widths
from fhe_eval.bgv.chain import (
    BgvParameters,
    ChainRequest,
    bgv_parameters,
    check_key_weight,
    context_builder,
    least_log2_pq,
)
from fhe_eval.bgv.noise import depth_range
from fhe_eval.bgv.setup import check_chain
from fhe_eval.rings import security
from fhe_eval.rings.ring import MAX_M, MAX_PLAINTEXT_BITS, MAX_SUBRING_M, Ring, check_conductor, plaintext_modulus, ring
from fhe_eval.rings.table import RingRecord, RingTable, sweep
from fhe_eval.rings.unit_group import is_prime

DEFAULT_LIMIT = 10_000
_FILTERS = ("slots", "min_slots", "odd_slots", "field_degree")
_LEAST_MODULUS = 16  # HElib's estimate needs a modulus well above the width of the errors
_USUAL_PRIME = 65537  # for a power-of-two ring whose modulus alone is asked about

Row = dict[str, Any]


@dataclass
class _Request:
    """Each field is the setting of its name."""

    m: tuple[int, ...]
    m_max: int | None
    subring: int  # once read: the degree of its slots, or 0 for the whole ring
    p: int
    r: int
    bits: int
    c: int
    log2_modulus: float | None
    security: int
    estimate: str
    bootstrap: bool
    key_weight: int | None
    slots: int | None
    min_slots: int | None
    odd_slots: bool
    field_degree: int | None
    limit: int | None
    details: bool


class _Slotless(NamedTuple):
    """A ring with a plaintext modulus that gives it no slots here: p is not prime, or divides m."""

    m: int
    p: int
    dimension: int


class _Context(NamedTuple):
    on: Ring | _Slotless
    log2_pq: float
    chain: BgvParameters | None = None  # None for a stated modulus
    recrypting: bootstrap.BootstrappableContext | None = None


def rings(**options: Unpack[RingsKeywords]) -> list[Row]:
    """The rings `m`, or those that pass the filters by rising m: slots, HElib's modulus chain and security."""
    asked = _read(options)
    filters = {name: value for name in _FILTERS if (value := getattr(asked, name))}
    most = DEFAULT_LIMIT if asked.limit is None else min(asked.limit or MAX_SUBRING_M, MAX_SUBRING_M)
    if asked.m:
        named = [_ring(m, asked) for m in asked.m]
        return [_described(_named(on, asked, filters), asked, details=True) for on in named[:most]]
    if asked.m_max is None and not (asked.security or asked.bootstrap or filters):
        raise InputError("nothing to look for: give --m M for one ring, or --m-max N or a filter for a list")
    top = (MAX_SUBRING_M if asked.subring else MAX_M) if asked.m_max is None else asked.m_max
    table = sweep(asked.p, top, subring=asked.subring, **filters)
    if not table:
        raise NoFitError(
            f"no ring up to m = {top} has such slots for p = {asked.p}: raise --m-max or relax the filters"
        )
    details = asked.details or most == 1
    if rows := [_described(each, asked, details) for each in itertools.islice(_secure(table, asked), most)]:
        return rows
    largest = ring(int(table.m[table.dimension.argmax()]), asked.p, asked.subring)
    check_key_weight(largest, asked.key_weight)
    if (context := _context(largest, asked)) is None:
        raise NoFitError(
            f"no such ring up to m = {top} can be bootstrapped as asked: raise --m-max or relax the request"
        )
    raise NoFitError(f"no such ring up to m = {top} is secure enough; even {_too_weak(context, asked)}")


def _read(options: Mapping[str, object]) -> _Request:
    """The settings, with the defaults that depend on others. `subring` becomes the degree of its slots."""
    asked = _Request(**read_settings("rings", options))
    given = {name for name, value in options.items() if value is not None}
    if asked.m and asked.m_max is not None:
        raise InputError("--m and --m-max exclude each other: give --m for one ring, or --m-max for a list")
    if asked.bootstrap and asked.subring:
        raise InputError("--bootstrap and --subring exclude each other: HElib has only cyclotomic rings")
    if asked.log2_modulus:
        if asked.bootstrap or given & {"bits", "c"}:
            raise InputError("--log2-modulus stands in for HElib's chain: leave out --bits, --c and --bootstrap")
        if asked.log2_modulus < _LEAST_MODULUS:
            raise InputError(f"the estimates need a --log2-modulus of {_LEAST_MODULUS} or more")
        if "p" not in given and any(m % 2 == 0 for m in asked.m):
            asked.p = _USUAL_PRIME
    if asked.bootstrap:
        asked.bits = asked.bits if "bits" in given else bootstrap.DEFAULT_BITS
        asked.key_weight = asked.key_weight or bootstrap.DEFAULT_WEIGHT
    if not asked.m:
        plaintext_modulus(asked.p, asked.r)
    check_chain(asked.bits, asked.c)
    asked.subring = (asked.field_degree or 1) if asked.subring else 0
    asked.security = asked.security or 0
    return asked


def _ring(m: int, asked: _Request) -> Ring | _Slotless:
    """A stated modulus can be rated whatever the plaintext modulus is."""
    check_conductor(m, asked.subring > 0)
    shares_a_factor = asked.p > 1 and math.gcd(m, asked.p) > 1
    if asked.log2_modulus and not asked.subring and asked.p > 1 and (shares_a_factor or not is_prime(asked.p)):
        if not 1 <= asked.r < MAX_PLAINTEXT_BITS / math.log2(asked.p):
            raise InputError(
                f"the plaintext modulus p^r needs r of 1 or more, and must be below 2^{MAX_PLAINTEXT_BITS}"
            )
        return _Slotless(m, asked.p, int(flint.fmpz(m).euler_phi()))
    if shares_a_factor and asked.p.bit_length() <= MAX_PLAINTEXT_BITS and len(factor(asked.p)) == 1:
        raise InputError(
            f"a factor of p = {asked.p} divides m = {m}, so the ring has no slots: take another m, or rate a modulus "
            "of SEAL's with --log2-modulus"
        )
    plaintext_modulus(asked.p, asked.r)
    return ring(m, asked.p, asked.subring)


def _named(on: Ring | _Slotless, asked: _Request, filters: dict[str, Any]) -> _Context:
    """A ring that was asked for by name is never left out in silence."""
    if asked.key_weight and asked.key_weight > on.dimension:
        raise InputError(f"a key weight of {asked.key_weight} is above the dimension {on.dimension} of m = {on.m}")
    context: _Context | None
    if isinstance(on, _Slotless):
        if filters:
            raise NoFitError(f"m = {on.m} has no slots for p = {on.p}: leave out the filters on slots")
        assert asked.log2_modulus
        context = _Context(on, asked.log2_modulus)
    elif not RingTable.of(on).matching(**filters):
        raise NoFitError(f"m = {on.m} has {on.slots} slots of degree {on.d}, not as asked: search with --m-max")
    elif (context := _context(on, asked)) is None:
        cause = "p^r is too large" if bootstrap.factoring(on) else "its slots have no grid that fits its factors"
        raise NoFitError(f"HElib cannot bootstrap m = {on.m}, as {cause}: list those that it can with --m-max")
    if _level(on, context.log2_pq, asked) < asked.security:
        raise NoFitError(_too_weak(context, asked))
    return context


def _secure(table: RingTable, asked: _Request) -> Iterator[_Context]:
    """The rings that reach the security. Primes are enumerated only where they might."""
    for each in counting(table.where(table.dimension >= (asked.key_weight or 1)), "rating a ring"):
        least = asked.log2_modulus or least_log2_pq(
            each.m, each.phi, each.p, asked.r, asked.bits, asked.c, asked.key_weight
        )
        if _level(each, least, asked) >= asked.security:
            context = _context(each.ring(), asked)
            if context and _level(each, context.log2_pq, asked) >= asked.security:
                yield context


def _level(on: Ring | RingRecord | _Slotless, log2_pq: float, asked: _Request) -> float:
    return security.level_at(on.m, on.dimension, log2_pq, asked.key_weight, asked.estimate)


def _too_weak(context: _Context, asked: _Request) -> str:
    on, weight, least = context.on, asked.key_weight, security.LEAST_HELIB_WEIGHT
    if weight and weight < least and asked.estimate != "lwe":
        advice = f"HElib rates no weight below {least}, so take a --key-weight of {least} or more, or --estimate lwe"
    else:
        smaller = "lower --log2-modulus" if asked.log2_modulus else "lower --bits, raise --c"
        advice = f"{'raise --key-weight, ' if weight else ''}{smaller} or take a larger m"
    return (
        f"m = {on.m} gives {_level(on, context.log2_pq, asked):.2f} bits of security by the {asked.estimate} estimate, "
        f"not {asked.security}: {advice}"
    )


def _context(on: Ring, asked: _Request) -> _Context | None:
    """None if the ring cannot be bootstrapped as asked."""
    request = asked.r, asked.bits, asked.c
    if asked.log2_modulus:
        return _Context(on, asked.log2_modulus)
    if asked.bootstrap:
        found = bootstrap.bootstrappable(on, *request, asked.key_weight or bootstrap.DEFAULT_WEIGHT)
        return _Context(on, found.params.log2_pq, found.params, found) if found else None
    chain = bgv_parameters(ChainRequest(on.m, on.p, *request, asked.key_weight, subring=on.subring))
    return _Context(on, chain.log2_pq, chain)


def _described(context: _Context, asked: _Request, details: bool) -> Row:
    (on, log2_pq, chain, recrypting), weight = context, asked.key_weight
    subring = isinstance(on, Ring) and on.subring > 0
    row: Row = {"m": on.m, "p": on.p, "r": asked.r, "bits": chain and chain.bits, "c": chain and chain.c}
    if isinstance(on, _Slotless):
        row |= {"phi": on.dimension, "d": None, "slots": 0, "gens": [], "ords": [], "native": []}
    else:
        grid = recrypting.factoring if recrypting else on
        row |= {"phi": on.phi, "d": on.d, "slots": on.slots}
        row |= {"gens": list(grid.gens), "ords": list(grid.ords), "native": [int(good) for good in grid.native]}
    row |= {"ctxt_primes": chain and chain.ctxt_primes, "log2_q": chain and chain.log2_q, "log2_pq": log2_pq}
    row["security"] = security.security_helib(on.m, on.dimension, log2_pq, weight)
    row["security_lwe"] = security.security_lwe(on.dimension, log2_pq, weight)
    row |= {"key_weight": weight, "subring": subring, "dimension": on.dimension}
    notes = [security.SUBRING_CAVEAT] if subring else []
    notes += security.sparse_caveats(on.dimension, log2_pq, weight) if weight else []
    if asked.log2_modulus and security.is_power_of_two(on.m) and not weight:
        widths = usual_widths(on.dimension, log2_pq)
        row |= {"depth_bfv": bfv_depth(on.dimension, on.p**asked.r, widths), "bfv_prime_bits": widths}
    if isinstance(on, _Slotless):
        notes.append(f"Slots are listed only for a prime p that does not divide m, so none are for p = {on.p}.")
    if recrypting:
        row |= {"mvec": list(recrypting.factoring.mvec), "recrypted_capacity": recrypting.capacity()}
        notes += ["Recryption may use up all the capacity: raise --bits."] if row["recrypted_capacity"] < 0 else []
    if details and chain and not subring:
        row |= {"digits": chain.digits, "special_primes": chain.special_primes}
        for name, public in (("depth_public", True), ("depth_secret", False)):
            row[f"{name}_safe"], row[name] = depth_range(chain, public) or (None, None)
        row["context_builder"] = recrypting.builder() if recrypting else context_builder(chain)
        row |= {"recryption": bootstrap.RECRYPTION} if recrypting else {}
    return row | {"notes": notes}
