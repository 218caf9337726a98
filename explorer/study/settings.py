"""A study's settings. Flags, study files and `explorer.explore` all come through `read_setting`."""

import math
import os
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from fhe_common.errors import InputError, unknown
from fhe_common.numbers import parse_integer, parse_size
from search.spaces.outlines import DEFAULT_FAMILY

MAX_LISTED = 100  # families, or designs to compare
_MAX_RANGE = 10_000
_SLOWER = 10  # what another back end than the built-in one, or another family, does to the default limit on latency
_FAMILY = re.compile(r"(.+?\.py(?:\s*:[^:=]*(?=:|$))?|[^:]*)(?::(.*))?", re.IGNORECASE | re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_LIMITS = ("max_latency", "max_memory", "max_key_size")


@dataclass(frozen=True)
class Settings:
    name: str = ""
    security: int = 128
    estimate: str = "min"
    insecure: bool = False
    spare_bits: int = 200
    spare_depth: int = 0
    margin: int = 1
    log2_layers: int = 62
    max_latency: float | None = None  # None: see `latency_limit`
    max_memory: int | None = None
    max_key_size: int | None = None
    families: tuple[str, ...] = ()  # none: the default family
    compare: tuple[str, ...] = ()
    baseline: str | None = None  # None: the default baseline, on its own ring
    baseline_m: int | None = None
    m_max: int = 140_000
    candidates: int = 10_000
    solver_time: int | None = None
    measure: int = 3
    backend: str | None = None  # None: the default back end
    threads: int = 1
    seed: int | None = None
    time_limit: float = 7200.0

    @classmethod
    def read(cls, given: Mapping[str, object]) -> "Settings":
        """None stands for a setting that was left out."""
        read = dict(read_setting(key, value) for key, value in given.items() if value is not None)
        if "spare_depth" in read:
            read.setdefault("spare_bits", 0)
        return cls(**read)

    @property
    def latency_limit(self) -> float:
        """The defaults keep a study to minutes, and grow with the rings that higher levels need."""
        other_families = any(split_family(each)[0].lower() != DEFAULT_FAMILY for each in self.families)
        slower = _SLOWER ** ((self.backend != "builtin") + other_families)
        return self.max_latency or float(30 * slower * max(1, self.security / 128) ** 2)

    @property
    def memory_limit(self) -> int:
        return self.max_memory or max(int(4 * 2**30 * max(1, self.security / 128)), 2 * (self.max_key_size or 0))

    @property
    def solver_seconds(self) -> int:
        return (60 if self.measure else 10) if self.solver_time is None else self.solver_time

    def as_dict(self) -> dict[str, Any]:
        plain = {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()}
        limits = dict(zip(_LIMITS, (self.latency_limit, self.memory_limit, self.max_key_size), strict=True))
        filled = {"solver_time": self.solver_seconds, "limits": limits}
        return {key: value for key, value in plain.items() if key not in _LIMITS} | filled

    def command(self) -> str:
        """The command line that makes the same study. An absolute path is cut to its last part."""
        words = ["fhe-explorer", "explore"]
        for field in fields(self):
            value = getattr(self, field.name)
            if value == field.default and field.name not in ("security", "spare_bits"):
                continue
            flag = "--family" if field.name == "families" else f"--{field.name.replace('_', '-')}"
            for each in value if isinstance(value, tuple) else [value]:
                words += [flag] if each is True else [flag, _flag_text(field.name, each)]
        return shlex.join(words)


def _flag_text(name: str, value: Any) -> str:
    if name in ("max_memory", "max_key_size"):
        return f"{value / 2**20:.6f}".rstrip("0").rstrip(".") + "MB"
    if isinstance(value, str) and os.path.isabs(value) and (end := value.lower().find(".py")) > 0:
        return os.path.basename(value[:end]) + value[end:]
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def split_family(text: str) -> tuple[str, dict[str, list[str | int]]]:
    """Read `fasta:s=75/105,b=5..9` as a family's name and the values to try."""
    match = _FAMILY.fullmatch(text.strip())
    assert match is not None
    listed: dict[str, list[str | int]] = {}
    for item in filter(str.strip, (match[2] or "").split(",")):
        key, _, values = (part.strip() for part in item.partition("="))
        key = key if ".py" in match[1].lower() else key.lower()
        options = [each.strip() for each in values.split("/")]
        if not key or not all(options):
            raise InputError(f"write the values to try as in fasta:s=75/105,b=5..9; not {item.strip()[:40]!r}")
        if key in listed:
            raise InputError(f"the parameter {key[:40]!r} is given twice")
        listed[key] = [value for option in options for value in _expanded(option, key)]
    return match[1].strip(), listed


def _expanded(option: str, key: str) -> list[str | int]:
    first, dots, last = option.partition("..")
    if not dots:
        return [option]
    low, high = parse_integer(first, key), parse_integer(last, key)
    if not 0 <= high - low < _MAX_RANGE:
        raise InputError(f"the range {option[:40]} of {key} must rise, and have at most {_MAX_RANGE} values")
    return list(range(low, high + 1))


Reader = Callable[[object, str], Any]


def _whole(least: int, most: int) -> Reader:
    def read(value: object, what: str) -> int:
        number = parse_integer(value, what)
        if not least <= number <= most:
            raise InputError(f"{what} must be from {least} to {most}, not {str(number)[:40]}")
        return number

    return read


def _seconds(value: object, what: str) -> float:
    try:
        seconds = float(re.sub(r"\s*s$", "", str(value).strip().lower()))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise InputError(f"{what} must be a number of seconds above 0, not {str(value)[:40]!r}")
    return seconds


def _size(value: object, what: str) -> int:
    """A bare number counts bytes, and is refused if it is so small that a unit must have been forgotten."""
    return value if isinstance(value, int) and value >= 2**20 else parse_size(value, what)


def _text(value: object, what: str) -> str:
    if not isinstance(value, str) or len(value) > 2000 or _CONTROL.search(value.strip()):
        raise InputError(f"{what} must be one line of text in quotes, not {str(value)[:40]!r}")
    return value.strip()


def _texts(value: object, what: str) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    if len(items) > MAX_LISTED:
        raise InputError(f"{what} takes at most {MAX_LISTED} names")
    return tuple(dict.fromkeys(_text(item, what) for item in items))


def _families(value: object, what: str) -> tuple[str, ...]:
    names = _texts(value, what)
    for name in names:
        split_family(name)
    return names


def _one_of(*names: str) -> Reader:
    def read(value: object, what: str) -> str:
        if (name := str(value).strip().lower()) not in names:
            raise unknown(what, name, names)
        return name

    return read


def _yes_or_no(value: object, what: str) -> bool:
    if (text := str(value).strip().lower()) not in ("true", "false", "yes", "no"):
        raise InputError(f"{what} must be true or false, not {text[:40]!r}")
    return text in ("true", "yes")


_READERS: dict[str, Reader] = {
    "name": _text,
    "security": _whole(1, 256),
    "estimate": _one_of("helib", "lwe", "min"),
    "insecure": _yes_or_no,
    "spare_bits": _whole(0, 20_000),
    "spare_depth": _whole(0, 1000),
    "margin": _whole(0, 32),
    "log2_layers": _whole(0, 1024),
    "max_latency": _seconds,
    "max_memory": _size,
    "max_key_size": _size,
    "families": _families,
    "compare": _texts,
    "baseline": _text,
    "baseline_m": _whole(3, 2**20),
    "m_max": _whole(3, 2**20),
    "candidates": _whole(1, 200_000),
    "solver_time": _whole(0, 10**7),
    "measure": _whole(0, 1000),
    "backend": _one_of("helib", "builtin", "seal"),
    "threads": _whole(1, 256),
    "seed": _whole(0, 2**64 - 1),
    "time_limit": _seconds,
}
SETTING_NAMES = tuple(_READERS)


def setting_name(key: str) -> str:
    """`Spare-Bits` is `spare_bits`, and `family` is `families`."""
    name = re.sub(r"[-\s]+", "_", key.strip().lower())
    return "families" if name == "family" else name


def read_setting(key: str, value: object) -> tuple[str, Any]:
    if (name := setting_name(key)) not in _READERS:
        raise unknown("setting", key, _READERS)
    return name, _READERS[name](value, name)
