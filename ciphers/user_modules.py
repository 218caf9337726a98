"""The modules of a user's design file: the file itself, and the helpers that it imports from beside it.

Python keeps one module of each name for a whole process. Two designs may each have a params.py, and either may be
edited between two calls. So a file's modules are in `sys.modules` only while its code runs, and they are made from
the texts recorded here, which also travel to child processes.
"""

import ast
import hashlib
import os
import pkgutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from fhe_common.child_guard import PACKAGES
from fhe_common.files import read_bytes

MAX_FILE_BYTES = 2**24
_MAIN = "_design"  # the module name of the design file itself

_running = threading.RLock()
_entered: list["UserModules"] = []  # more than one if a design file loads another


class _Text(NamedTuple):
    path: str  # empty for a folder without __init__.py
    content: bytes
    folders: list[str] | None  # those of a package


class UserModules(Loader):
    """The finder and loader of one file's modules."""

    def __init__(self, texts: dict[str, _Text]) -> None:
        self._texts = texts  # by module name
        self._folder = os.path.dirname(texts[_MAIN].path)
        self._added: list[str] = []  # the folders that the file has put on sys.path
        self._modules: dict[str, ModuleType] = {}
        self._hidden: dict[str, ModuleType] = {}  # the surrounding program's modules of the same names
        self._outer_path: list[str] = []
        beside = {each.name for each in pkgutil.iter_modules([self._folder])}
        imported = [name for name in list(sys.modules) if name.partition(".")[0] in beside]
        self._clashing = {name for name in imported if not _is_installed(name.partition(".")[0])}

    @classmethod
    def read(cls, path: Path) -> "UserModules":
        content = _read(path)
        PathFinder.invalidate_caches()
        return cls({_MAIN: _Text(str(path.resolve()), content, None)})

    def __reduce__(self) -> tuple[Any, ...]:
        return UserModules, (self._texts,)

    @property
    def paths(self) -> list[str]:
        """That of the design file comes first."""
        return [text.path for text in self._texts.values()]

    def run(self) -> ModuleType:
        """Runs the design file, and reads the helpers that its functions will import when they are called."""
        with self.entered():
            module = import_module(_MAIN)
            scanned: set[str] = set()
            while pending := self._texts.keys() - scanned:
                for name in pending:
                    self._read_imports(name)
                scanned |= pending
        return module

    def digest(self) -> str:
        digest = hashlib.sha256(self._texts[_MAIN].content)
        for name in sorted(self._texts.keys() - {_MAIN}):
            digest.update(name.encode() + hashlib.sha256(self._texts[name].content).digest())
        return digest.hexdigest()

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Within this, `import` gives this file's helpers and no other's."""
        with _running:
            for outer in _entered[-1:]:
                outer._leave()
            _entered.append(self)
            self._enter()
            try:
                yield
            finally:
                _entered.pop()._leave()
                for outer in _entered[-1:]:
                    outer._enter()

    def _enter(self) -> None:
        self._hidden = _take_modules(self._clashing | self._texts.keys())
        sys.modules.update(self._modules)
        self._outer_path = sys.path[:]
        sys.path[:0] = self._added
        sys.meta_path = [self, *sys.meta_path]

    def _leave(self) -> None:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        self._added = [entry for entry in sys.path if entry not in self._outer_path]
        sys.path[:] = self._outer_path
        self._modules = _take_modules(set(self._texts))
        sys.modules.update(self._hidden)

    def _folders(self) -> list[str]:
        """The path as it would be if the file were run as a script, without what Python itself puts there."""
        return list(dict.fromkeys(self._folder if entry in self._outer_path else entry for entry in sys.path))

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if (text := self._find(name)) is None:
            return None
        if name != _MAIN and text.path and not text.path.endswith(".py"):  # a compiled extension
            return spec_from_file_location(name, text.path)
        spec = ModuleSpec(name, self, origin=text.path)
        spec.has_location, spec.submodule_search_locations = bool(text.path), text.folders
        return spec

    def exec_module(self, module: ModuleType) -> None:
        text = self._texts[module.__name__]
        exec(compile(text.content, text.path, "exec", dont_inherit=True), vars(module))

    def _find(self, name: str) -> _Text | None:
        if name in self._texts:
            return self._texts[name]
        parent, _, last = name.rpartition(".")
        folders = (package := self._find(parent)) and package.folders if parent else self._folders()
        spec = PathFinder.find_spec(last, folders) if folders else None
        if spec is None or (not parent and (_is_installed(name) or (not spec.origin and self._is_elsewhere(name)))):
            return None
        places = spec.submodule_search_locations
        content = _read(Path(spec.origin)) if spec.origin else b""
        self._texts[name] = _Text(spec.origin or "", content, None if places is None else list(places))
        return self._texts[name]

    def _is_elsewhere(self, name: str) -> bool:
        """As in Python, a plain folder gives way to a module of its name anywhere on the path."""
        return bool((spec := PathFinder.find_spec(name, self._outer_path)) and spec.origin)

    def _read_imports(self, name: str) -> None:
        text = self._texts[name]
        package = name if text.folders else name.rpartition(".")[0]
        with suppress(SyntaxError, ValueError):  # an extension, or a mistake that the import itself will report
            for node in ast.walk(ast.parse(text.content)):
                if isinstance(node, ast.Import):
                    for alias in node.names:
                        self._find(alias.name)
                elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                    module = resolve_name("." * node.level + (node.module or ""), package)
                    for alias in node.names:
                        self._find(f"{module}.{alias.name}")


def _read(path: Path) -> bytes:
    return read_bytes(path, MAX_FILE_BYTES, "a design's file")


def _take_modules(names: set[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in names if name in sys.modules}


def _is_installed(name: str) -> bool:
    """A helper hides no module of Python, of an installed package or of this project."""
    sites = [entry for entry in sys.path if os.path.basename(entry) in ("site-packages", "dist-packages")]
    return name in sys.stdlib_module_names or name in (*PACKAGES, "__main__") or bool(PathFinder.find_spec(name, sites))
