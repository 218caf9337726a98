"""Design spaces: which members of a family a search may try, given the lane lengths that the rings offer.

A space says nothing about which of them are sound or quick. The round rules and the cost model decide that.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeVar

from ciphers.design import Design, Parameter
from ciphers.family import Family
from ciphers.library import fasta
from ciphers.registry import DesignName, library_families, load_family
from fhe_common.errors import InputError, unknown
from fhe_common.numbers import parse_integer

DEFAULT_FAMILY = "fasta"
BASELINE, BASELINE_M = "fasta", 30269  # the published cipher, on the ring that it was designed for
MAX_COMBINATIONS = 10_000

Parameters = Mapping[str, Parameter]
Values = Mapping[str, Sequence[Parameter]]
Build = TypeVar("Build", bound=Callable[..., Design])

_GROUPS = {"yux": ("yu2x", "yupx")}
_WORDS = (*range(3, 11), 12, 13, 16, 17, 21, 25, 33)  # more would gain a few per cent, at twice the latency
_TAPS = (3, 5, 8)
_MOST_MIXERS = 6  # unless the word is too long to be covered by so few
_HOISTED = 0.6  # the share of a key switch that each of several rotations of one word costs


class Sketch(NamedTuple):
    """A cipher of χ and mixers as bare numbers, which are far quicker to judge than its circuit."""

    key_bits: int
    word: int
    log2_layers: float
    thetas: tuple[tuple[int, ...], ...]  # for each mixer, the polynomials that it may draw
    shifts: tuple[tuple[tuple[int, ...], ...], ...]  # for each word: before each mixer, and after the last


@dataclass(frozen=True, eq=False)
class Outline:
    """A design with its rounds left open. Its variants cost about the same, and the earlier ones are plainer."""

    family: Family
    variants: tuple[Parameters, ...]
    least_rounds: int | None  # None: the variants fix the rounds
    lane: int | None = None  # a lane of bit slots that its words fill exactly; None: any ring may do
    words: int = 1
    switches: float = 0.0  # key switches in a round, roughly; it only orders the search among lanes
    sketch: Callable[[Parameters], Sketch] | None = None

    def design(self, variant: Parameters, rounds: int | None) -> Design:
        return self.family(**variant, **({} if self.least_rounds is None or rounds is None else {"rounds": rounds}))


def search_values(**values: Iterable[Parameter]) -> Callable[[Build], Build]:
    """Decorator, to go under @family: the values that a search tries for each parameter."""

    def declare(build: Build) -> Build:
        vars(build)["search_values"] = {
            name: list(itertools.islice(each, MAX_COMBINATIONS + 1)) for name, each in values.items()
        }
        return build

    return declare


def outlines(name: str, listed: Values, security: int, bit_lanes: Callable[[Design], Sequence[int]]) -> list[Outline]:
    """The space of a family. `listed` replaces its own values; `bit_lanes` gives the lengths on offer to a design."""
    return [
        outline
        for family, values in family_members(name, listed)
        for outline in _SPACES.get(family.name, _declared)(_Choices(family, values, security, bit_lanes))
    ]


def family_members(name: str, listed: Values) -> list[tuple[Family, Values]]:
    """The families that a name stands for, each with its values. Raises InputError for a wrong name or value."""
    known = library_families()
    if name.lower() not in (*known, *_GROUPS) and not DesignName.parse(name).file:
        raise unknown("family", name, [*known, *_GROUPS])
    members = [load_family(each) for each in _GROUPS.get(name.lower(), [name])]
    for key in listed:
        if not any(key in family.defaults for family in members):
            raise unknown(f"parameter of {name}", key, {each for family in members for each in family.defaults})
    members = [family for family in members if set(listed) <= set(family.defaults)]
    if not members:
        raise InputError(f"no one family of {name} has all of {', '.join(listed)}; give each its own --family")
    return [(each, _checked(each, {**getattr(each.build, "search_values", {}), **listed})) for each in members]


def _checked(family: Family, values: Values) -> Values:
    if math.prod(map(len, values.values())) > MAX_COMBINATIONS:
        raise InputError(f"{family.name} is given more than {MAX_COMBINATIONS} combinations of values; list fewer")
    checked: dict[str, list[Parameter]] = {}
    for key, options in values.items():
        if key not in family.defaults:
            raise unknown(f"parameter of {family.name}", key, family.defaults)
        numeric = isinstance(family.defaults[key], int)
        read = (parse_integer(each, f"{key} of {family.name}") if numeric else str(each) for each in options)
        checked[key] = list(dict.fromkeys(read))
    return checked


@dataclass(frozen=True)
class _Choices:
    family: Family
    listed: Values
    security: int
    bit_lanes: Callable[[Design], Sequence[int]]

    def numbers(self, name: str, own: Iterable[int]) -> list[int]:
        return [int(each) for each in self.listed.get(name, list(own))]

    def completed(self, **own: Parameter) -> Iterator[Parameters]:
        """`own`, with each combination of the values that are listed for other parameters."""
        others = {key: options for key, options in self.listed.items() if key not in own}
        level = {"security": self.security} if "security" in self.family.defaults else {}
        for combination in itertools.product(*others.values()):
            yield level | own | dict(zip(others, combination, strict=True))

    def least_rounds(self, own: int | None) -> int | None:
        return own if "rounds" in self.family.defaults and "rounds" not in self.listed else None

    def on_any_ring(self, least_rounds: int | None, **own: Parameter) -> list[Outline]:
        return [Outline(self.family, (each,), self.least_rounds(least_rounds)) for each in self.completed(**own)]


def _declared(choices: _Choices) -> list[Outline]:
    """Where no space is known, the family's own rounds are the least."""
    rounds = choices.family.defaults.get("rounds")
    return choices.on_any_ring(rounds if isinstance(rounds, int) else None)


