"""`fit` and `evaluate`, as functions that return the JSON of those commands."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from ciphers.design import Design
from ciphers.model.trace import Word
from ciphers.registry import load_design
from fhe_common.errors import NoFitError, unknown
from fhe_common.machine import available_memory
from fhe_eval.backends import registry
from fhe_eval.timing.application import then
from fhe_eval.timing.evaluation import DEFAULT_TIME_LIMIT, RunOptions, measure
from fhe_eval.timing.messages import to_bytes, to_elements
from search.parameters.fit import fit as fit_parameters
from search.parameters.fit import fits_and_misses, no_fit
from search.parameters.requirements import DEFAULT_M_MAX, Objective, Requirements


def _design(design: Design | str) -> Design:
    return load_design(design) if isinstance(design, str) else design


def _one_of(what: str, given: str, *known: str) -> None:
    if given not in known:
        raise unknown(what, given, known)


def fit(
    design: Design | str,
    *,
    security: int | None = None,
    estimate: str = "min",
    spare_bits: float = 0,
    spare_depth: int = 0,
    objective: Objective = "throughput",
    backend: str | None = None,
    packing: str | None = None,
    m: int | None = None,
    m_max: int | None = None,
    max_latency: float | None = None,
    max_memory: int | None = None,
    max_key_size: int | None = None,
    limit: int = 10,
) -> list[dict[str, Any]]:
    """The best BGV parameters and packings for a design, by prediction. The back end need not be installed."""
    design, backend = _design(design), backend or registry.default_backend()
    _one_of("back end", backend, *registry.NAMES)
    _one_of("objective", objective, "throughput", "latency")
    wanted = Requirements(
        security or max(128, design.security),
        estimate,
        spare_bits,
        spare_depth,
        max_latency,
        max_memory or available_memory(),
        max_key_size,
        m_max or DEFAULT_M_MAX,
    )
    return [each.as_dict() for each in fit_parameters(design, wanted, backend, objective, packing=packing, m=m)[:limit]]


def evaluate(
    design: Design | str,
    *,
    backend: str | None = None,
    m: int | None = None,
    bits: int | None = None,
    c: int | None = None,
    packing: str | None = None,
    schedule: str = "tuned",
    security: int | None = None,
    estimate: str = "min",
    insecure: bool = False,
    spare_bits: float = 0,
    spare_depth: int = 0,
    objective: Objective = "throughput",
    m_max: int | None = None,
    max_memory: int | None = None,
    max_key_size: int | None = None,
    threads: int = 1,
    isa: str | None = None,
    repeat: int = 1,
    seed: int | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT,
    message: bytes | ArrayLike | None = None,
    compute: Callable[[Word], Word] | None = None,
    on_result: Callable[[Any], object] | None = None,
    on_progress: Callable[[str, float], None] | None = None,
) -> dict[str, Any]:
    """Transcipher `message`, or a random one, check the result and time it. Parameters left out are fitted.

    A message is bytes, or elements of the design's domain. With `compute`, the server goes on to apply that function
    to each transciphered block. `on_result` receives what was decrypted: bytes for bytes that were only transciphered,
    else an array with a row for each block.
    """
    design, backend = _design(design), backend or registry.default_backend()
    _one_of("schedule", schedule, "tuned", "plain")
    _one_of("objective", objective, "throughput", "latency")
    elements = None if message is None else to_elements(message, design.plaintext.domain)
    design = then(design, compute) if compute else design
    registry.prepare(backend)
    level, memory = security or max(128, design.security), max_memory or available_memory()
    wanted = Requirements(
        0 if insecure and m else level,
        estimate,
        spare_bits,
        spare_depth,
        None,
        memory,
        max_key_size,
        m_max or DEFAULT_M_MAX,
    )
    tried = fits_and_misses(
        design, wanted, backend, objective, packing=packing, m=m, bits=bits, c=c, tuned=schedule == "tuned"
    )
    # With the ring and the modulus given, `measure` has the last word: it tries a plan that is predicted to be tight.
    if not tried or (tried[0].unmet and not (m and (bits or tried[0].unmet == "memory"))):
        raise no_fit(design, wanted, tried)
    best = tried[0]
    if best.unmet == "key_size" or (best.unmet == "capacity" and (spare_bits or spare_depth)):
        raise NoFitError(f"{best.reason}; {'raise --bits' if best.unmet == 'capacity' else 'raise --max-key-size'}")
    options = RunOptions(level, estimate, insecure, threads, isa, repeat, seed, time_limit, memory)
    size = len(message) if isinstance(message, bytes) else 0
    evaluation = measure(best.plan, options, elements, on_progress, 8 * size)
    if on_result and evaluation.result is not None:
        as_bytes = size and design.decryptable and not compute
        on_result(to_bytes(evaluation.result, design.plaintext.domain, size) if as_bytes else evaluation.result)
    return evaluation.record
