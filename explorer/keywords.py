"""The keywords of the public functions, for editors and type checkers. `explorer.settings` says what each means.

None always stands for the default.
"""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Literal, TypedDict

from ciphers.model.trace import Word

Size = float | str  # bytes, or text such as "8GB"
Seconds = float | str
Space = int | str  # the size of a field, such as 2, "2^16" or 65537
Names = str | Sequence[str]
FilePath = str | PathLike[str]
Estimate = Literal["helib", "lwe", "min"]
Objective = Literal["throughput", "latency"]


class _Limits(TypedDict, total=False):
    estimate: Estimate | None
    spare_bits: float | None
    spare_depth: int | None
    m_max: int | None
    max_latency: Seconds | None
    max_memory: Size | None
    max_key_size: Size | None
    max_keys: int | None
    max_upload: Size | None
    max_setup_upload: Size | None
    max_encrypted_key: Size | None


class _Job(TypedDict, total=False):
    space: Space | None
    compute: Callable[[Word], Word] | str | None


class _Search(_Limits, total=False):
    security: int | None
    backend: str | None
    message_size: Size | None
    rings: Literal["cyclotomic", "subring", "all"] | None


class _OneSetOfParameters(_Limits, total=False):
    m: int | None
    subring: bool | None
    bits: int | None
    c: int | None
    packing: str | None
    insecure: bool | None


class ExploreKeywords(_Search, total=False):
    name: str | None
    insecure: bool | None
    margin: int | None
    margin_bits: int | None
    log2_layers: int | None
    spaces: Space | Sequence[Space] | None
    space: Space | Sequence[Space] | None  # the same as `spaces`
    families: Names | None
    family: Names | None  # the same as `families`
    compare: Names | None
    baseline: str | None
    baseline_m: int | None
    m: int | None
    candidates: int | None
    solver_time: int | None
    effort: int | None
    measure: int | None
    threads: int | None
    seed: int | None
    time_limit: Seconds | None


class AdviseKeywords(_Search, _Job, total=False):
    record_bits: int | None
    clients: int | None
    limit: int | None


class FitKeywords(_Search, _Job, total=False):
    m: int | None
    parameter_set: str | None
    packing: str | None
    objective: Objective | None
    limit: int | None
    trial: bool | None
    clients: int | None
    direct_key: bool | None


class EvaluateKeywords(_OneSetOfParameters, _Job, total=False):
    security: int | None
    backend: str | None
    parameter_set: str | None
    objective: Objective | None
    schedule: Literal["tuned", "plain"] | None
    threads: int | None
    isa: Literal["ifma", "avx2", "portable"] | None
    repeat: int | None
    message_size: Size | None
    clients: int | None
    direct_key: bool | None
    seed: int | None
    time_limit: Seconds | None


class ExportKeywords(_OneSetOfParameters, _Job, total=False):
    message_size: Size | None
    solver_time: int | None
    study: FilePath | None


class RingsKeywords(TypedDict, total=False):
    m: int | Sequence[int] | None
    m_max: int | None
    subring: bool | None
    p: int | None
    r: int | None
    bits: int | None
    c: int | None
    log2_modulus: float | None
    security: int | None
    estimate: Estimate | None
    bootstrap: bool | None
    key_weight: int | None
    slots: int | None
    min_slots: int | None
    odd_slots: bool | None
    field_degree: int | None
    limit: int | None
    details: bool | None


class AnalyzeKeywords(TypedDict, total=False):
    check: Names | None
    security: int | None
    rounds: int | None
    direction: Literal["encrypt", "decrypt"] | None
    start: int | str | None
    end: int | str | None
    solver: str | None
    solver_time: int | None
    time_limit: float | None
    model: Literal["known-plaintext", "chosen-plaintext", "chosen-ciphertext"] | None
    data_limit: float | str | None
    omega: float | None
    keys: int | None
    effort: int | None
    export: FilePath | None
    seed: int | None
