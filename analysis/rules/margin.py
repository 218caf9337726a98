"""The margin that the round rules give, without a solver. It speaks of those rules' attacks only."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from itertools import takewhile
from typing import Any, get_args

from analysis.degree.word_degree import longest_zero_sum
from analysis.finding import LEAST_LOG2_LAYERS as LEAST_LOG2_LAYERS
from analysis.finding import LEAST_MARGIN as LEAST_MARGIN
from analysis.finding import MOST_ROUNDS, Request, Unsupported, chosen_text_model
from analysis.fixed_layers.attacks import Limits
from analysis.fixed_layers.generator import generator_of, has_fixed_layers
from analysis.fixed_layers.rule import reach_of
from analysis.keystream.key_paths import hidden_bits, last_keyed_layer
from analysis.layers.invertibility import judged_layers
from analysis.networks.target import block_bits
from analysis.rules import chi as round_rule
from analysis.rules import lowmc, periodic
from analysis.rules.chi import Attacker
from analysis.rules.chi_cipher import ChiCipher, chi_cipher
from analysis.rules.key_guessing import on_word_degrees
from analysis.rules.premises import has_low_degree_sboxes, inverts_twice_a_round, partial_sboxes
from analysis.rules.prime import prime_cipher
from analysis.structure.cipher import counted_rounds, low_degree_structure, structure_of
from analysis.structure.reduced import NoSuchRoundsError, with_rounds
from ciphers.design import Design, Direction
from fhe_common.numbers import divisors

ROUNDS_TO_SPARE = 2  # beyond the longest attack on a zero sum

_SHORT_INVERSE = 8  # Up to this degree, undoing a layer gives the best equations on as few as five rounds.


@dataclass(frozen=True)
class Margin:
    """`reasons` says why a design does not pass; `notes` say what the rule assumes. Without a rule it does not pass."""

    rule: str | None
    rounds: int
    rounds_attacked: int | None = None
    recommended_rounds: int | None = None  # None: no number of rounds passes
    log2_layers: float | None = None  # None unless layers are drawn by rotation amounts
    reasons: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    gap: str | None = None  # why the rule cannot clear these rounds, although it finds no fault with them

    @property
    def margin_rounds(self) -> int | None:
        return None if self.rounds_attacked is None else self.rounds - self.rounds_attacked

    @property
    def passes(self) -> bool:
        return not self.reasons and not self.gap

    def as_dict(self) -> dict[str, Any]:
        listed = {"reasons": list(self.reasons), "notes": list(self.notes)}
        return asdict(self) | listed | {"margin_rounds": self.margin_rounds, "passes": self.passes}


def quick_margin(
    design: Design,
    security: int,
    keys: int = 1,
    least_margin: int = LEAST_MARGIN,
    least_log2_layers: float = LEAST_LOG2_LAYERS,
) -> Margin:
    """The margin of a design, of which `keys` copies with independent keys run under the same public values."""
    return rule_margin(
        Request(design, security=security, keys=keys, least_margin=least_margin, least_log2_layers=least_log2_layers)
    )


def rule_margin(request: Request) -> Margin:
    if own := at_own_level(request):
        found = rule_margin(own)
        reasons = (too_short(request), *found.reasons)
        return replace(found, recommended_rounds=None, reasons=reasons) if found.rule else found
    design, structure = request.design, low_degree_structure(request.design)
    margin = next(filter(None, (rule(request) for rule in _RULES)), None)
    if margin is None:
        why = "no round rule, which is a formula for the rounds that a cipher needs, is known for this kind of cipher"
        return Margin(None, counted_rounds(design), reasons=(why,))
    flaws = []  # that no number of rounds mends
    if short := short_key(request):
        flaws.append(short)
    if design.kind == "stream":
        with suppress(Unsupported):
            singular = {each.inverse.form for each in structure_of(design).sboxes if each.inverse.exists is False}
            flaws += [f"a non-linear layer is not invertible: it has {form}" for form in sorted(singular)]
    if structure is not None and margin.rule != "fixed layers":
        if (hidden := hidden_bits(structure, math.ceil(request.level))) < request.level:
            how = f"only {hidden:.0f} bits hide the last state" if hidden else "the key is not added at the end"
            if keyed := last_keyed_layer(structure):  # the rounds after it are undone for free
                margin = replace(margin, rounds_attacked=(margin.rounds_attacked or 0) + margin.rounds - keyed)
            else:
                flaws.append(f"{how}, so the rounds can be undone from the keystream")
                margin = replace(margin, rounds_attacked=MOST_ROUNDS)
    elif design.kind == "block":
        for part, verdict in judged_layers(structure_of(design)).items():
            if verdict.invertible is None:
                note = f"A layer of round {part.round} was not shown to be invertible"
                margin = replace(margin, notes=(*margin.notes, note))
            elif not verdict.invertible:
                flaws.append(f"a layer of round {part.round} is not invertible: {verdict.how}")
                margin = replace(margin, rounds_attacked=design.rounds)
                break
    if margin.log2_layers is not None and margin.log2_layers < request.least_log2_layers:
        flaws.append(f"it has 2^{margin.log2_layers:.1f} linear layers, fewer than 2^{request.least_log2_layers:g}")
    if flaws:
        margin = replace(margin, recommended_rounds=None)
    elif margin.recommended_rounds:
        with_margin = (margin.rounds_attacked or 0) + request.least_margin
        margin = replace(margin, recommended_rounds=max(margin.recommended_rounds, with_margin))
    if (margin.margin_rounds or 0) < request.least_margin:
        flaws.append(short_margin(margin.rounds_attacked or 0, margin.rounds, request))
    return replace(margin, reasons=(*dict.fromkeys(flaws), *margin.reasons))


def short_key(request: Request) -> str | None:
    bits = request.design.key.length * math.log2(request.design.key.domain.size)
    return f"a search of the {bits:.0f}-bit key takes less than 2^{request.level:.1f}" if bits < request.level else None


def at_own_level(request: Request) -> Request | None:
    """The request for one key at the design's own level, if its key suits that level but not the one asked for.

    Against a search of the key every round falls, which says nothing of the rounds. So they are judged on these terms.
    """
    own = replace(request, security=None, keys=1)
    return own if not request.design.keyless and short_key(request) and not short_key(own) else None


def too_short(request: Request) -> str:
    return (
        f"its key is too short for this level: {short_key(request)}. Its margin is given at its own level of "
        f"{request.design.security} bits, under one key"
    )


def short_margin(attacked: int, rounds: int, request: Request) -> str:
    return (
        f"{min(attacked, rounds)} of its {rounds} rounds are attacked, and a design must have at least "
        f"{request.least_margin} beyond those"
    )


def _layer_failures(cipher: ChiCipher, rounds: int, attacker: Attacker) -> list[str]:
    """Where layers made of rotations fall short of the random matrices that the rule assumes."""
    reasons, shape, level = [], cipher.shape, attacker.level
    if rounds <= round_rule.rounds_attacked(replace(shape, log2_layers=0), attacker):
        reasons.append("it falls to linearization if the first layer can be made to repeat, and a part of it may do")
    elif round_rule.falls_with_fixed_outer_layers(shape, rounds, attacker):
        reasons.append("it falls to linearization if the first and last layer can be made to repeat, even in part")
    weight = cipher.mask_weight or (cipher.mixers.known_branch if cipher.mixers else None)
    if weight and rounds < round_rule.rounds_for_mask_weight(weight, level):
        reasons.append(round_rule.light_masks(weight, rounds, level))
    for period in divisors(shape.word)[1:-1] if weight else ():
        light = periodic.is_light(shape.word, period, rounds, level)
        if light and (chance := periodic.quotient_test(shape.word, shape.words, period, rounds, level)) > -level:
            reasons.append(
                f"quotient test (heuristic): light masks of period {period} have chance up to 2^{chance:.1f}"
            )
    return reasons


@lru_cache(maxsize=65536)
def chi_margin(cipher: ChiCipher, rounds: int, attacker: Attacker) -> Margin:
    shape, layer, counted = cipher.shape, cipher.mixers, math.isfinite(cipher.shape.log2_layers)
    by_trail = periodic.rounds_with_paired_trail(layer, attacker, shape.batch) if layer else 0
    attacked = max(round_rule.rounds_attacked(shape, attacker), by_trail)

    def failures(r: int) -> list[str]:
        return round_rule.failed_tests(shape, r, attacker) + (
            _layer_failures(cipher, r, attacker) if counted or cipher.mask_weight else []
        )

    reasons = failures(rounds)
    if layer and rounds <= by_trail and (trail := periodic.paired_trail(layer, rounds, attacker, shape.batch)):
        reasons.append(
            f"masks of period {trail.period} with {trail.bits} bits in paired columns pass the mixers unchanged: a "
            f"trail on all rounds takes 2^{trail.log2_samples} samples and a search of 2^{trail.log2_time:.1f} nonces"
        )
    notes = ["The attack costs and the linear and monomial tests are reconstructed from published figures"]
    if not cipher.dense:
        notes.append("The linear test is proved for random matrices only; for these layers it is a heuristic")
    if 1 < shape.batch < math.inf:
        notes.append(f"Batches of {shape.batch} blocks share their linear layers, and sums over them lower the degree")
    if attacker.keys > 1:
        notes.append(f"For {attacker.keys} keys, every threshold on time is raised to 2^{attacker.level:.1f}")
    hopeless = shape.key_bits <= 2 * attacker.level  # the monomial test fails at every degree
    recommended = next((r for r in range(attacked + 1, MOST_ROUNDS + 1) if not hopeless and not failures(r)), None)
    log2_layers = shape.log2_layers if counted else None
    margin = Margin("χ and drawn layers", rounds, attacked, recommended, log2_layers, tuple(reasons), tuple(notes))
    gap = cipher.gap or _weakest_layer_gap(cipher, attacker)
    if gap:
        return replace(margin, recommended_rounds=None, gap=gap)
    if shape.batch > 1 and attacker.data < attacker.security / 2:
        # A small data limit lets so few rounds pass that attacks on little data matter, and we count none of those.
        usual = chi_margin(cipher, rounds, replace(attacker, log2_bits=None))
        if not usual.passes or rounds <= (usual.rounds_attacked or 0):
            gap = "its blocks share their layers, and only a data limit below the usual one keeps its rounds standing"
        return replace(margin, recommended_rounds=usual.recommended_rounds, gap=gap)
    return margin


def _weakest_layer_gap(cipher: ChiCipher, attacker: Attacker) -> str | None:
    """Why a search of nonces may find draws that cost the design a round.

    Some draws of parity mixers keep the sum of all products of a short χ. And where the words may all be rotated alike,
    a few layers can be made to mix next to nothing, for a whole batch at once.
    """
    shape = cipher.shape
    if 0 < shape.log2_layers < attacker.level and shape.inverse <= _SHORT_INVERSE:
        return (
            f"its rounds can be undone from the keystream, and a layer has only 2^{shape.log2_layers:.0f} draws, so a "
            "search of nonces may find one that lets the two sides meet across a whole round"
        )
    if cipher.log2_collapse < attacker.level:
        return (
            f"its blocks share their layers, and a search of 2^{max(0, cipher.log2_collapse):.0f} nonces may find a "
            "batch in which the mixers of a layer cancel. It needs more words, or more mixers"
        )
    if cipher.log2_collapse < math.inf and shape.key_bits < shape.state:
        return (
            "its blocks share their layers, and its key is shorter than its state, so a search of nonces may find a "
            "batch whose first χ has few products"
        )
    return None


def _chi_rule(request: Request) -> Margin | None:
    cipher = chi_cipher(request.design)
    return chi_margin(cipher, len(structure_of(request.design)), cipher.setting(request)) if cipher else None


def _needs(rule: str, rounds: int, attacked: int, recommended: int | None, *notes: str) -> Margin:
    if recommended is None:
        return Margin(rule, rounds, attacked, None, None, (f"no number of rounds up to {MOST_ROUNDS} passes",), notes)
    reasons = (f"the formula for this kind of cipher asks for {recommended} rounds",) if rounds < recommended else ()
    return Margin(rule, rounds, attacked, recommended, None, reasons, notes)


def partial_layer_numbers(request: Request) -> tuple[int, int, int, int] | None:
    """The n, m, k and d of LowMC's formula."""
    if (m := partial_sboxes(request.design)) is None:
        return None
    n, k = request.design.plaintext.length, min(request.design.key.length, math.ceil(request.level))
    return n, m, k, max(1, min(n, k, math.ceil(request.log2_blocks)))


