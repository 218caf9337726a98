"""A rule that keeps the drawn rotations of a layer's words apart."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ciphers.model.circuit import Amount
from ciphers.sampling.parts import Part
from fhe_common.errors import InputError


@dataclass(frozen=True)
class Apart(Part):
    """No two words are rotated alike modulo `period` in every step. `words[k][t]` rotates word k in step t; None is 0.

    A layer that treats two words alike modulo a period preserves the states of that period in which they are equal.
    """

    period: int
    words: tuple[tuple[Amount | None, ...], ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.period < 1 or len(set(map(len, self.words))) != 1:
            raise InputError("a rule needs a positive period, and for each word an amount or None in every step")

    @property
    def amounts(self) -> list[Amount]:
        return [amount for word in self.words for amount in word if amount]

    def renamed(self, names: Mapping[str, str]) -> "Apart":
        words = (tuple(each and replace(each, choice=names[each.choice]) for each in word) for word in self.words)
        return replace(self, words=tuple(words))

    def broken_by(self, choices: Mapping[str, int]) -> bool:
        """`choices` are indices into the amounts' options. Only words whose choices are all given can break it."""
        rotations = [
            tuple(amount.options[choices[amount.choice]] % self.period if amount else 0 for amount in word)
            for word in self.words
            if all(amount.choice in choices for amount in word if amount)
        ]
        return len(set(rotations)) < len(rotations)
