"""Builds the BGV engine. Everything else about the package is in pyproject.toml.

Only the files in WIDE_FLAGS are compiled for more than the base instruction set, and the engine runs them only on a
processor that has it. FHE_EXPLORER_WERROR=1 turns warnings into errors.
"""

import os
import platform
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ENGINE = Path("fhe_eval/backends/builtin/engine")
FLAGS = ["-std=c++17", "-O3", "-g0", "-pthread", "-fvisibility=hidden", "-ffp-contract=off", "-fno-wrapv"]
WIDE_FLAGS = {"kernels_avx2.cpp": ["-mavx2", "-mfma"], "kernels_ifma.cpp": ["-mavx512f", "-mavx512ifma"]}


def flags_for(source: str) -> list[str]:
    name = Path(source).name
    flags = [*FLAGS, "-isystem", pybind11.get_include(), "-O1"] if name == "bindings.cpp" else [*FLAGS]
    if platform.machine().lower() in ("x86_64", "amd64"):
        flags += WIDE_FLAGS.get(name, [])
    if os.environ.get("FHE_EXPLORER_WERROR") == "1":
        flags += ["-Wall", "-Wextra", "-Werror"]
    return flags


class BuildEngine(build_ext):
    def build_extension(self, extension):
        """Compile the files side by side, each with its own flags."""
        compile_files = self.compiler.compile

        def compile_each(sources, **options):
            def compile_one(source):
                return compile_files([source], **{**options, "extra_postargs": flags_for(source)})[0]

            for source in sources:
                Path(self.build_temp, source).parent.mkdir(parents=True, exist_ok=True)
            with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
                return list(pool.map(compile_one, sources))

        self.compiler.compile = compile_each
        super().build_extension(extension)

    def copy_file(self, source, target, *_, **__):
        """Replace the module in one step, since a running process may have it loaded or be about to."""
        partial = f"{target}.{os.getpid()}.so"
        shutil.copy2(source, partial)
        os.replace(partial, target)
        return target, True


setup(
    ext_modules=[
        Extension(
            "fhe_eval.backends.builtin._engine",
            sources=sorted(path.as_posix() for path in ENGINE.rglob("*.cpp")),
            depends=sorted(path.as_posix() for path in ENGINE.rglob("*.h")),
            include_dirs=[ENGINE.as_posix()],
            extra_link_args=["-pthread"],
            language="c++",
        )
    ],
    cmdclass={"build_ext": BuildEngine},
)
