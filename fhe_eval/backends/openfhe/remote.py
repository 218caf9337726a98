"""OpenFHE's objects, held in another process. Calls are queued until someone waits, so one process works at a time."""

import contextlib
import itertools
import os
import pickle
import signal
import subprocess
import tempfile
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from fhe_common.errors import InputError, RunError
from fhe_eval.backends import usage
from fhe_eval.backends.openfhe import install


class Remote:
    """One object. Calling a method gives the Remote of its result; an int64 array may be an argument."""

    __slots__ = ("library", "number")

    def __init__(self, library: "Library", number: int) -> None:
        self.library, self.number = library, number

    def __getattr__(self, name: str) -> Callable[..., "Remote"]:
        return partial(self.library.call, self, name)

    def __del__(self) -> None:
        self.library.calls.append((self.number, None, None, None))

    def value(self) -> Any:
        return self.library.wait(self.number)


class Library:
    """The module `openfhe` in a new process, on one thread. The process ends with this object."""

    def __init__(self) -> None:
        self.calls: list[tuple[int, int | None, str | None, list[object] | None]] = []
        self._numbers = itertools.count(1)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [install.find_python(), "-E", str(Path(__file__).with_name("worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
        usage.WORKERS.add(self._process.pid)
        self._stop = weakref.finalize(self, _stop, self._process, self._errors)
        release = self.constant("__version__").value()
        if not f"{release}.".startswith(f"{install.RELEASE}."):
            raise InputError(f"this is OpenFHE {release}, and {install.RELEASE} is needed: {install.HOW_TO_GET}")
        self.version = f"OpenFHE {install.RELEASE}"

    def constant(self, name: str, owner: Remote | None = None) -> Remote:
        """An attribute of the module, or of `owner`."""
        return self._queued(owner, name, None)

    def function(self, name: str, *arguments: object) -> Remote:
        return self.call(None, name, *arguments)

    def call(self, owner: Remote | None, name: str, *arguments: object) -> Remote:
        return self._queued(owner, name, [_sent(argument) for argument in arguments])

    def wait(self, wanted: int | None = None) -> Any:
        """Make the queued calls, and return the object of that number."""
        process, calls, self.calls = self._process, self.calls, []
        assert process.stdin and process.stdout
        try:
            pickle.dump((calls, wanted), process.stdin, protocol=5)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise RunError(f"OpenFHE {self._cause_of_death()}") from None

    def resident_bytes(self) -> int:
        self.wait()
        return usage.status_bytes(self._process.pid, "VmRSS")

    def _queued(self, owner: Remote | None, name: str, arguments: list[object] | None) -> Remote:
        number = next(self._numbers)
        self.calls.append((number, owner.number if owner else 0, name, arguments))
        return Remote(self, number)

    def _cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._errors.seek(0)
        last_words = "".join(self._errors.read().decode(errors="replace").strip().splitlines()[-1:])[:300]
        self._stop()
        if last_words.startswith(("ImportError", "ModuleNotFoundError")):
            return f"does not load ({last_words}): {install.HOW_TO_GET}, and unset {install.VARIABLE} if it is set"
        if self._process.returncode == -signal.SIGKILL or last_words.startswith("MemoryError"):
            return "was stopped, most likely for lack of memory; ask for less, or use a larger machine"
        return f"failed: {last_words or f'its process ended with status {self._process.returncode}'}"


def _sent(argument: object) -> object:
    if isinstance(argument, Remote):
        return (argument.number,)
    return argument.tobytes() if isinstance(argument, np.ndarray) else argument


def _stop(process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
    usage.WORKERS.discard(process.pid)
    with contextlib.suppress(OSError), errors, process:
        process.kill()
