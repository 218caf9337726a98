"""Which member of a design's family a finding about fewer rounds is made on."""

from collections.abc import Callable
from contextlib import suppress

from analysis.degree.word_degree import round_states
from analysis.finding import Finding, Request
from analysis.structure.recognition import NoSuchRoundsError, with_rounds
from ciphers.design import Design


def design_and_round(request: Request) -> tuple[Design, int]:
    """The block cipher to follow, and the marked round to report.

    That is the family's member with the rounds asked for. If it has none, or its parameter `rounds` is not the number
    that it marks, the design itself is observed part of the way where it can be.
    """
    design, rounds = request.design, request.rounds or request.design.rounds
    try:
        member = with_rounds(design, rounds)
    except NoSuchRoundsError:
        if rounds not in round_states(design, "encrypt"):
            raise
        return design, rounds
    if member.rounds != rounds and rounds in round_states(design, "encrypt"):
        return design, rounds
    return member, member.rounds


def on_longest_member(design: Design, attack: Callable[[Design], Finding | None]) -> list[Finding]:
    """The attack on the longest shorter member that falls to it, if any does, by bisection."""
    found, left = [], list(range(1, design.rounds) if "rounds" in design.parameters else ())
    while left:
        rounds = left.pop(middle := len(left) // 2)
        with suppress(NoSuchRoundsError):
            if finding := attack(with_rounds(design, rounds)):
                found, left = [finding], left[middle:]
            else:
                left = left[:middle]
    return found
