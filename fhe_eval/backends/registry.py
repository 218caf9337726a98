"""The back ends by name. A model is imported when it is first asked for, so that listing the names costs nothing."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from fhe_common.errors import unknown

if TYPE_CHECKING:
    from fhe_eval.backends.model import BackendModel

# Each model, or where its class is. The first that is available is the default.
MODELS: "dict[str, BackendModel | str]" = {
    "helib": "fhe_eval.backends.helib.model:HElibModel",
    "builtin": "fhe_eval.backends.builtin.model:BuiltinModel",
    "seal": "fhe_eval.backends.seal.model:SealModel",
}
NAMES = MODELS.keys()


def model(name: str) -> "BackendModel":
    if name not in MODELS:
        raise unknown("back end", name, NAMES)
    if isinstance(entry := MODELS[name], str):
        found: BackendModel = resolve_name(entry)()
        MODELS[name] = entry = found
    return entry


def unavailable(name: str) -> str | None:
    return model(name).unavailable()


def prepare(name: str) -> None:
    model(name).prepare()


def default_backend() -> str:
    return next(name for name in NAMES if not unavailable(name))
