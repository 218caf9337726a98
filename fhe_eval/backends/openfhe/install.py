"""Setting OpenFHE up, and finding it. Run as a module by `make openfhe`.

Each of its wheels claims to suit any Python, but holds a binary for one. So it gets an environment of its own.
"""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from fhe_common.child import user_directory
from fhe_common.errors import ExplorerError, InputError, RunError

RELEASE = "1.6.1"  # parameter sets change between releases, and the models describe this one
VARIABLE = "FHE_EXPLORER_OPENFHE_PYTHON"
HOW_TO_GET = "run `make openfhe` in the project's folder"
_WHEELS = {"3.10": (f"{RELEASE}.0.22.4", (2, 34)), "3.12": (f"{RELEASE}.0.24.4", (2, 38))}  # with the least glibc
_FINISHED = "finished"


def folder() -> Path:
    home = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser().absolute()
    return home / "fhe-explorer" / "openfhe"


def find_python() -> str:
    """The interpreter that has OpenFHE. Raises InputError if there is none."""
    if named := os.environ.get(VARIABLE):
        if found := shutil.which(str(user_directory() / os.path.expanduser(named)) if os.sep in named else named):
            return os.path.abspath(found)
        raise InputError(f"{VARIABLE} names no program: point it at a Python that has OpenFHE {RELEASE}, or unset it")
    python = folder() / "bin" / "python"
    if not (python.exists() and (folder() / _FINISHED).exists()):
        raise InputError(f"OpenFHE is not set up: {HOW_TO_GET}, or use --backend builtin")
    return str(python)


def _run(*command: str | Path) -> str:
    """What the command prints. Raises RunError with its last words if it fails."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment)
    except OSError as error:
        raise RunError(f"{command[0]} cannot be run: {error.strerror}") from None
    if done.returncode:
        last_words = "".join((done.stderr or done.stdout).strip().splitlines()[-1:])
        raise RunError(f"{Path(command[0]).name} failed: {last_words}")
    return done.stdout.strip()


def _version(python: str | Path) -> str | None:
    try:
        return _run(python, "-c", "import sys; print('%d.%d' % sys.version_info[:2])")
    except RunError:
        return None


def usable_wheels() -> dict[str, str]:
    """The wheel for each version of Python, among those that load on this system."""
    name, version = platform.libc_ver()
    glibc = tuple(map(int, version.split(".")[:2])) if (name, platform.machine()) == ("glibc", "x86_64") else ()
    return {python: wheel for python, (wheel, least) in _WHEELS.items() if glibc >= least}


def ways(named: str | None, versions: list[str], target: Path) -> Iterator[tuple[str, list[str]]]:
    """Commands that make the environment, each with its version of Python: from an interpreter here, else by a tool."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or "~/.pyenv").expanduser()
    known = [sys.executable, *(f"python{version}" for version in versions)]
    known += [str(path) for version in versions for path in sorted(pyenv.glob(f"versions/{version}.*/bin/python"))]
    for python in [os.path.expanduser(named)] if named else known:
        if (version := _version(python)) and version in versions:
            yield version, [python, "-m", "venv", str(target)]
    if named:
        return
    version = versions[0]
    if shutil.which("uv"):
        yield version, ["uv", "venv", "--seed", "--no-project", "--python", version, str(target)]
    for tool in filter(shutil.which, ("micromamba", "mamba", "conda")):
        channel = ["--override-channels", "-c", "conda-forge"]
        yield version, [tool, "create", "-y", "-q", "-p", str(target), *channel, f"python={version}", "pip"]


def install(named: str | None = None) -> Path:
    """Make the environment, unless a working one is there. `named` is the interpreter to make it from."""
    wheels, target = usable_wheels(), folder()
    python, finished = target / "bin" / "python", target / _FINISHED
    if not wheels:
        raise InputError(
            f"OpenFHE's wheels need x86-64 Linux with glibc 2.34 or later. Build OpenFHE {RELEASE} with its Python "
            f"bindings, and name that Python in {VARIABLE}"
        )
    if finished.exists() and finished.read_text() == wheels.get(_version(python) or ""):
        return target
    wanted = " or ".join(wheels)
    failure: ExplorerError = InputError(
        f"{named} is not Python {wanted}, which OpenFHE's wheel needs here"
        if named
        else f"OpenFHE's wheel needs Python {wanted}: install that, or uv or micromamba, which can fetch it; or name "
        "it with `make openfhe OPENFHE_PYTHON=PATH`"
    )
    for version, command in ways(named, list(wheels), target):
        shutil.rmtree(target, ignore_errors=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            _run(*command)
            _run(python, "-m", "pip", "install", "--disable-pip-version-check", f"openfhe=={wheels[version]}")
            _run(python, "-I", "-c", "import openfhe")
        except RunError as error:
            failure = RunError(f"OpenFHE could not be set up: {error}")
            shutil.rmtree(target, ignore_errors=True)
        else:
            finished.write_text(wheels[version])
            return target
    raise failure


@click.command()
@click.option("--python", help="The interpreter to make the environment from. Default: look for one.")
def main(python: str | None) -> None:
    """Set OpenFHE up for this user."""
    try:
        click.echo(f"OpenFHE {RELEASE} is in {install(python)}")
    except (ExplorerError, OSError) as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
