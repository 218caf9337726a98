"""Whether a sampler really is data. The analysis and the exported programs read its fields, and never run its code."""

from dataclasses import fields
from typing import Any

from ciphers.model.circuit import Amount
from ciphers.model.domain import Domain
from ciphers.sampling.apart import Apart
from ciphers.sampling.draws import Companion, Counter, Digit, Digits, Multiplication, Uniform
from ciphers.sampling.permutations import Segments, Shuffles
from ciphers.sampling.sampler import Field, Stream, XofSampler

_PARTS = {XofSampler, Stream, Field, Uniform, Digits, Digit, Counter, Companion, Multiplication, Segments, Shuffles}
_PARTS |= {Apart, Amount, Domain}
_ATOMS = {int, bool, str, bytes, type(None)}


def is_data(sampler: XofSampler) -> bool:
    """A subclass, or a stranger's object in place of a part, could draw otherwise than its fields say."""
    waiting, seen = list[Any]([sampler]), set[int]()
    while waiting:
        if id(part := waiting.pop()) in seen:
            continue
        seen.add(id(part))
        if type(part) in _PARTS:
            waiting += [getattr(part, each.name) for each in fields(part)]
        elif type(part) in (tuple, list):
            waiting += [each for each in part if type(each) is not int]
        elif type(part) not in _ATOMS:
            return False
    return True