def _partial_layer_rule(request: Request) -> Margin | None:
    if (numbers := partial_layer_numbers(request)) is None:
        return None
    design, bounds = request.design, lowmc.bounds(*numbers)
    deciding = max(bounds, key=bounds.__getitem__)
    note = f"The designers' formula, decided by its bound '{deciding}'. Rounds that it does not clear count as attacked"
    reach, trusted = lowmc.enumeration_reach(*numbers), lowmc.rounds_past_enumeration(*numbers)
    margin = _needs("LowMC v3", design.rounds, max(bounds[deciding] - 1, reach), bounds[deciding], note)
    gap = (
        f"LowMC's formula does not apply below {trusted} rounds here: with little data, or a block much larger than "
        "the key, later attacks by difference enumeration (ePrint 2020/1034 and 2022/019) have beaten it"
    )
    return replace(
        margin, recommended_rounds=max(bounds[deciding], trusted), gap=gap if design.rounds < trusted else None
    )


def _fixed_layer_rule(request: Request) -> Margin | None:
    design = request.design
    if not has_fixed_layers(design) or len((generator := generator_of(design)).rounds) != counted_rounds(design):
        return None
    reach = reach_of(generator, Limits.of(request))
    note = "These are our own counts, checked on small members and not reviewed"
    if generator.q > 2:
        note += ". Linearization of the keystream counts here even if it needs more data than the limit allows"
    return _needs("fixed layers", len(generator.rounds), reach.rounds_attacked, reach.rounds_needed, note)


