"""What all parts of a sampler share."""

from dataclasses import dataclass, fields

import numpy as np


@dataclass(frozen=True)
class Part:
    """NumPy's integers become Python's, since sums of sizes in a narrow type would wrap round and repeat draws."""

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if isinstance(value, np.ndarray | list | tuple):
                object.__setattr__(self, each.name, tuple(map(_plain, value)))
            else:
                object.__setattr__(self, each.name, _plain(value))


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value
