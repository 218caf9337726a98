"""Symbolic words, and the tracer that records what a design's function does with them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NoReturn, Union

import numpy as np
from numpy.typing import ArrayLike

from ciphers.model.circuit import (
    Amount,
    Attribute,
    Circuit,
    DrawnIndices,
    DrawnMatrix,
    Layer,
    LayerKind,
    Node,
    Op,
    Source,
    TopBits,
)
from ciphers.model.domain import Domain, Values, binary_field, integers, prime_field
from fhe_common.errors import InputError
from fhe_common.numbers import parse_integer

MAX_NODES = 500_000
MAX_LENGTH = 2**22
MAX_ROUNDS = 10_000

Operand = Union["Word", int, Sequence[int], Values]


class Word:
    """A vector over a domain. `+`, `-`, `*` and `**` act element by element; `matrix @ word` is a linear map.

    An integer operand stands for that element at every position, and a list for a constant word.
    """

    __array_ufunc__ = None  # so that numpy leaves `array @ word` and `array + word` to this class

    def __init__(self, tracer: "Tracer", index: int) -> None:
        self.tracer, self.index = tracer, index

    @property
    def domain(self) -> Domain:
        return self.tracer.nodes[self.index].domain

    def __len__(self) -> int:
        return self.tracer.nodes[self.index].length

    def __iter__(self) -> Iterator["Word"]:
        return (self[i] for i in range(len(self)))

    def __add__(self, other: Operand) -> "Word":
        return self if isinstance(other, int | np.integer) and other == 0 else self._binary(Op.ADD, other)

    __radd__ = __add__

    def __sub__(self, other: Operand) -> "Word":
        return self._binary(Op.SUBTRACT, other)

    def __rsub__(self, other: Operand) -> "Word":
        return self._like(other) - self

    def __neg__(self) -> "Word":
        return self if self.domain.is_binary else 0 - self

    def __mul__(self, other: Operand) -> "Word":
        return self if isinstance(other, int | np.integer) and other == 1 else self._binary(Op.MULTIPLY, other)

    __rmul__ = __mul__

    def __xor__(self, other: Operand) -> "Word":
        if not self.domain.is_binary:
            raise InputError(f"^ is addition in binary fields only; over {self.domain} write +")
        return self + other

    __rxor__ = __xor__

    def __and__(self, other: Operand) -> "Word":
        if self.domain.size != 2:
            raise InputError(f"& is multiplication in GF(2) only; over {self.domain} write *")
        return self * other

    __rand__ = __and__

    def __invert__(self) -> "Word":
        if self.domain.size != 2:
            raise InputError(f"~ is for GF(2) only; over {self.domain} add a constant")
        return self + 1

    def __lshift__(self, amount: int) -> NoReturn:
        raise InputError("a word has no << or >>; x.rot(k) rotates towards index 0, and x.rot(-k) away from it")

    __rshift__ = __lshift__

    def __pow__(self, exponent: int) -> "Word":
        if not isinstance(exponent, int | np.integer) or exponent < 1:
            raise InputError("an exponent must be a positive whole number; for 1/x write x.inverse()")
        exponent = int(exponent)
        if self.domain.modulus and exponent.bit_count() == 1:
            return self.frobenius(exponent.bit_length() - 1)
        return self if exponent == 1 or self.domain.size == 2 else self._unary(Op.POWER, exponent)

    def inverse(self) -> "Word":
        """1/x in a field, with 0 giving 0."""
        if self.domain.r > 1:
            raise InputError(f"{self.domain} is not a field, so its words have no inverse")
        return self ** max(1, self.domain.size - 2)

    def frobenius(self, k: int = 1) -> "Word":
        """x^(p^k) in a field, which is linear over the prime field."""
        if self.domain.r > 1:
            raise InputError(f"{self.domain} is not a field, so it has no Frobenius map")
        k = parse_integer(k, "the power of a Frobenius map") % self.domain.degree
        return self._unary(Op.FROBENIUS, k) if k else self

    def rot(self, amount: int | Amount) -> "Word":
        """Rotate towards index 0: x.rot(k)[i] = x[(i + k) mod len(x)]."""
        if isinstance(amount, Amount):
            return self._unary(Op.ROTATE, Amount(amount.choice, tuple(k % len(self) for k in amount.options)))
        if not isinstance(amount, int | np.integer):
            raise InputError("a rotation amount is a whole number, or one drawn with c.choice(name, amounts)")
        amount = int(amount) % len(self)
        return self._unary(Op.ROTATE, amount) if amount else self

    def __getitem__(self, where: int | slice | Sequence[int] | Values | DrawnIndices) -> "Word":
        """One element, a slice, or the elements at a list of indices, each as a word."""
        if isinstance(where, DrawnIndices):
            return self._unary(Op.GATHER, where, where.length)
        if isinstance(where, Word):
            raise InputError("a word cannot be an index; for a table look-up use lookup(table, bits)")
        indices = np.arange(*where.indices(len(self))) if isinstance(where, slice) else np.array(where, ndmin=1)
        if indices.ndim != 1 or not indices.size or indices.dtype.kind not in "iu":
            raise InputError("indices must be a whole number, or a slice or flat list that is not empty")
        if indices.max() >= len(self) or indices.min() < -len(self):
            worst = indices.max() if indices.max() >= len(self) else indices.min()
            raise InputError(f"index {worst} is outside a word of length {len(self)}")
        return self._unary(Op.GATHER, _frozen(indices.astype(np.intp) % len(self)), len(indices))

    def split(self, count: int) -> list["Word"]:
        """`count` consecutive parts of equal length. `concat` undoes it."""
        size = self._part_length(count)
        return [self[start : start + size] for start in range(0, len(self), size)] if count > 1 else [self]

    def deal(self, count: int) -> list["Word"]:
        """The words x[0::count], x[1::count], ...: the inputs of S-boxes that take `count` consecutive elements each.

        `interleave` undoes it.
        """
        self._part_length(count)
        return [self[i::count] for i in range(count)]

    def __rmatmul__(self, matrix: ArrayLike | DrawnMatrix) -> "Word":
        attribute = matrix if isinstance(matrix, DrawnMatrix) else _frozen(self.domain.array(matrix))
        shape = (attribute.rows, attribute.columns) if isinstance(attribute, DrawnMatrix) else attribute.shape
        if len(shape) != 2 or shape[1] != len(self):
            raise InputError(f"a matrix of shape {shape} cannot act on a word of length {len(self)}")
        return self._unary(Op.MATRIX, attribute, shape[0])

    def top_bits(self, count: int, extract: bool = True) -> "Word":
        """The top `count` bits of each element of Z_(2^k), as a word over Z_(2^count).

        With `extract` false the server leaves the low bits in place, to be dropped after decryption; nothing may
        then be computed from the result.
        """
        count = parse_integer(count, "the number of top bits")
        if self.domain.r == 1 or not 0 < count < self.domain.r:
            raise InputError(f"cannot take the top {count} bits of an element of {self.domain}")
        return self.tracer.record(
            Op.TOP_BITS, [self], integers(count), len(self), TopBits(self.domain.r - count, bool(extract))
        )

    def lift(self, domain: Domain) -> "Word":
        """The same integers as elements of a larger domain. Under BGV this needs a word that the server knows."""
        if domain.size < self.domain.size:
            raise InputError(f"cannot lift a word over {self.domain} to the smaller {domain}")
        return self.tracer.record(Op.LIFT, [self], domain, len(self))

    def _no_branch(self, *_: object) -> NoReturn:
        raise InputError("a design cannot compare a word or branch on it: compute both ways and select with *")

    __bool__ = __int__ = __index__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _no_branch

    def _part_length(self, count: int) -> int:
        count = parse_integer(count, "the number of parts")
        if count < 1 or len(self) % count:
            raise InputError(f"a word of length {len(self)} does not divide into {count} equal parts")
        return len(self) // count

    def _like(self, other: Operand) -> "Word":
        if not isinstance(other, Word):
            values = self.domain.array(other)
            other = self.tracer.constant(np.full(len(self), values) if values.ndim == 0 else values, self.domain)
        if other.domain != self.domain:
            raise InputError(f"cannot combine a word over {self.domain} with one over {other.domain}")
        if len(other) != len(self):
            raise InputError(f"cannot combine a word of length {len(self)} with one of length {len(other)}")
        return other

    def _binary(self, op: Op, other: Operand) -> "Word":
        return self.tracer.record(op, [self, self._like(other)], self.domain, len(self))

    def _unary(self, op: Op, attribute: Attribute, length: int | None = None) -> "Word":
        return self.tracer.record(op, [self], self.domain, len(self) if length is None else length, attribute)


def _frozen(array: Values) -> Values:
    array.flags.writeable = False
    return array


def concat(words: Iterable[Word]) -> Word:
    """The words one after another."""
    parts = list(words)
    if not parts or not all(isinstance(part, Word) for part in parts):
        raise InputError("concat takes a list of one or more words; make constants with c.constant(values)")
    if len({part.domain for part in parts}) > 1:
        raise InputError(f"cannot join words over {' and '.join(sorted({str(part.domain) for part in parts}))}")
    if len(parts) == 1:
        return parts[0]
    return parts[0].tracer.record(Op.CONCAT, parts, parts[0].domain, sum(map(len, parts)))


def interleave(words: Iterable[Word]) -> Word:
    """Element 0 of each word, then element 1 of each, and so on."""
    parts = list(words)
    joined = concat(parts)
    if len({len(part) for part in parts}) > 1:
        raise InputError(f"cannot interleave words of lengths {[len(part) for part in parts]}")
    return joined[np.arange(len(joined)).reshape(len(parts), -1).T.ravel()]


def total(words: Iterable[Word]) -> Word:
    """The sum of one or more words."""
    first, *rest = words
    return sum(rest, first)


class Tracer:
    """The `c` that a design's function receives: it makes inputs, and marks rounds and layers."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.nodes: list[Node] = []
        self._layers: list[Layer] = []
        self._open: LayerKind | None = None  # the kind of the layer being recorded
        self._round = 0
        self._inputs: set[object] = set()

    def key(self, length: int, domain: Domain | None = None) -> Word:
        """The whole key, as one word."""
        return self._input(Op.KEY, None, length, domain)

    def data(self, length: int, domain: Domain | None = None) -> Word:
        """The plaintext block when encrypting, the ciphertext block when decrypting."""
        return self._input(Op.DATA, None, length, domain)

    def drawn(self, name: str, length: int, domain: Domain | None = None) -> Word:
        """A public word that the design's sampler derives from the nonce."""
        return self._input(Op.DRAWN, name, length, domain)

    def noise(self, name: str, length: int, domain: Domain | None = None) -> Word:
        """A word of private randomness, which only encryption may read."""
        return self._input(Op.NOISE, name, length, domain)

    def choice(self, name: str, amounts: Iterable[int]) -> Amount:
        """A rotation amount: the sampler draws an index into `amounts` under this name."""
        options = tuple(int(amount) for amount in amounts)
        if not options:
            raise InputError(f"the choice {name!r} needs at least one amount")
        return Amount(name, options)

    def drawn_matrix(self, name: str, rows: int, columns: int, invertible: bool = True) -> DrawnMatrix:
        """A matrix that comes from the nonce, for `@`. Only a square one can be invertible."""
        rows, columns = parse_integer(rows, "rows"), parse_integer(columns, "columns")
        return DrawnMatrix(name, rows, columns, bool(invertible) and rows == columns)

    def drawn_indices(self, name: str, length: int) -> DrawnIndices:
        """Positions that come from the nonce, for `x[...]`."""
        return DrawnIndices(name, parse_integer(length, "the number of indices"))

    def constant(self, values: ArrayLike, domain: Domain | None = None) -> Word:
        """A word of fixed values."""
        domain = domain or self.domain
        array = np.atleast_1d(domain.array(values))
        if array.ndim != 1:
            raise InputError("a constant word is a flat list; apply a matrix with matrix @ word")
        return self.record(Op.CONSTANT, [], domain, len(array), _frozen(array))

    def rounds(self, count: int) -> Iterator[int]:
        """Like range(count), marking each pass of the loop as a round."""
        count = parse_integer(count, "the number of rounds")
        if not 0 <= count <= MAX_ROUNDS - self._round:
            raise InputError(f"a design has 0 to {MAX_ROUNDS} rounds, not {self._round + count}")
        for i in range(count):
            self._round += 1
            yield i

    def sbox(self, name: str = "sbox") -> AbstractContextManager[None]:
        """Marks a non-linear layer. Its S-boxes are the groups of elements that it mixes."""
        return self._layer("sbox", name)

    def linear(self, name: str = "linear") -> AbstractContextManager[None]:
        """Marks a linear or affine layer."""
        return self._layer("linear", name)

    def key_schedule(self) -> AbstractContextManager[None]:
        """Marks work on the key alone, which the client does in the clear. Marks within it are ignored."""
        return self._layer("key-schedule", "key schedule")

    @contextmanager
    def _layer(self, kind: LayerKind, name: str) -> Iterator[None]:
        if self._open == "key-schedule":
            yield
            return
        if self._open:
            raise InputError(f"the layer {name!r} opens inside another layer; close that one first")
        start, self._open = len(self.nodes), kind
        yield
        self._layers.append(Layer(kind, name, self._round, range(start, len(self.nodes))))
        self._open = None

    def _input(self, op: Op, name: str | None, length: int, domain: Domain | None) -> Word:
        return self.record(op, [], domain or self.domain, parse_integer(length, "a word's length"), name)

    def record(
        self, op: Op, operands: Sequence[Word], domain: Domain, length: int, attribute: Attribute = None
    ) -> Word:
        if len(self.nodes) >= MAX_NODES:
            raise InputError(f"a design has at most {MAX_NODES} operations; compute on whole words, or cut rounds")
        if not 1 <= length <= MAX_LENGTH:
            raise InputError(f"a word has 1 to {MAX_LENGTH} elements, not {length}")
        if op in _SOURCES:
            if (attribute or op) in self._inputs:
                raise InputError(f"{attribute or op.value!r} is declared twice; declare it once and keep the word")
            self._inputs.add(attribute or op)
        source = _SOURCES.get(op, Source.NONE).value
        if isinstance(attribute, Amount | DrawnIndices | DrawnMatrix):
            source |= Source.NONCE.value
        for word in operands:
            if word.tracer is not self:
                raise InputError("a word from another function's circuit was used here; make it again from this c")
            source |= self.nodes[word.index].source.value
        if self._open == "key-schedule" and source > Source.KEY:
            raise InputError("a key schedule may depend on the key alone, not on data or the nonce")
        layer = len(self._layers) if self._open else None
        indices = tuple(word.index for word in operands)
        self.nodes.append(Node(op, indices, domain, length, attribute, Source(source), self._round, layer))
        return Word(self, len(self.nodes) - 1)

    def replay(self, circuit: Circuit) -> Word:
        """Starts from a finished circuit, and returns its output. Tracing its function again might give another."""
        self.nodes, self._layers, self._round = list(circuit.nodes), list(circuit.layers), circuit.rounds
        self._inputs = {node.attribute or node.op for node in circuit.nodes if node.op in _SOURCES}
        return Word(self, circuit.output)

    def finish(self, output: Word) -> Circuit:
        for domain in {id(node.domain): node.domain for node in self.nodes}.values():
            check_domain(domain)
        if not isinstance(output, Word) or output.tracer is not self:
            raise InputError("a design's function must return one word; join several with concat")
        if not self._inputs & {Op.KEY, Op.DATA}:
            raise InputError("a design's function must declare its key with c.key(length), or its data with c.data")
        return Circuit(tuple(self.nodes), tuple(self._layers), output.index, self._round)


def check_domain(domain: object) -> None:
    """Every formula takes a domain to be a field, or the integers modulo 2^k, so its own numbers are tested again."""
    if type(domain) is Domain:
        ring = integers(domain.r) if domain.p == 2 else prime_field(domain.p)
        if domain == (binary_field(domain.modulus) if domain.modulus else ring):
            return
    raise InputError("a design's domain is GF2, binary_field(modulus), prime_field(p) or integers(bits)")


_SOURCES = {Op.KEY: Source.KEY, Op.DATA: Source.DATA, Op.DRAWN: Source.NONCE, Op.NOISE: Source.NOISE}

Description = Callable[[Tracer], Word]


def trace(description: Description, domain: Domain) -> Circuit:
    tracer = Tracer(domain)
    return tracer.finish(description(tracer))
