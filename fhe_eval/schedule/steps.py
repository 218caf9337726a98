"""A schedule: a straight-line program on ciphertexts, the same for every nonce, ring size and back end.

Each register is written once. What the nonce decides (constants, rotation amounts, wiring) is left as functions of
`Known`, which are called when the step runs.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ciphers.model.circuit import Amount, Circuit
from ciphers.model.clear import Draws
from ciphers.model.domain import Domain, Values
from fhe_eval.schedule.packing import Packing

Indices = NDArray[np.intp]


class Known(NamedTuple):
    """What one party holds in the clear: values of nodes, and the draws."""

    nodes: Mapping[int, Values]
    draws: Draws


@dataclass(frozen=True, eq=False)
class Plain:
    """Clear slot values: `values` gives an array (lanes or 1, lane length)."""

    values: Callable[[Known], Values]
    identity: Hashable | None = None  # set when no nonce or message changes them; equal only for equal values
    scalar: int | None = None  # set when every slot holds this element


class Move(NamedTuple):
    """An automorphism: position j of each lane takes position j + shift (+ amount), raised to p^frobenius."""

    shift: int = 0
    frobenius: int = 0
    amount: Amount | None = None


class Kind(Enum):
    """The steps, each with what its `detail` holds."""

    ENCRYPT = "encrypt"  # a Plain of the client's: part of the key
    SUM = "sum"  # an integer weight for each input
    ADD_PLAIN = "add-plain"  # a Plain
    PRODUCT = "product"  # nothing: Σ inputs[2i]·inputs[2i + 1], relinearised once
    MOVE = "move"  # a Move for each output
    MOVE_SUM = "move-sum"  # Moves, whose results are added
    PLAIN_PRODUCTS = "plain-products"  # for each output, its (index among the inputs, Plain) pairs
    DIVIDE = "divide"  # nothing: division by p
    SELECT = "select"  # a function from Known to the index among the inputs of each output
    BIT_MATRIX = "bit-matrix"  # a function from Known to a 0/1 matrix (outputs, inputs)


@dataclass(slots=True, eq=False)
class Step:
    kind: Kind
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    detail: Any
    node: int  # the circuit node that it serves


@dataclass(frozen=True, eq=False)
class Schedule:
    circuit: Circuit
    slot_domain: Domain
    packing: Packing
    lane_length: int
    tuned: bool
    steps: tuple[Step, ...]
    output_registers: Indices  # for each element of the output: its register, and its position in a lane
    output_positions: Indices
    dropped_bits: int  # low bits of each output element that are left for after decryption
    server_nodes: tuple[int, ...]  # the nodes that Plains read: the server's, and the client's
    client_nodes: tuple[int, ...]

    def last_uses(self) -> list[list[int]]:
        """For each step, the registers that are dead after it."""
        last = {register: at for at, step in enumerate(self.steps) for register in (*step.outputs, *step.inputs)}
        for register in self.output_registers.tolist():
            last.pop(register, None)
        dead: list[list[int]] = [[] for _ in self.steps]
        for register, at in last.items():
            dead[at].append(register)
        return dead
