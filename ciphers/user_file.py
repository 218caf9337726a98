"""Designs from a user's Python file.

Each function that such a design holds is wrapped, so that a mistake in it becomes one line that names the user's line.
A wrapped function is pickled as the file's text and a way to find it again, so a child process sees the same design
whatever its working directory, and even if the file has been edited since.
"""

import hashlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ciphers.design import Block, Design, Parameter
from ciphers.family import Family
from ciphers.model.circuit import Circuit, Op, Source
from ciphers.model.clear import Draws, drawn, evaluate
from ciphers.model.draws import declared
from fhe_common.child import user_directory
from fhe_common.errors import ExplorerError, InputError, unknown
from fhe_common.files import read_bytes

MAX_FILE_BYTES = 2**24
_DESCRIPTIONS = ("keystream", "encrypt", "decrypt")
_FUNCTIONS = (*_DESCRIPTIONS, "sampler", "noise", "attempt", "specification")


@dataclass(frozen=True)
class UserFile:
    shown: str  # the path as it was typed
    path: Path
    content: bytes

    @classmethod
    def read(cls, shown: str) -> "UserFile":
        path = user_directory() / os.path.expanduser(shown)
        content = read_bytes(path, MAX_FILE_BYTES, "a design's file")
        return cls(shown, path.resolve(), content)

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def find(self, attribute: str) -> Design | Family:
        """The design or family of this name. The name may be left out if the file has only one."""
        names = vars(_run(self))
        found = {key: item for key, item in names.items() if isinstance(item, Design | Family)}
        if not attribute and len(found) == 1:
            (attribute,) = found
        if not found or (attribute in names and attribute not in found):
            raise InputError(
                f"{self.shown} has no design{f' named {attribute}' if attribute else ''}: "
                "assign a Design(...) to a name, or put @family above a function that returns one"
            )
        if not attribute:
            raise InputError(f"name a design of the file, as in {self.shown}:{min(found)}; it has {', '.join(found)}")
        if attribute not in found:
            raise unknown(f"design in {self.shown}", attribute, found)
        item = found[attribute]
        if isinstance(item, Family):
            return _UserFamily(self, attribute, item)
        design = self.guard(item, attribute, {})
        return replace(design, name=f"{self.shown}:{attribute}", family="", parameters={}, rebuild=None)

    def guard(self, design: Design, attribute: str, parameters: Mapping[str, Parameter]) -> Design:
        functions: dict[str, Any] = {
            role: _Guarded(self, attribute, parameters, role, design) for role in _FUNCTIONS if getattr(design, role)
        }
        return replace(design, file_hash=self.hash, **functions)

    @contextmanager
    def blame(self, function: object = None) -> Iterator[None]:
        """Turns any exception into one line. It points to the file's innermost line, or else to `function`."""
        try:
            with redirect_stdout(sys.stderr):  # a stray print must not spoil the results
                yield
        except (_LocatedError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
            if code := getattr(getattr(function, "__wrapped__", function), "__code__", None):
                places.insert(0, (code.co_filename, code.co_firstlineno))
            cause = str(error)
            if isinstance(error, SyntaxError) and error.filename == str(self.path):
                places.append((error.filename, error.lineno or 1))
                cause = error.msg
            if not isinstance(error, ExplorerError):
                cause = f"{type(error).__name__}: {cause}".rstrip(": ")
            lines = [f", line {line}" for filename, line in places if filename == str(self.path)]
            raise _LocatedError(f"{self.shown}{''.join(lines[-1:])}: {' '.join(cause.split())[:400]}") from error


class _LocatedError(InputError):
    """An error that already names its place."""


@dataclass(frozen=True)
class _Neighbours:
    """Lets a file import the modules beside it. As the last finder, it can hide no installed package."""

    folder: Path

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return None if path else PathFinder.find_spec(name, [str(self.folder)])


@cache
def _run(file: UserFile) -> ModuleType:
    module = ModuleType(f"_design_{file.hash[:16]}")
    module.__file__ = str(file.path)
    sys.modules[module.__name__] = module
    if (neighbours := _Neighbours(file.path.parent)) not in sys.meta_path:
        sys.meta_path.append(neighbours)
    with file.blame():
        exec(compile(file.content, file.path, "exec"), vars(module))
    return module


class _UserFamily(Family):
    def __init__(self, file: UserFile, attribute: str, original: Family) -> None:
        super().__init__(original.build, f"{file.shown}:{attribute}", original.always_named)
        self._file, self._attribute = file, attribute

    def _build(self, parameters: Mapping[str, Parameter]) -> Design:
        with self._file.blame(self.build):
            return self._file.guard(super()._build(parameters), self._attribute, parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._file.find, (self._attribute,)


@dataclass(frozen=True, eq=False)
class _Guarded:
    """One of a design's functions: `role` is its field."""

    file: UserFile
    attribute: str
    parameters: Mapping[str, Parameter]
    role: str
    design: Design

    def __call__(self, *arguments: Any) -> Any:
        function = getattr(self.design, self.role)
        with self.file.blame(function):
            result = function(*arguments)
            if self.role in _DESCRIPTIONS:
                self._check_circuit(arguments[0].finish(result))
            elif self.role == "sampler":
                result = self._checked_draws(result, len(arguments[0]))
            return result

    def _check_circuit(self, circuit: Circuit) -> None:
        design = self.design
        declared(circuit)  # refuses a name with two meanings
        if self.role == "keystream":
            if circuit.input(Op.DATA) is not None:
                raise InputError("a keystream reads no c.data; for a block cipher give encrypt= and decrypt=")
            if Source.KEY not in circuit.nodes[circuit.output].source:
                raise InputError("every key would give the same keystream; compute it from c.key(length)")
            return
        taken = circuit.data
        if self.role == "decrypt":
            given = design.core.nodes[design.core.output]
            for what, here, there in (("key", circuit.key, design.key), ("data", taken, given)):
                if (here.length, here.domain) != (there.length, there.domain):
                    raise InputError(f"decrypt must take its {what} as {there.length} elements of {there.domain}")
            if design.noise:
                return  # such a scheme may fail to decrypt now and then
            rng = np.random.default_rng(0)
            key = design.key.domain.random(rng, design.key.length)
            plaintext = design.plaintext.domain.random(rng, (4, design.plaintext.length))
            ciphertext, blocks = design.encrypt_blocks(key, plaintext, [Block(0, i) for i in range(4)], rng)
            if not np.array_equal(evaluate(circuit, key, ciphertext, design.draw(blocks)), plaintext):
                raise InputError("decrypt does not undo encrypt: a random block came back changed")

    def _checked_draws(self, draws: object, count: int) -> Draws:
        if not isinstance(draws, Mapping):
            raise InputError("a sampler returns a dict with a value for each drawn name")
        checked = {name: drawn(draws, name, value.shape, value.bound) for name, value in self.design.drawn.items()}
        for name, values in checked.items():
            if len(values) not in (1, count):
                raise InputError(f"the sampler's {name!r} has values for {len(values)} blocks, not {count}")
        return checked

    def __reduce__(self) -> tuple[Any, ...]:
        return _find_function, (self.file, self.attribute, dict(self.parameters), self.role)


def _find_function(file: UserFile, attribute: str, parameters: dict[str, Parameter], role: str) -> Callable[..., Any]:
    found = file.find(attribute)
    function: Callable[..., Any] = getattr(found(**parameters) if isinstance(found, Family) else found, role)
    return function
