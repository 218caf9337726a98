"""Finding the user's HElib, and compiling our adapter against it once."""

import contextlib
import fcntl
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from fhe_common.child import user_directory
from fhe_common.errors import InputError
from fhe_common.machine import cache_folder

SOURCES = Path(__file__).parent / "adapter"
INSTRUCTIONS = "https://github.com/homenc/HElib/blob/master/INSTALL.md"
USUAL_PREFIXES = ("~/.local", "~", "/usr/local", "/usr", "/opt/homebrew", "/opt/local", "/opt/helib", "/opt")
_LIBRARIES = ("libhelib.so", "libhelib.dylib", "libhelib.a")
_INSTEAD = "or use --backend builtin"


@dataclass(frozen=True)
class Installation:
    prefix: Path
    library: Path

    def flags(self) -> list[str]:
        """How to compile and link against this HElib, and against the very NTL and GMP that it was built with."""
        folders = [str(self.prefix / "include"), *self._exported("INCLUDE_DIRECTORIES")]
        standard = Path("/usr/include").resolve()  # naming it again breaks the C++ library's #include_next
        flags = [f"-isystem{folder}" for folder in folders if Path(folder).resolve() != standard]
        options = self._exported("COMPILE_DEFINITIONS") or ["$<$<BOOL:ON>:HELIB_THREADS>"]
        enabled = (re.fullmatch(r"\$<\$<BOOL:(?:ON|1|TRUE|YES|Y)>:(\w+)>", option, re.I) for option in options)
        flags += [f"-D{match[1]}" for match in enabled if match]
        libraries = self.libraries()
        flags += [*map(str, libraries), f"-L{self.library.parent}"]
        flags += [f"-l{name}" for name in ("ntl", "gmp") if not any(name in library.name for library in libraries)]
        return flags + [f"-Wl,-rpath,{folder}" for folder in dict.fromkeys(library.parent for library in libraries)]

    def libraries(self) -> list[Path]:
        return [self.library, *(Path(name) for name in self._exported("LINK_LIBRARIES") if os.path.isfile(name))]

    def _exported(self, name: str) -> list[str]:
        """A property of the CMake package that HElib installs, read as text."""
        with contextlib.suppress(OSError):
            text = (self.prefix / "share/cmake/helib/helibTargets.cmake").read_text(errors="replace")
            if found := re.search(rf'INTERFACE_{name} "(.*)"', text):
                return found[1].replace("\\$", "$").replace("${_IMPORT_PREFIX}", str(self.prefix)).split(";")
        return []


def find_helib() -> Installation:
    """The installed HElib. Raises InputError if there is none."""
    if _switch("FHE_EXPLORER_NO_HELIB"):
        raise InputError(f"HElib is hidden by FHE_EXPLORER_NO_HELIB: unset that, {_INSTEAD}")
    chosen = os.environ.get("HELIB_PREFIX")
    listed = [*re.split("[:;]", os.environ.get("CMAKE_PREFIX_PATH", "")), os.environ.get("CONDA_PREFIX"), sys.prefix]
    for name in [chosen] if chosen else filter(None, [*listed, *USUAL_PREFIXES]):
        for prefix in (_absolute(name), _absolute(name) / "helib_pack"):
            if os.path.isfile(prefix / "include/helib/helib.h"):
                folders = [prefix / "lib", prefix / "lib64", *sorted(prefix.glob("lib/*-linux-*"))]
                for library in (folder / file for file in _LIBRARIES for folder in folders):
                    if library.is_file():
                        return Installation(prefix, library)
    if chosen:
        raise InputError(f"HELIB_PREFIX={chosen!r} lacks include/helib/helib.h or lib/libhelib: correct it, {_INSTEAD}")
    raise InputError(f"HElib is not installed: follow {INSTRUCTIONS} and set HELIB_PREFIX, {_INSTEAD}")


def find_compiler() -> list[str]:
    """The command of the C++ compiler. Raises InputError if there is none."""
    try:
        chosen = shlex.split(os.environ.get("CXX", ""))
    except ValueError:
        raise InputError("CXX has an unclosed quotation mark: correct it") from None
    for name in chosen[:1] or ("c++", "g++", "clang++"):
        if path := shutil.which(_absolute(name) if os.sep in name else name):
            return [os.fspath(path), *chosen[1:]]
    raise InputError(f"the HElib adapter needs a C++17 compiler: install one or set CXX to it, {_INSTEAD}")


def adapter_library() -> Path:
    """The compiled adapter, from the cache if it is there. Raises InputError if it cannot be built."""
    helib, compiler = find_helib(), find_compiler()
    command = [*compiler, "-std=c++17", "-O2", "-fPIC", "-shared", "-pthread", "-fvisibility-inlines-hidden"]
    if _switch("FHE_EXPLORER_WERROR"):
        command += ["-Wall", "-Wextra", "-Werror"]
    key = hashlib.sha256(repr([platform.machine(), platform.libc_ver(), command, helib.flags()]).encode())
    for source in sorted(SOURCES.glob("*.*")):
        key.update(source.read_bytes())
    for file in (Path(compiler[0]), *helib.libraries()):
        key.update(repr([file.resolve(), file.stat().st_size, file.stat().st_mtime_ns]).encode())
    target = cache_folder() / f"helib-{key.hexdigest()[:24]}.so"
    try:
        if not target.exists():
            _compile([*command, str(SOURCES / "adapter.cpp"), *helib.flags()], target)
    except OSError as error:
        raise InputError(
            f"cannot build the HElib adapter in {target.parent} ({error.strerror}): point XDG_CACHE_HOME elsewhere"
        ) from None
    return target


def _compile(command: list[str], target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(target.parent / "helib.lock", "w") as lock, tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        with contextlib.suppress(OSError):  # the lock only saves work; the rename is what makes this safe
            fcntl.flock(lock, fcntl.LOCK_EX)
        if target.exists():
            return
        built = Path(scratch) / target.name
        run = subprocess.run([*command, "-o", str(built)], capture_output=True, text=True, errors="replace")
        if run.returncode:
            log = target.with_suffix(".log")
            log.write_text(f"{shlex.join(command)}\n{run.stdout}{run.stderr}")
            raise InputError(
                f"the adapter does not compile against this HElib (it needs 2.2 or 2.3, as position-independent code):"
                f" see {log}, {_INSTEAD}"
            )
        built.replace(target)


def _switch(name: str) -> bool:
    return os.environ.get(name, "").lower() not in ("", "0", "false", "no")


def _absolute(name: str) -> Path:
    return user_directory() / os.path.expanduser(name)
