"""The spaces of families that are made of components, whose members can be priced without being built."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from analysis.rotations.crossing import MOST_BITS
from analysis.rules.chi import LEAST_ROUNDS
from ciphers.design import Parameter
from ciphers.model.domain import GF2, Domain, field_of_size
from ciphers.structures.components import (
    LinearLayer,
    Shape,
    feed_forward,
    padded_key,
    rotated_key,
    scaled_key,
    truncate,
)
from ciphers.structures.family import Components, Structure
from ciphers.structures.field_layers import FixedParityMixers, PowerMap
from ciphers.structures.linear import DenseMatrix, FastaMixers, MdsMixers
from ciphers.structures.nonlinear import ChiAcross, ChiAlong
from fhe_common.errors import InputError
from fhe_common.numbers import divisors
from search.spaces.open_designs import OpenDesign, ParameterGrid

_WORDS = (*range(2, 11), 12, 13, 15, 16, 17, 21, 25, 33)  # more would gain a few per cent, at twice the latency
_WORDS_UNDER_A_MATRIX = (1, 2, 3, 5, 17)  # they matter only to the non-linear layer
_WORDS_OVER_A_FIELD = (1, 2, 3, 4, 5, 6, 8, 9, 12, 16, 24, 32)
# Elements of this field also serve bits, handed out one to a slot. The best rings for bits have slots of its size.
_BINARY_FIELD = 2**16
_TAPS = (3, 5, 8)
_KEY_BITS = 2.2  # times the level: a shorter key falls at any number of rounds


class StructureInstance(NamedTuple):
    open_design: OpenDesign
    structure: Structure
    shape: Shape
    names: tuple[str, ...]  # of its components, in the order of `Structure`

    @property
    def layers(self) -> str:
        return " + ".join(self.names[:2])

    @property
    def label(self) -> str:
        if self.shape.field != GF2:
            return f"{self.layers} over {self.shape.field}, {self.names[2]} key, {self.names[3]}"
        loading = self.names[2] if self.shape.key_words < self.shape.b else "whole"
        return f"{self.layers}, {loading} key, {self.names[3]}"

    @property
    def batch(self) -> int:
        """The blocks that share their drawn layers; 0 if each block has its own."""
        return int(self.open_design.parameters.get("batch", 0))

    def shared_by(self, lanes: int) -> "StructureInstance":
        """With the least batch that holds so many lanes."""
        parameters = {**self.open_design.parameters, "batch": 2 ** (lanes - 1).bit_length()}
        return self._replace(open_design=self.open_design._replace(parameters=parameters))


class Space(ABC):
    """A member may be one that its family refuses: `Structure.check` tells."""

    has_networks = has_matrices = True  # the kinds of linear layer that it offers
    field: Domain = GF2

    def __init__(self, grid: ParameterGrid, log2_layers: float) -> None:
        self.grid, self.log2_layers = grid, log2_layers

    @property
    def listed_sizes(self) -> list[int]:
        return self.grid.numbers("s", ())

    @property
    def shares_layers(self) -> bool:
        """Whether a batch of blocks may share their drawn layers, and so one key."""
        return "batch" in self.grid.family.defaults and any(self.grid.numbers("batch", [1]))

    def words(self, network: bool) -> list[int]:
        offered = self.has_networks if network else self.has_matrices
        return self.grid.numbers("b", _WORDS if network else _WORDS_UNDER_A_MATRIX) if offered else []

    @abstractmethod
    def members(self, s: int, b: int, network: bool) -> Iterator[StructureInstance]:
        """Those with b words of s bits, and that kind of linear layer. The plainest comes first."""

    def _key_words(self, s: int, b: int) -> list[int]:
        """The whole state, and the shortest key that can serve, which is the least to upload."""
        fewest = int(_KEY_BITS * self.grid.security) // max(1, s) + 1
        return self.grid.numbers("key_words", dict.fromkeys((b, min(b, fewest))))

    def _open_designs(self, **own: Parameter) -> list[OpenDesign]:
        return self.grid.on_any_ring(LEAST_ROUNDS, **own)


class _Combinations(Space):
    """Those over GF(2)."""

    def __init__(self, grid: ParameterGrid, log2_layers: float, offered: Components) -> None:
        super().__init__(grid, log2_layers)
        named = {kind: list(map(str, grid.listed.get(kind, named))) for kind, named in vars(offered).items()}
        choices = (dict(zip(named, names, strict=True)) for names in itertools.product(*named.values()))
        every = [(chosen, offered.structure(chosen)) for chosen in choices]  # This refuses a wrong name.
        self.structures = [(chosen, structure) for chosen, structure in every if self._suits(structure)]
        networks = {structure.linear.network for _, structure in self.structures}
        self.has_networks, self.has_matrices = True in networks, False in networks

    def _suits(self, structure: Structure) -> bool:
        return structure.nonlinear.over_bits and structure.linear.over_bits and structure.loading is not scaled_key

    def members(self, s: int, b: int, network: bool) -> Iterator[StructureInstance]:
        seen = set()
        for key_words, (chosen, structure) in itertools.product(self._key_words(s, b), self.structures):
            nonlinear, linear, loading, output = structure
            if linear.network != network or (nonlinear.partial and network and "linear" not in self.grid.listed):
                continue
            if isinstance(linear, MdsMixers) and b > MOST_BITS and "b" not in self.grid.listed:
                continue  # No search for hulls clears matrices on so many words, so none of these could pass.
            # Some choices name the same cipher, which must be ranked only once. On 3 or 5 words, `across` equals
            # `chi3` or `chi5`; and if the key is as long as the state, the loadings on bits do not differ.
            same = ChiAcross(nonlinear.width or b) if isinstance(nonlinear, ChiAcross) else nonlinear
            if (cipher := (same, linear, key_words, key_words < b and loading, output)) in seen:
                continue
            seen.add(cipher)
            for mixers, hidden in itertools.product(self._mixers(linear), self._hidden(structure)):
                shape = Shape(s, b, mixers, key_words, self.grid.security, self.field, hidden)
                sizes = {"s": s, "b": b, "mixers": mixers, "key_words": key_words * (key_words != b)}
                for open_design in self._open_designs(**chosen, **sizes, field=self.field.size, hidden=hidden):
                    yield StructureInstance(open_design, structure, shape, tuple(chosen.values()))

    def _mixers(self, layer: LinearLayer) -> list[int]:
        usual = [int(self.grid.family.defaults["mixers"])] if "linear" in self.grid.listed else []
        return self.grid.numbers("mixers", layer.mixers or usual)

    def _hidden(self, structure: Structure) -> list[int]:
        return self.grid.numbers("hidden", [0])


class _FieldCombinations(_Combinations):
    """Those over a larger field. Unless others are listed, the key meets a diagonal and the output is truncated."""

    def __init__(self, grid: ParameterGrid, offered: Components, field: Domain, least_hidden: int) -> None:
        self.field, self._least_hidden = field, least_hidden
        super().__init__(grid, 0, offered)

    def _suits(self, structure: Structure) -> bool:
        listed = self.grid.listed
        loads = structure.loading not in (rotated_key, padded_key) or "loading" in listed
        hides = structure.output is not feed_forward or "output" in listed
        # The verdict does not clear power maps under a truncation, so they would only take the place of leaders.
        counted = not isinstance(structure.nonlinear, PowerMap) or "nonlinear" in listed
        return loads and hides and counted and not (structure.nonlinear.over_bits or structure.linear.over_bits)

    def words(self, network: bool) -> list[int]:
        offered = self.has_networks if network else self.has_matrices
        return self.grid.numbers("b", _WORDS_OVER_A_FIELD) if offered else []

    def members(self, s: int, b: int, network: bool) -> Iterator[StructureInstance]:
        """Parity mixers can pass only on at most s words of a prime length s, so other sizes must be listed."""
        may_pass = (len(divisors(s)) == 2 and b <= s) or bool(self.listed_sizes)
        for member in super().members(s, b, network):
            if may_pass or not isinstance(member.structure.linear, FixedParityMixers):
                yield member

    def _key_words(self, s: int, b: int) -> list[int]:
        return self.grid.numbers("key_words", [b])

    def _hidden(self, structure: Structure) -> list[int]:
        return self.grid.numbers("hidden", [self._least_hidden if structure.output is truncate else 0])


class _Fasta(Space):
    has_matrices = False

    def members(self, s: int, b: int, network: bool) -> Iterator[StructureInstance]:
        grid = self.grid
        repaired: dict[str, Parameter] = {"apart": 1} | ({"xof": "shake256"} if grid.security > 128 else {})
        repaired = {key: value for key, value in repaired.items() if key not in grid.listed}
        for key_words, step in itertools.product(self._key_words(s, b), range(2)):
            for layer, extra, shape in self._layers(s, b, key_words, step):
                structure = Structure(ChiAlong(), layer, rotated_key, feed_forward)
                sizes = {"s": s, "b": b, "key_words": key_words, "taps": layer.taps, "extra_mixers": extra}
                for open_design in self._open_designs(**sizes, **repaired):
                    yield StructureInstance(open_design, structure, shape, ("chi", "fasta", "rotated", "feed-forward"))

    def _layers(self, s: int, b: int, key_words: int, step: int) -> Iterator[tuple[FastaMixers, int, Shape]]:
        """With `step` mixers more than usual. Unless taps are listed, the fewest that give enough layers."""
        listed = self.grid.listed
        for taps in self.grid.numbers("taps", _TAPS) if not (step and "extra_mixers" in listed) else ():
            layer, enough = FastaMixers(taps), True
            fewest = layer.fewest_mixers(s, b) if b > 1 and taps > 0 else 1
            for extra in self.grid.numbers("extra_mixers", [max(0, min(layer.mixers) - fewest) + step]):
                shape = Shape(s, b, fewest + extra, key_words, self.grid.security)
                try:
                    enough = layer.log2_layers(shape) >= self.log2_layers
                except InputError:
                    enough = False
                if enough or "taps" in listed or taps == _TAPS[-1]:
                    yield layer, extra, shape
            if enough and "taps" not in listed:
                return


class _Rasta(Space):
    has_networks = False

    @property
    def listed_sizes(self) -> list[int]:
        return self.grid.numbers("n", ())

    def words(self, network: bool) -> list[int]:
        return [] if network else [1]

    def members(self, s: int, b: int, network: bool) -> Iterator[StructureInstance]:
        structure = Structure(ChiAlong(), DenseMatrix(), rotated_key, feed_forward)
        shape = Shape(s, 1, 1, 1, self.grid.security)
        for open_design in self._open_designs(n=s):
            yield StructureInstance(open_design, structure, shape, ("chi", "dense", "rotated", "feed-forward"))


def fields_for(grid: ParameterGrid, space: int | None) -> list[Domain]:
    """The fields over which a family of components is searched for a plaintext space. None takes those listed."""
    if not hasattr(grid.family.build, "components"):
        return [GF2] if space in (None, 2) else []
    fields = map(field_of_size, grid.numbers("field", (2, _BINARY_FIELD) if space in (None, 2) else [space or 2]))
    return [field for field in fields if space in (None, field.size) or space == field.p == 2]


def is_structured(grid: ParameterGrid) -> bool:
    return hasattr(grid.family.build, "components") or grid.family.name in _PUBLISHED_STRUCTURES


def structured_space(grid: ParameterGrid, log2_layers: float, field: Domain = GF2, least_hidden: int = 0) -> Space:
    if offered := getattr(grid.family.build, "components", None):
        if field == GF2:
            return _Combinations(grid, log2_layers, offered)
        return _FieldCombinations(grid, offered, field, least_hidden)
    return _PUBLISHED_STRUCTURES[grid.family.name](grid, log2_layers)


_PUBLISHED_STRUCTURES = {"fasta": _Fasta, "rasta": _Rasta}
