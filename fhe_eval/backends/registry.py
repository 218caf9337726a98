"""The back ends by name. Nothing heavy is imported until one is opened."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from fhe_common.errors import InputError, unknown
from fhe_eval.backends.helib import build

if TYPE_CHECKING:
    from fhe_eval.backends.interface import Backend, Setup

NAMES = ("helib", "builtin", "seal")


def unavailable(name: str) -> str | None:
    """Why this back end cannot be used and what to do instead, in one line; None if it can."""
    if name not in NAMES:
        raise unknown("back end", name, NAMES)
    if name == "helib":
        try:
            build.find_helib()
            build.find_compiler()
        except InputError as error:
            return str(error)
    if name == "seal" and find_spec("tenseal") is None:
        return 'SEAL is not installed: run pip install ".[seal]" in the project\'s folder, or use --backend builtin'
    return None


def default_backend() -> str:
    return "builtin" if unavailable("helib") else "helib"


def prepare(name: str) -> None:
    """Do the one-off work, so that it counts against no child's limits. Raises InputError if `name` cannot be used."""
    if reason := unavailable(name):
        raise InputError(reason)
    if name == "helib":
        build.adapter_library()


def open_backend(name: str, setup: "Setup") -> "Backend[Any]":
    """Build a back end, with its secret, public and relinearisation keys. Meant for a child process."""
    from fhe_eval.backends.checks import check_setup

    check_setup(setup)
    prepare(name)
    if name == "helib":
        from fhe_eval.backends.helib.backend import HElibBackend

        return HElibBackend(setup)
    if name == "seal":
        from fhe_eval.backends.seal.backend import SealBackend

        return SealBackend(setup)
    from fhe_eval.backends.builtin.backend import BuiltinBackend

    return BuiltinBackend(setup)