def _prime_stream_rule(request: Request) -> Margin | None:
    if (cipher := prime_cipher(request.design)) is None:
        return None

    def falls(rounds: int) -> bool:
        return cipher.log2_attack(rounds, request.omega, request.level) < request.level

    attacked = len(list(takewhile(falls, range(1, MOST_ROUNDS + 1))))
    note = "Reconstructed from the published rounds of Pasta, Masta and HERA; it ignores the data limit"
    return _needs(
        "linearization", len(cipher.degrees), attacked, attacked + 1 if attacked < MOST_ROUNDS else None, note
    )


def _inversion_rule(request: Request) -> Margin | None:
    if not inverts_twice_a_round(request.design):
        return None
    words = request.design.plaintext.length
    reach = math.ceil((request.level + words + 8) / (8 * words))
    note = "The designers' formula: twice the estimated reach of a Gröbner basis attack, and at least 10 rounds"
    return _needs("Vision", request.design.rounds, reach, max(10, 2 * reach), note)


@lru_cache(maxsize=2)  # An analysis asks twice: for its summary, and for the check round-rule.
def _zero_sum_rule(request: Request) -> Margin | None:
    """Its recommendation ignores the data limit, since attacks on few texts also depend on the degree."""
    design = longer = request.design
    if design.keyless or not has_low_degree_sboxes(design):
        return None
    unlimited = replace(request, data_limit=min(request.level, block_bits(design)))
    while True:  # until the longest attack ends within the cipher, or the family has no longer member
        reach = {direction: _zero_sum_reach(unlimited, longer, direction) for direction in get_args(Direction)}
        if max(attacks for _, attacks in reach.values()) < longer.rounds or longer.rounds >= MOST_ROUNDS:
            break
        try:
            longer = with_rounds(design, min(MOST_ROUNDS, 2 * longer.rounds + 4))
        except NoSuchRoundsError:
            break
    if not (longest := max(attacks for _, attacks in reach.values())):
        return None
    allowed = (direction for direction in reach if request.allows(chosen_text_model(direction)))
    attacked = max((_zero_sum_reach(request, longer, direction)[1] for direction in allowed), default=0)
    note = (
        f"Our own rule: zero sums cover {reach['encrypt'][0]} rounds of encryption and {reach['decrypt'][0]} of "
        f"decryption, and with the rounds outside them {reach['encrypt'][1]} and {reach['decrypt'][1]}. It recommends "
        f"{ROUNDS_TO_SPARE} more than the longer, whatever the data limit and the attack model"
    )
    recommended = longest + ROUNDS_TO_SPARE if longest + ROUNDS_TO_SPARE <= MOST_ROUNDS else None
    return _needs("zero sums", design.rounds, min(attacked, MOST_ROUNDS), recommended, note)


def _zero_sum_reach(request: Request, member: Design, direction: Direction) -> tuple[int, int]:
    """The rounds of the longest zero sum, and of the longest attack on one."""
    found = longest_zero_sum(member, direction, min(request.log2_blocks, request.level - 1e-6))
    rounds = [found.rounds if found else 0]
    with suppress(Unsupported):  # Such a cipher is not cleared by the check key-guessing either.
        rounds += [each.attack.rounds for each in on_word_degrees(request, member, direction)]
    return rounds[0], max(rounds[0], min(max(rounds), member.rounds))


_RULES: tuple[Callable[[Request], Margin | None], ...] = (
    _chi_rule,
    _partial_layer_rule,
    _fixed_layer_rule,
    _prime_stream_rule,
    _inversion_rule,
    _zero_sum_rule,
)
