"""The script that `run_in_child` starts. It forks the worker and then guards it.

A worker may be stuck in C code, and its parent may be killed outright, so neither can be relied on to clean up. The
guard can: once the worker has ended or the parent has let go of the lifeline, it removes the scratch folder and kills
its whole process group.

Arguments: the parent's process id, the lifeline's descriptor, the reply pipe's descriptor and the scratch folder.
Standard input holds two pickles: the parent's import path, then the job.
"""

import contextlib
import os
import pickle
import select
import shutil
import signal
import sys
from importlib.machinery import ModuleSpec, PathFinder

PACKAGES = ("explorer", "search", "analysis", "fhe_eval", "ciphers", "fhe_common")
ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


class OwnPackages:
    """Finds the project's packages beside this file, ahead of a user's search.py or analysis.py."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [ROOT]) if name in PACKAGES else None


def work(replies: int) -> None:
    sys.path[:] = pickle.load(sys.stdin.buffer)
    sys.meta_path.insert(0, OwnPackages())
    from fhe_common.child import serve

    serve(replies)


def guard(worker: int, parent: int, lifeline: int, scratch: str) -> None:
    try:
        while not (ended := os.waitpid(worker, os.WNOHANG))[0]:
            if select.select([lifeline], [], [], 0.1)[0] or os.getppid() != parent:
                os.kill(worker, signal.SIGKILL)
                ended = os.waitpid(worker, 0)
                break
        with contextlib.suppress(OSError):
            os.write(lifeline, str(os.waitstatus_to_exitcode(ended[1])).encode())
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)


def main() -> None:
    parent, lifeline, replies = map(int, sys.argv[1:4])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if worker := os.fork():
        os.close(replies)
        guard(worker, parent, lifeline, sys.argv[4])
    else:
        os.close(lifeline)
        os.set_inheritable(replies, False)
        work(replies)


if __name__ == "__main__":
    main()
