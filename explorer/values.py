"""The kinds of value that a setting takes. Each reads what a flag, a study file or a Python caller may give."""

import math
import os
import re
from collections.abc import Callable, Collection
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

from fhe_common.errors import InputError, unknown
from fhe_common.numbers import parse_integer, parse_size

MAX_LISTED = 100  # families, or designs to compare
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Kind(NamedTuple):
    metavar: str
    read: Callable[[object, str], Any]  # takes the value, and what to call it in an error
    choices: Collection[str] = ()


def _within(number: float, what: str, least: float, most: float) -> float:
    if not least <= number <= most:
        wanted = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{what} must be {wanted}, not {str(number)[:40]}")
    return number


def whole(least: float = -math.inf, most: float = math.inf) -> Kind:
    def read(value: object, what: str) -> float:
        from_numpy = isinstance(value, Integral) and not isinstance(value, int)
        return _within(parse_integer(str(value) if from_numpy else value, what), what, least, most)

    return Kind("N", read)


def real(least: float, most: float) -> Kind:
    def read(value: object, what: str) -> float:
        try:
            number = float(str(value))
        except ValueError:  # such as 2^7
            number = parse_integer(value, what)
        return _within(number, what, least, most)

    return Kind("X", read)


def one_of(names: Collection[str]) -> Kind:
    def read(value: object, what: str) -> str:
        if (name := str(value).strip().lower()) not in names:
            raise unknown(what, name, names)
        return name

    return Kind("|".join(names), read, names)


def _float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _seconds(value: object, what: str) -> float:
    if not 0 < (seconds := _float(str(value).strip().lower().removesuffix("s"))) < math.inf:
        raise InputError(f"{what} must be a number of seconds above 0, not {str(value)[:40]!r}")
    return seconds


def _log2(value: object, what: str) -> float:
    if math.isnan(exponent := _float(str(value).strip().removeprefix("2^").removeprefix("2**"))):
        raise InputError(f"{what} is log2 of the blocks, such as 64 or 2^64, not {str(value)[:40]!r}")
    return exponent


def _size(value: object, what: str) -> int:
    """A number counts bytes, and text needs a unit."""
    if isinstance(value, Real) and 1 <= float(value) < math.inf:
        return int(float(value))
    return parse_size(value, what)


def _text(value: object, what: str) -> str:
    if not isinstance(value, str) or len(value) > 2000 or _CONTROL.search(value.strip()):
        raise InputError(f"{what} must be one line of text in quotes, not {str(value)[:40]!r}")
    return value.strip()


def _texts(value: object, what: str) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    if len(items) > MAX_LISTED:
        raise InputError(f"{what} takes at most {MAX_LISTED} names")
    return tuple(dict.fromkeys(_text(item, what) for item in items))


def _yes_or_no(value: object, what: str) -> bool:
    if (text := str(value).strip().lower()) not in ("true", "false", "yes", "no", "1", "0"):
        raise InputError(f"{what} must be true or false, not {text[:40]!r}")
    return text in ("true", "yes", "1")


def _folder(value: object, what: str) -> Path:
    if not isinstance(value, str | os.PathLike) or os.path.isfile(value):
        raise InputError(f"{what} must name a folder, not {str(value)[-80:]!r}")
    return Path(value)


SECONDS, LOG2, SIZE = Kind("SECONDS", _seconds), Kind("LOG2", _log2), Kind("SIZE", _size)
TEXT, NAMES, SWITCH, FOLDER = Kind("TEXT", _text), Kind("NAME", _texts), Kind("", _yes_or_no), Kind("DIR", _folder)


def size_text(size: int) -> str:
    return f"{size / 2**20:.6f}".rstrip("0").rstrip(".") + "MB"
