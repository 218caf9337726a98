"""The far side of `remote`: a script for OpenFHE's interpreter, which may be Python 3.10 and has none of this project.

A request is a list of calls and the number of the object to send back. A call (number, owner, name, arguments) stores
owner.name(*arguments) under that number; without arguments the attribute itself, and without a name nothing.
"""

import importlib
import os
import pickle
import sys
from typing import Any

import numpy as np


def main() -> None:
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the library prints warnings
    objects: dict[int, Any] = {0: importlib.import_module("openfhe")}

    def resolved(argument: Any) -> Any:
        if isinstance(argument, tuple):
            return objects[argument[0]]
        return np.frombuffer(argument, dtype=np.int64) if isinstance(argument, bytes) else argument

    while requests.peek(1):
        calls, wanted = pickle.load(requests)
        for number, owner, name, arguments in calls:
            if name is None:
                del objects[number]
            else:
                member = getattr(objects[owner], name)
                objects[number] = member if arguments is None else member(*map(resolved, arguments))
        pickle.dump(None if wanted is None else objects[wanted], replies)
        replies.flush()


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split())[:300])
