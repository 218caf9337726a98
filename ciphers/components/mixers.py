"""Fasta's affine layer, for any odd word size and any number of words.

It alternates column parity mixers with word rotations until one input bit can reach every position of a word. After
the first mixer it reaches A = 3·taps + 1 of them. While A < s, word k is rotated by k·h plus a drawn amount below
h = ⌊A/2⌋, another mixer follows, and A grows by (b - 1)·h + 3·taps.
"""

import math
from functools import cache

from ciphers.model.circuit import Amount
from ciphers.model.trace import Tracer, Word, total
from ciphers.sampling.apart import Apart
from ciphers.sampling.draws import Digit, Digits, Uniform
from fhe_common.errors import InputError

Triple = tuple[int, int, int]

MOST_TAPS = 16
_SHORTEST_PERIOD = 9  # shorter ones have too few rotations to keep the words apart


@cache
def mixer_triples(s: int, b: int, taps: int) -> tuple[Triple, ...]:
    """The rotations (r1, r2, r3) that a mixer may draw, r1 varying fastest, each from its own run of `taps` amounts.

    With b odd, a mixer multiplies the parity by X^r1 + X^r2 + X^r3, so that must be coprime to X^s + 1. Where the
    published rule for r3 fails this, the next r3 is tried; a pair (r1, r2) with none is left out.
    """
    from flint import nmod_poly

    x = nmod_poly([0, 1], 2)
    triples = []
    for r2 in range(taps + 1, 2 * taps + 1):
        for r1 in range(1, taps + 1):
            for r3 in (2 * taps + 1 + (2 * r1 + r2 + 1 + j) % taps for j in range(taps)):
                trinomial = x**r1 + x**r2 + x**r3
                if b % 2 == 0 or trinomial.gcd(x.pow_mod(s, trinomial) + 1).degree() == 0:
                    triples.append((r1, r2, r3))
                    break
    if not triples:
        raise InputError(f"no mixer with taps={taps} is invertible at s={s}; raise taps")
    return tuple(triples)


def spreads(s: int, b: int, taps: int, extra_mixers: int) -> list[int]:
    """The h of each word rotation step."""
    steps, reach = [], 3 * taps + 1
    while reach < s:
        steps.append(reach // 2)
        reach += (b - 1) * steps[-1] + 3 * taps
    return steps + [s // 2] * extra_mixers


class Layer:
    """The affine layers of one instance, and how a number selects one of them.

    With `apart`, no two words are rotated alike in every step, modulo s, s/3 or s/5.
    """

    def __init__(self, s: int, b: int, taps: int, extra_mixers: int, apart: bool = False) -> None:
        self.s, self.b, self.taps = s, b, taps
        self.triples = mixer_triples(s, b, taps)
        self.spreads = spreads(s, b, taps, extra_mixers)
        self.mixers = len(self.spreads) + 1
        self.count = len(self.triples) ** self.mixers * math.prod(self.spreads) ** (b - 1)
        self.periods = [s // k for k in (1, 3, 5) if apart and s % k == 0 and s // k >= _SHORTEST_PERIOD]
        if apart and not self.periods:
            raise InputError(f"apart=1 needs words of at least {_SHORTEST_PERIOD} bits, not {s}")

    def mix(self, c: Tracer, words: list[Word], j: int) -> list[Word]:
        """The linear part of layer j."""
        for t in range(self.mixers):
            if t:
                with c.linear("rotate"):
                    words = words[:1] + [words[k].rot(self.shift(j, t, k)) for k in range(1, self.b)]
            with c.linear("mixer"):
                u = total(words)
                theta = total([u, *(u.rot(c.choice(f"mixer{j}.{t}", r)) for r in zip(*self.triples, strict=True))])
                words = [word + theta for word in words]
        return words

    def apply(self, c: Tracer, words: list[Word], j: int) -> list[Word]:
        words = self.mix(c, words, j)
        with c.linear("constant"):
            constants = c.drawn(f"constant{j}", self.b * self.s).split(self.b)
            return [word + constant for word, constant in zip(words, constants, strict=True)]

    def shift(self, j: int, t: int, k: int) -> Amount:
        """The rotation of word k > 0 before mixer t > 0 of layer j."""
        h = self.spreads[t - 1]
        return Amount(f"shift{j}.{t}.{k}", tuple(amount % self.s for amount in range(k * h, (k + 1) * h)))

    def choices(self, j: int) -> list[str]:
        """The names of layer j's choices, step by step. Those of one step are sorted by their amounts."""
        names = []
        for t in range(self.mixers):
            shifts = [self.shift(j, t, k) for k in range(1, self.b)] if t else []
            names += [*(each.choice for each in sorted(shifts, key=lambda each: each.options)), f"mixer{j}.{t}"]
        return names

    def rotations(self, j: int) -> Digits:
        """Layer j's choices, from one number."""
        mixers = [f"mixer{j}.{t}" for t in range(self.mixers)]
        if len(self.triples) == self.taps**2:
            digits = [Digit(name, self.taps, weight) for weight in (1, self.taps) for name in mixers]
        else:
            digits = [Digit(name, len(self.triples)) for name in mixers]
        digits += [Digit(f"shift{j}.{t}.{k}", h) for t, h in enumerate(self.spreads, 1) for k in range(1, self.b)]
        rules = []
        if self.periods:
            steps = range(1, self.mixers)
            words = tuple(tuple(self.shift(j, t, k) if k else None for t in steps) for k in range(self.b))
            rules = [Apart(period, words) for period in self.periods]
        return Digits((self.count - 1).bit_length(), tuple(digits), bool(rules), tuple(rules))

    def constant(self, j: int) -> Uniform:
        return Uniform(f"constant{j}", (self.b * self.s,), 2)
