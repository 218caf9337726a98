"""The cost of each attack on a generator with fixed layers, and the cheapest that an attacker can afford."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from analysis.finding import Request
from analysis.fixed_layers import unknowns
from analysis.fixed_layers.equations import Equations, equations_of
from analysis.fixed_layers.generator import Generator
from analysis.structure.counting import log2_binomial, log2_monomials, log2_roots, monomials

_MOST_GUESSED_BITS = 256  # Key elements are guessed, and entries of a diagonal are fixed, up to so many bits.
_MOST_GUESSES = 32
_XL_STEPS = 32  # XL raises the degree so many times by one, and then to nearly twice its value in as many steps.
_GENEROUS_XL = 8  # A generous count lets XL go on to this multiple, as if its equations stayed independent.
_LOG2_EVENTS = 6  # So many expected zeros tell a count that doubles, or vanishes, from chance.


@dataclass(frozen=True)
class Limits:
    """What the attacker can afford. Time is bounded by 2^level, and data is in blocks."""

    level: float
    log2_blocks: float
    omega: float = 2.0
    chooses_nonces: bool = True
    log2_blocks_for_outputs: float = 0.0  # A larger limit, for the equations that every block gives.
    generous: bool = False  # Whether the attacker is also granted gains that we can neither show nor rule out.

    @classmethod
    def of(cls, request: Request) -> "Limits":
        return cls(request.level, request.log2_blocks, request.omega, request.allows("chosen-plaintext"))

    def granting(self, bits: float) -> "Limits":
        """For a floor under the counts: so many more bits of time, any data, and every doubtful gain."""
        return replace(self, level=self.level + bits, log2_blocks=math.inf, generous=True)

    def blocks_for(self, equations: Equations) -> float:
        return max(self.log2_blocks, self.log2_blocks_for_outputs if equations.when == "always" else 0)


@dataclass(frozen=True)
class Count:
    """One attack. Its data is in blocks, and its time includes any search of nonces."""

    attack_class: str
    method: str
    log2_time: float
    log2_data: float
    log2_unknowns: float | None = None
    log2_nonces: float | None = None  # Those that the attacker searches. None if any will do.


def cheapest(generator: Generator, limits: Limits) -> Count | None:
    return next(iter(cheapest_of_each_class(generator, limits)), None)


@lru_cache(maxsize=4096)
def cheapest_of_each_class(generator: Generator, limits: Limits) -> tuple[Count, ...]:
    """The cheapest comes first."""
    found: dict[str, Count] = {}
    for count in sorted(counts(generator, limits), key=lambda count: (count.log2_time, count.log2_data)):
        found.setdefault(count.attack_class, count)
    return tuple(found.values())


def counts(generator: Generator, limits: Limits) -> Iterator[Count]:
    """The attacks that fit the data limit and the attack model, whatever their time."""
    yield from (count for count in _without_equations(generator, limits) if count.log2_data <= limits.log2_blocks)
    for equations in equations_of(generator):
        found = [*_by_structure(generator, equations, limits), *_by_xl(generator, equations, limits)]
        if equations.when == "always":
            found += [*_by_counter(generator, equations, limits.omega), *_by_roots(generator, equations)]
        for count in found:
            if count.log2_data <= limits.blocks_for(equations) and (count.log2_nonces is None or limits.chooses_nonces):
                yield count


def _without_equations(generator: Generator, limits: Limits) -> Iterator[Count]:
    ending, bits, kind = generator.ending, math.log2(generator.q), "undoing the rounds"
    if (hidden := generator.undone_by) is not None:
        method = f"undoing every round, after a guess of the {hidden * bits:.0f} bits that hide the last state"
        yield Count(kind, method, hidden * bits, 1)
        if hidden and (degree := generator.backward_degree):
            method = f"undoing every round, as a polynomial of degree {degree} in the {hidden} hidden elements"
            yield Count(kind, f"{method}, all but one or two of them guessed", log2_roots(hidden, degree, bits), 1)
            size = log2_monomials(2 * hidden, degree, generator.q)
            yield Count(kind, f"{method} of each of two blocks", limits.omega * size, 1, size)
    if generator.zeros_are_drawn and limits.chooses_nonces and ending.key in ("none", "scaled"):
        yield _with_zeros_anywhere(generator)
    if ending.key == "none" and math.gcd(ending.exponent, generator.q - 1) > 1:
        kind = "distinguishers"
        if ending.single_powers:
            yield Count(kind, "a distinguisher: an output is always a power residue", _LOG2_EVENTS, _LOG2_EVENTS)
        elif ending.paired_powers:
            data = _LOG2_EVENTS + bits - math.log2(ending.paired_powers)
            method = "a distinguisher: a sum of two powers that are no bijections is zero too often, or never"
            yield Count(kind, method, _LOG2_EVENTS + bits, max(0.0, data))


def _with_zeros_anywhere(generator: Generator) -> Count:
    """One block in which some key elements meet only zeros. The others are guessed, or found as roots."""
    n, bits, degree = generator.key_elements, math.log2(generator.q), generator.degree(len(generator.rounds))
    diagonals = sum(each.scaled for each in generator.rounds) + (generator.ending.key == "scaled")

    def count(zeros: int) -> Count:
        nonces = max(0.0, diagonals * zeros * bits - log2_binomial(n, zeros))
        rest = min((n - zeros) * bits, log2_roots(n - zeros, degree, bits))
        method = f"a search of the other key elements, at a nonce whose diagonals are zero at {zeros} of them"
        return Count("finding roots", method, max(nonces, rest), 1, None, nonces)

    return min(map(count, range(n)), key=lambda each: each.log2_time)


def _solved(
    generator: Generator,
    equations: Equations,
    limits: Limits,
    how: str,
    size: int,
    *,
    needed: int | None = None,
    places: int | None = None,
    guesses: int = 0,
    fixed: int = 0,
) -> Count:
    """The attack that solves for `size` unknowns, from `needed` equations at `places` of each block."""
    bits, places = math.log2(generator.q), places or equations.places
    data = equations.log2_blocks(generator.q, needed or size, places)
    hiding = max(0, equations.multipliers - guesses)
    nonces = data + hiding * bits if hiding or fixed else None
    if equations.when == "round keys":  # A birthday search for multipliers that are proportional outside the guess.
        nonces = max(data, (data + (equations.multipliers - 1 - guesses) * bits - math.log2(equations.pairings)) / 2)
    if nonces is not None:  # A generous count lets each block have its zeros in other places.
        anywhere = limits.generous and generator.zeros_are_drawn
        nonces += fixed * bits - (log2_binomial(generator.key_elements, fixed) if anywhere else 0)
    work = (guesses + equations.guessed) * bits + max(limits.omega * math.log2(size), data + math.log2(places))
    method = f"{how} on equations from {equations.source}"
    if guesses:
        method += f", with {guesses} of the key's elements guessed"
    if fixed and generator.zeros_are_drawn:
        method += f", at nonces whose first diagonal is zero in the same {fixed} places"
    elif fixed:
        method += (
            f", at nonces that agree in {fixed} entries of the first diagonal (in the attacker's favour, we assume "
            f"that this removes {fixed} key elements from the equations)"
        )
    kind = "removing the last layer" if equations.depth < len(generator.rounds) else "linearization and XL"
    return Count(kind, method, max(work, nonces or 0.0), data, math.log2(size), nonces)


def _most_guesses(generator: Generator) -> int:
    return min(generator.key_elements - 1, _MOST_GUESSES, math.ceil(_MOST_GUESSED_BITS / math.log2(generator.q)))


def _by_structure(generator: Generator, equations: Equations, limits: Limits) -> Iterator[Count]:
    """Linearization, where fewer monomials occur than the degree allows."""
    depth = equations.depth
    dense = unknowns.dense(generator, depth)
    if (size := unknowns.sparse(generator, depth)) < dense:
        yield _solved(generator, equations, limits, "linearization, in the few monomials that occur,", size)
    if (size := unknowns.twisted(generator, depth)) < dense:
        yield _solved(generator, equations, limits, "linearization, with Frobenius maps taken as linear,", size)
    if equations.when == "always" and equations.multipliers:
        size = dense + monomials(equations.multipliers, (generator.q - 1) // generator.ending.exponent, generator.q)
        how = "linearization, with each root written as a polynomial in the last round key,"
        yield _solved(generator, replace(equations, multipliers=0), limits, how, size)
    for places in {min(2**i, equations.places) for i in range(equations.places.bit_length() + 1)}:
        if (size := unknowns.after_sums(generator, depth, places)) < dense and equations.when in ("always", "equal"):
            how = "linearization, after sums over blocks have cancelled the high degrees,"
            yield _solved(generator, equations, limits, how, size, places=places)
    if equations.when != "round keys" and generator.is_keyed_again:
        for fixed in range(1, min(generator.diagonal, _most_guesses(generator) + 1)):
            size = unknowns.with_zeros(generator, depth, fixed)
            yield _solved(generator, equations, limits, "linearization", size, fixed=fixed)


def _by_xl(generator: Generator, equations: Equations, limits: Limits) -> Iterator[Count]:
    """Linearization in all monomials, and XL, which takes fewer equations and more time.

    A guess removes a key element. So does a search of nonces for an entry of the diagonal, if the key enters only once.
    If it enters again, that element only loses the first layer's degree e, and a generous count divides the unknowns
    by e. Only the counts that improve on those before them are given.
    """
    q, degree, most = generator.q, generator.real_degree(equations.depth), _most_guesses(generator)
    most_guesses = min(most, equations.multipliers - 1) if equations.when == "round keys" else most
    searches = limits.chooses_nonces and (limits.generous or not generator.is_keyed_again)
    searchable, reach = min(most, generator.diagonal) if searches else 0, _GENEROUS_XL if limits.generous else 2
    bits, best = math.log2(q), limits.level if limits.generous else math.inf
    least_bits = bits - math.log2(generator.key_elements) if limits.generous else bits  # Of a search for one entry.
    for guesses in range(most_guesses + 1):
        for fixed in range(min(searchable, generator.key_elements - guesses - 1) + 1):
            late = fixed if generator.is_keyed_again else 0
            n = generator.key_elements - guesses - fixed + late
            end = max(degree + 1, min(reach * degree, n * (q - 1)))
            near = min(end, degree + _XL_STEPS)
            for raised in (*range(degree, near), *range(near, end, -(-degree // _XL_STEPS))):
                size = -(-monomials(n, raised, q) // generator.rounds[0].degree ** late)
                if max(fixed * least_bits, guesses * bits + limits.omega * math.log2(size)) >= best:
                    break
                how = "linearization" if raised == degree else f"XL at degree {raised}"
                needed = unknowns.xl_equations(q, n, degree, raised)
                if equations.log2_blocks(q, needed, equations.places) <= limits.blocks_for(equations):
                    count = _solved(
                        generator, equations, limits, how, size, needed=needed, guesses=guesses, fixed=fixed
                    )
                    if count.log2_time < best and (count.log2_nonces is None or limits.chooses_nonces):
                        best = count.log2_time
                        yield count
                    if count.log2_nonces is None:
                        break


def _by_roots(generator: Generator, equations: Equations) -> Iterator[Count]:
    n, degree = generator.key_elements, generator.real_degree(equations.depth)
    method = f"finding roots of equations from {equations.source}, with all but one or two key elements guessed"
    data = max(0.0, math.log2((n + 1) / equations.places))
    if degree < generator.q:
        yield Count("finding roots", method, log2_roots(max(1, n), degree, math.log2(generator.q)), data)


def _by_counter(generator: Generator, equations: Equations, omega: float) -> Iterator[Count]:
    """If the draws are affine in the block number, the outputs have a low degree in it too."""
    degree, source, kind = generator.degree(equations.depth), equations.source, "sums over a counter"
    method = f"a distinguisher: the draws are a counter, so a sum over blocks of {source} is zero"
    if degree + 2 <= 2**generator.line_bits:
        yield Count(kind, method, math.log2(degree + 2), math.log2(degree + 2))
    if degree < generator.counter_bits:
        yield Count(kind, method, degree + 1, degree + 1)
    if any(each.scaled for each in generator.rounds):
        return
    for bits in range(1, min(generator.counter_bits + 1, degree)):
        size = log2_monomials(generator.key_elements, degree - bits, generator.q)
        data = bits + max(0.0, size - math.log2(equations.places))
        how = f"linearization of {source}, summed over {bits} bits of a counter, each of which costs them a degree"
        # Each equation is interpolated from such sums.
        yield Count(kind, how, max(omega * size, data + size), data, size)
