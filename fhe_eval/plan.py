"""A plan: everything that fixes one homomorphic evaluation, checked."""

import math
from dataclasses import dataclass

from ciphers.design import Design
from fhe_common.errors import InputError
from fhe_eval.backends.helib.chain import BgvParameters, bgv_parameters
from fhe_eval.rings.ring import Ring, ring
from fhe_eval.rings.security import is_power_of_two
from fhe_eval.schedule.packing import Packing, plaintext_space, require_lane

DEFAULT_KEY_BUDGET = 2 * 2**30  # bytes of evaluation keys that a tuned schedule may use


@dataclass(frozen=True)
class Plan:
    design: Design
    packing: Packing
    lane_length: int
    params: BgvParameters
    backend: str
    tuned: bool = True
    key_budget: int = DEFAULT_KEY_BUDGET

    @property
    def ring(self) -> Ring:
        return ring(self.params.m, self.params.p)

    @property
    def lanes(self) -> int:
        """The blocks that one run transciphers."""
        return self.ring.slots // self.lane_length

    @property
    def symmetric_keys(self) -> int:
        """The independent symmetric keys that those blocks are under."""
        return self.lanes if self.packing.shared_nonce else 1

    @property
    def message_bits(self) -> int:
        plaintext = self.design.plaintext
        return self.lanes * plaintext.length * plaintext.domain.bits

    def as_dict(self) -> dict[str, str | int]:
        """The fields with which every fit and every timing begins."""
        chain = {name: getattr(self.params, name) for name in ("m", "p", "r", "bits", "c")}
        return {"design": self.design.name, "backend": self.backend, **chain, "packing": self.packing.name}

    def too_little_capacity(self, capacity: float, verb: str, wanted: float = 10) -> str:
        more = max(20, 10 * math.ceil((wanted - max(capacity, -5000)) / 10))
        return (
            f"too little capacity: {capacity:.0f} bits {verb} after {self.design.name} at m = {self.params.m}, "
            f"bits = {self.params.bits}, where {wanted:.0f} are wanted; try --bits {self.params.bits + more}, "
            "or leave --bits out to have it fitted"
        )


def check_backend(backend: str, on: Ring) -> None:
    if backend == "seal" and not is_power_of_two(on.m):
        raise InputError("SEAL takes only a power-of-two m, and so an odd p; use --backend builtin or helib")


def make_plan(
    design: Design,
    packing: Packing,
    m: int,
    bits: int,
    c: int,
    backend: str,
    tuned: bool = True,
    key_budget: int = DEFAULT_KEY_BUDGET,
) -> Plan:
    space = plaintext_space(design)
    lane_length = require_lane(design, ring(m, space.p), packing)
    check_backend(backend, ring(m, space.p))
    return Plan(design, packing, lane_length, bgv_parameters(m, space.p, space.r, bits, c), backend, tuned, key_budget)
