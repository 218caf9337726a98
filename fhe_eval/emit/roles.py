"""The files that the programs for every BGV library share: the cipher, and the client's and the server's commands."""

import hashlib
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from ciphers.design import Design
from fhe_eval.emit.clear_values import ClearValues
from fhe_eval.emit.limits import message_limits
from fhe_eval.timing.application import Application, computes

_COPIED = ("files.h", "messages.h", "plain.h", "progress.h", "roles.h", "scheme.h")
_KNOWN_BLOCKS = 3
SHARED_FILES = ("cipher.h", "design.h", *_COPIED)


class Batch(NamedTuple):
    """One run of a schedule. The first lanes carry the blocks, and any others stay idle."""

    lanes: int
    blocks: int
    key_per_lane: bool

    @property
    def keys(self) -> int:
        return self.blocks if self.key_per_lane else 1


def copied(folder: str, *names: str) -> dict[str, str]:
    """Files that are the same for every design."""
    templates = files("fhe_eval.emit") / "templates" / folder
    return {name: (templates / name).read_text(encoding="utf-8") for name in names}


def role_files(clear: ClearValues, batch: Batch, parameters: str, steps: str, warning: str) -> dict[str, str]:
    """Call it once `clear` has been asked for every vector.

    `steps` is any text that fixes the library's keys and steps. It goes into the digest by which the program knows its
    own files.
    """
    schedule, design = clear.schedule, clear.program.design
    cipher = clear.code.render("roles/cipher.h.j2")
    digest = hashlib.sha256(repr((cipher, steps, batch, clear.sources, clear.pairs)).encode()).hexdigest()[:16]
    output = schedule.circuit.nodes[schedule.circuit.output]
    numbers = {register: number for number, register in enumerate(clear.outputs)}
    blocks, results = _known_answers(design, batch.blocks)
    constants = clear.code.render(
        "roles/design.h.j2",
        clear=clear,
        schedule=schedule,
        batch=batch,
        parameters=f"{parameters}, {schedule.packing.name}, digest {digest}",
        warning=warning,
        limits=message_limits(design, batch.blocks // batch.keys),
        sent=design.encryption.nodes[design.encryption.output].domain,
        output_numbers=[numbers[register] for register in schedule.output_registers.tolist()],
        sums=bool(schedule.circuit.summed),
        parts=design.plaintext.domain.degree if isinstance(design, Application) and design.in_bits else 1,
        known_blocks=blocks,
        known_results=results,
        output_mask=(1 << (output.domain.size - 1).bit_length()) - 1,
    )
    return {"cipher.h": cipher, "design.h": constants} | copied("roles", *_COPIED)


def _known_answers(design: Design, count: int) -> tuple[list[list[int]], list[list[int]]]:
    """For a design with a function: a few blocks, and the results where they repeat to `count` blocks."""
    if not computes(design):
        return [], []
    assert isinstance(design, Application)
    blocks = design.plaintext.domain.random(np.random.default_rng(0), (_KNOWN_BLOCKS, design.plaintext.length))
    batch = blocks[np.arange(count) % _KNOWN_BLOCKS] if design.server_circuit.summed else blocks
    return blocks.tolist(), design.in_the_clear(batch).tolist()
