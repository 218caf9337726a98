"""Users' files, read within a limit on their size."""

from pathlib import Path

from fhe_common.errors import InputError


def read_bytes(path: Path, limit: int, kind: str) -> bytes:
    """The content of a file of at most `limit` bytes. `kind` is for the error, such as "a study file"."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except (OSError, ValueError) as error:
        shown = repr(str(path)[-200:])[1:-1]
        raise InputError(f"cannot read {shown}: {getattr(error, 'strerror', None) or error}") from None
    if len(content) > limit:
        raise InputError(f"{path} is too large: {kind} has at most {limit >> 20} MB")
    return content