def _fasta(choices: _Choices) -> Iterator[Outline]:
    lanes = [s for s in choices.bit_lanes(choices.family()) if s % 2 and 3 * _TAPS[0] < s <= 2**16]
    for s, b in itertools.product(choices.numbers("s", lanes), choices.numbers("b", _WORDS)):
        fewest = 2 * choices.security // max(1, s) + 1
        key_words = choices.numbers("key_words", sorted({min(b, each) for each in (fewest, 2 * fewest, b)}))
        if b < fewest and "s" not in choices.listed and "b" not in choices.listed:
            continue
        groups: dict[tuple[Parameter, ...], list[Parameters]] = defaultdict(list)
        for taps in choices.numbers("taps", [each for each in _TAPS if 3 * each < s] or [1]):
            covering = len(fasta.spreads(s, b, taps, 0)) + 1 if b > 1 and taps > 0 else 1
            for extra in choices.numbers("extra_mixers", range(max(0, _MOST_MIXERS - covering) + 1)):
                for words in key_words:
                    for variant in choices.completed(s=s, b=b, key_words=words, taps=taps, extra_mixers=extra):
                        groups[covering + extra, *(variant[key] for key in choices.listed)].append(variant)
        for (count, *_), variants in groups.items():
            mixers = int(count)
            switches = _HOISTED * (3 * mixers + 2 * b) + (mixers - 1) * (b - 1) + 1.5 * b
            lane = s if s in lanes else None
            yield Outline(choices.family, tuple(variants), choices.least_rounds(4), lane, b, switches, _fasta_sketch)


def _fasta_sketch(parameters: Parameters) -> Sketch:
    s, b, key_words, taps, extra = (int(parameters[key]) for key in ("s", "b", "key_words", "taps", "extra_mixers"))
    return _fasta_layers(s, b, taps, extra)._replace(key_bits=key_words * s)


@lru_cache(maxsize=64)
def _fasta_layers(s: int, b: int, taps: int, extra_mixers: int) -> Sketch:
    layer, still = fasta.Layer(s, b, taps, extra_mixers), ((0,),) * b
    thetas = tuple(1 ^ 1 << r1 % s ^ 1 << r2 % s ^ 1 << r3 % s for r1, r2, r3 in layer.triples)
    steps = (((0,), *(tuple(range(k * h % s, k * h % s + h)) for k in range(1, b))) for h in layer.spreads)
    return Sketch(0, s, math.log2(layer.count), (thetas,) * layer.mixers, (still, *steps, still))


def _rasta(choices: _Choices) -> Iterator[Outline]:
    lanes = [n for n in choices.bit_lanes(choices.family()) if n % 2 and 2 * choices.security < n <= 2**13]
    for n in choices.numbers("n", lanes):
        switches = 2 * math.sqrt(abs(n)) + n / 8  # baby and giant steps, and a diagonal for each bit
        for variant in choices.completed(n=n):
            yield Outline(choices.family, (variant,), choices.least_rounds(4), n if n in lanes else None, 1, switches)


def _lowmc(choices: _Choices) -> Iterator[Outline]:
    k = choices.security
    for n in choices.numbers("n", (3 * math.ceil(k / 3), 2 * k)):
        for m, key in itertools.product(choices.numbers("m", (n // 3, max(1, n // 4 - 1))), choices.numbers("k", [k])):
            yield from choices.on_any_ring(2, n=n, m=m, k=key)


def _yu2x(choices: _Choices) -> Iterator[Outline]:
    """Never fewer rounds than the designers' 12."""
    for n in choices.numbers("n", (n for n in range(8, 17) if 16 * n >= choices.security)):
        yield from choices.on_any_ring(12, n=n)


def _pasta(choices: _Choices) -> Iterator[Outline]:
    for t in choices.numbers("t", (32, 64, 128, 256)):
        yield from choices.on_any_ring(3, t=t)


_SPACES: dict[str, Callable[[_Choices], Iterable[Outline]]] = {
    "fasta": _fasta,
    "rasta": _rasta,
    "lowmc": _lowmc,
    "yu2x": _yu2x,
    "pasta": _pasta,
}
