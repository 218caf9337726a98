"""Numbers as people type them, and their divisors."""

import re
from functools import lru_cache
from numbers import Integral, Real

from fhe_common.errors import InputError

MAX_BITS = 4096
_POWER = re.compile(r"([0-9]{1,20})\s*(?:\^|\*\*)\s*([0-9]{1,9})")
_DECIMAL = re.compile(r"[+-]?[0-9]+(?:_[0-9]+)*")
_HEX = re.compile(r"0[xX][0-9a-fA-F]+(?:[_ ][0-9a-fA-F]+)*")


def parse_integer(value: object, what: str) -> int:
    """Read 128, 128.0, "128", "30_269", "2^20" or "0x1b", or a NumPy number. `what` names the value in the error."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, Real) and not isinstance(value, bool) and abs(real := float(value)) <= 2**53 and not real % 1:
        return int(real)
    text = value.strip() if isinstance(value, str) else ""
    power = _POWER.fullmatch(text)
    if len(text) > MAX_BITS // 3 or (power and (int(power[1]).bit_length() - 1) * int(power[2]) > MAX_BITS):
        raise InputError(f"{what} is too large: numbers have at most {MAX_BITS} bits")
    if power:
        return int(int(power[1]) ** int(power[2]))
    if _DECIMAL.fullmatch(text):
        return int(text)
    if _HEX.fullmatch(text):
        return int(text.replace(" ", ""), 16)
    raise InputError(f"{what} must be a whole number such as 128, 30_269 or 2^20, not {str(value)[:40]!r}")


def parse_size(value: object, what: str) -> int:
    """Read bytes from "512MB" or "2.5 GB". Units are powers of 1024, and one is required."""
    size = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,6})?)\s*([kmgt])(?:i?b)?", str(value).strip().lower())
    if not size or not float(size[1]):
        raise InputError(f"{what} must be a size with its unit, such as 512MB or 2.5GB, not {str(value)[:40]!r}")
    return round(float(size[1]) * (1024 << 10 * "kmgt".index(size[2])))


@lru_cache(maxsize=1 << 16)
def factor(n: int) -> tuple[tuple[int, int], ...]:
    """The pairs (prime, exponent) of n, ascending."""
    from flint import fmpz

    return tuple(sorted((int(prime), int(exponent)) for prime, exponent in fmpz(n).factor()))


@lru_cache(maxsize=1 << 16)
def divisors(n: int) -> tuple[int, ...]:
    """In rising order."""
    found = [1]
    for prime, exponent in factor(n):
        found = [divisor * prime**k for divisor in found for k in range(exponent + 1)]
    return tuple(sorted(found))
