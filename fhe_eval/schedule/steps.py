"""A schedule: a straight-line program on ciphertexts, the same for every nonce, ring size and back end.

Each register is written once. What the nonce decides (constants, rotation amounts, wiring) is left as expressions,
which are evaluated when the step runs.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ciphers.model.circuit import Amount, Circuit
from ciphers.model.domain import Domain
from fhe_eval.schedule.packing import Packing
from fhe_eval.schedule.plain import Indices, Plain

TABLES_AT_ONCE = 8  # in the method of four Russians


def table_bits(rows: int) -> int:
    """How many columns of a bit matrix share one table of sums."""
    return min(range(1, 7), key=lambda bits: (3 * (2**bits - bits - 1) + 1.4 * rows) / bits)


class Move(NamedTuple):
    """An automorphism: position j of each lane takes position j + shift (+ amount), raised to p^frobenius."""

    shift: int = 0
    frobenius: int = 0
    amount: Amount | None = None


class Encrypt(NamedTuple):
    plain: Plain  # the client's: part of the key


class Sum(NamedTuple):
    weights: tuple[int, ...]  # an integer for each input


class AddPlain(NamedTuple):
    plain: Plain


class Product(NamedTuple):
    """Σ inputs[2i]·inputs[2i + 1], relinearised once."""


class Moves(NamedTuple):
    moves: tuple[Move, ...]  # one for each output or, if `summed`, all added into one
    summed: bool = False


class PlainProducts(NamedTuple):
    rows: tuple[tuple[tuple[int, Plain], ...], ...]  # for each output, its terms: an index among the inputs, a factor


class Divide(NamedTuple):
    """Division by p."""


class Select(NamedTuple):
    node: int  # a drawn rotation or gather, which says which input each output is


class BitMatrix(NamedTuple):
    node: int  # whose 0/1 matrix (outputs, inputs) is applied


class Unstack(NamedTuple):
    """One output for each of the elements that a slot holds."""


Operation = Encrypt | Sum | AddPlain | Product | Moves | PlainProducts | Divide | Select | BitMatrix | Unstack


@dataclass(slots=True, eq=False)
class Step:
    op: Operation
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    node: int  # the circuit node that it serves
    tier: int | None = None  # the one element of a slot's stack that it works on; None for all


@dataclass(frozen=True, eq=False)
class Schedule:
    circuit: Circuit
    slot_domain: Domain
    packing: Packing
    lane_length: int
    tuned: bool
    steps: tuple[Step, ...]
    # For each element of the output: its register, and its position in a lane. Tier after tier, if those are apart.
    output_registers: Indices
    output_positions: Indices
    dropped_bits: int  # low bits of each output element that are left for after decryption
    server_nodes: tuple[int, ...]  # the nodes that Plains read: the server's, and the client's
    client_nodes: tuple[int, ...]

    def moves(self) -> list[Move]:
        return [move for step in self.steps if isinstance(step.op, Moves) for move in step.op.moves]

    @property
    def unstacks(self) -> bool:
        return len(self.output_registers) > self.circuit.nodes[self.circuit.output].length

    def last_uses(self) -> list[list[int]]:
        """For each step, the registers that are dead after it."""
        last = {register: at for at, step in enumerate(self.steps) for register in (*step.outputs, *step.inputs)}
        for register in self.output_registers.tolist():
            last.pop(register, None)
        dead: list[list[int]] = [[] for _ in self.steps]
        for register, at in last.items():
            dead[at].append(register)
        return dead
