"""A user's computation on transciphered data, as a design whose server circuit goes on after decrypting."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property

from ciphers.design import Design
from ciphers.model import clear
from ciphers.model.circuit import Circuit
from ciphers.model.domain import Values
from ciphers.model.trace import Tracer, Word, trace
from fhe_common.errors import InputError


@dataclass(frozen=True, eq=False, kw_only=True)
class Application(Design):
    function: Callable[[Word], Word]

    @cached_property
    def _joined(self) -> Circuit:
        def description(c: Tracer) -> Word:
            if self.decrypt:
                return self.function(self.decrypt(c))
            assert self.keystream is not None
            stream = self.keystream(c)
            return self.function(c.data(len(stream), stream.domain) - stream)

        return trace(description, self.domain)

    @property
    def server_circuit(self) -> Circuit:
        return self._joined

    def in_the_clear(self, message: Values) -> Values:
        """The function of each block, with no cipher involved."""
        block = self.plaintext
        return clear.evaluate(trace(lambda c: self.function(c.key(block.length)), block.domain), message)


def then(design: Design, function: Callable[[Word], Word]) -> Application:
    if not design.decryptable:
        raise InputError(f"{design.name} runs forward only, so the server has no plaintext to compute on")
    return Application(**{field.name: getattr(design, field.name) for field in fields(design)}, function=function)
