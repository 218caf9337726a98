"""What the server does after decrypting, as a design whose server circuit goes on.

It may hand out the message in another field than the cipher's, and may then apply a user's function. That function
either gives a result for each block, or sums over blocks or clients and gives one result for the whole run.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property

from ciphers.design import Design
from ciphers.model import clear
from ciphers.model.circuit import Circuit, Op, Source
from ciphers.model.domain import GF2, Domain, Values
from ciphers.model.trace import Tracer, Word
from ciphers.stats import depths
from fhe_common.errors import InputError

Function = Callable[[Word], Word]

_LONGEST_RECORD = 64  # blocks; a sum over clients goes over the slots once for each


class _JobTracer(Tracer):
    def __init__(self, domain: Domain, record_blocks: int | None) -> None:
        super().__init__(domain)
        self.record_blocks = record_blocks


@dataclass(frozen=True, eq=False, kw_only=True)
class Application(Design):
    in_bits: bool  # whether each element of GF(2^n) is handed out as n bits, one to a slot
    function: Function | None
    record_blocks: int | None  # of each client's message, where there are several clients

    @cached_property
    def _joined(self) -> Circuit:
        return self._after(_JobTracer(self.domain, self.record_blocks).replay(super().server_circuit))

    @property
    def server_circuit(self) -> Circuit:
        return self._joined

    @cached_property
    def alone(self) -> Circuit:
        """What follows the cipher, as a circuit whose data is a block of the message."""
        return self._after(_JobTracer(self.plaintext.domain, self.record_blocks).data(self.plaintext.length))

    @cached_property
    def depth(self) -> int:
        return int(depths(self.alone).max())

    def in_the_clear(self, message: Values) -> Values:
        """The result for each block, or the one result of a function that sums, with no cipher involved."""
        return clear.evaluate(self.alone, message[:0], message)

    def _after(self, block: Word) -> Circuit:
        c = block.tracer
        if self.in_bits:
            block = c.record(Op.BITS, [block], GF2, len(block) * block.domain.degree)
        start, result = len(c.nodes), self.function(block) if self.function else block
        if not isinstance(result, Word) or result.tracer is not c:
            raise InputError("the function to compute must return one word; join several with concat")
        circuit = c.finish(result)
        if any(node.is_drawn or node.op in (Op.KEY, Op.DRAWN, Op.NOISE) for node in circuit.nodes[start:]):
            raise InputError("the function to compute reads its block and constants; it has no key and draws nothing")
        if Source.DATA not in circuit.nodes[circuit.output].source:
            raise InputError("the result of the function to compute does not depend on its block")
        _check_sums(circuit)
        return circuit


def _check_sums(circuit: Circuit) -> None:
    summed = circuit.summed
    for index in sorted(summed):
        node = circuit.nodes[index]
        reads_a_sum = not summed.isdisjoint(node.operands)
        reads_a_block = any(Source.DATA in circuit.nodes[each].source for each in set(node.operands) - summed)
        if reads_a_sum and (reads_a_block or node.op is Op.TOTAL):
            raise InputError(
                "a sum over blocks or clients is known only when all of them have passed, so it can be combined with "
                "other such sums and with constants, but not with a block, and it cannot be summed again"
            )


def sum_over_blocks(x: Word) -> Word:
    """The sum of x over all the blocks of the run, element by element. With several clients, over those of all."""
    return _total("sum_over_blocks", x, by_client=False)


def sum_over_clients(x: Word) -> Word:
    """The sum of x over the clients. If each sends k blocks, the result joins k words: one for each of those."""
    return _total("sum_over_clients", x, by_client=True)


def _total(name: str, x: Word, by_client: bool) -> Word:
    if not isinstance(x, Word) or not isinstance(x.tracer, _JobTracer):
        raise InputError(f"{name} takes a word of the function that the server computes after the cipher")
    if x.domain.degree > 1:
        raise InputError(f"the slots of {x.domain} cannot be summed; --space 2 would give the same sum, bit by bit")
    period = x.tracer.record_blocks if by_client else 1
    if period is None:
        raise InputError(
            "sum_over_clients needs --clients, which `fit`, `advise` and `evaluate` take; for one client, use "
            "sum_over_blocks"
        )
    if period > _LONGEST_RECORD:
        raise InputError(f"sum_over_clients takes at most {_LONGEST_RECORD} blocks from each client, not {period:,}")
    return x.tracer.record(Op.TOTAL, [x], x.domain, period * len(x), period)


def computes(design: Design) -> bool:
    """Whether the server applies a user's function. It then needs whole blocks, even of a keystream."""
    return isinstance(design, Application) and design.function is not None


def function_depth(design: Design) -> int:
    """The products in a row that the server computes after the cipher."""
    return design.depth if isinstance(design, Application) else 0


def serves(design: Design, space: int) -> bool:
    """Whether the design can hand out its message in slots of the field with `space` elements."""
    domain = design.plaintext.domain
    return space == domain.size or (space == 2 and domain.degree > 1)


def applied(
    design: Design, space: int | None = None, function: Function | None = None, record_blocks: int | None = None
) -> Design:
    """The design, handing out its message in the field of size `space`, and then applying `function` to each block.

    Where there are several clients, each sends `record_blocks` blocks.
    """
    domain = design.plaintext.domain
    if space and not serves(design, space):
        served = f"2^{domain.degree} or 2" if domain.degree > 1 else str(domain.size)
        raise InputError(f"{design.name} computes over {domain}, so the space of its result can only be {served}")
    if function and not design.decryptable:
        raise InputError(f"{design.name} runs forward only, so the server has no plaintext to compute on")
    in_bits = space == 2 and domain.degree > 1
    if not (in_bits or function):
        return design
    cipher = {field.name: getattr(design, field.name) for field in fields(Design)}
    application = Application(**cipher, in_bits=in_bits, function=function, record_blocks=record_blocks)
    if function:
        _ = application.alone  # a mistake in the function is reported now, and not as a ring that does not fit
    return application
