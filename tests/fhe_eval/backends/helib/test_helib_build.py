"""Finding HElib and caching the adapter, with made-up installations and a script for a compiler."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fhe_common.child import run_in_child
from fhe_common.errors import InputError
from fhe_eval.backends import registry
from fhe_eval.backends.helib import build

COMPILER = """#!/bin/sh
echo "$@" >> "$0.calls"
for output; do :; done
echo half > "$output"
sleep 0.2
echo whole > "$output"
"""
TARGETS = r"""
  INTERFACE_COMPILE_DEFINITIONS "\$<\$<BOOL:ON>:HELIB_THREADS>;\$<\$<BOOL:OFF>:HELIB_DEBUG>"
  INTERFACE_INCLUDE_DIRECTORIES "${_IMPORT_PREFIX}/include;/usr/include"
  INTERFACE_LINK_LIBRARIES "${_IMPORT_PREFIX}/lib/libntl.so;\$<\$<BOOL:1>:Threads::Threads>"
"""


def install(prefix, library="lib/libhelib.so", **files):
    for name, text in {"include/helib/helib.h": "", library: "", **files}.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(text)
    return prefix / library


@pytest.fixture(autouse=True)
def compiler(tmp_path, monkeypatch):
    """A machine without HElib, but with this compiler."""
    for name in ("HELIB_PREFIX", "CMAKE_PREFIX_PATH", "CONDA_PREFIX", "FHE_EXPLORER_NO_HELIB", "FHE_EXPLORER_WERROR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(build, "USUAL_PREFIXES", (str(tmp_path / "usual"),))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "python"))
    script = tmp_path / "cxx"
    script.write_text(COMPILER)
    script.chmod(0o755)
    monkeypatch.setenv("CXX", str(script))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return script


def calls(compiler):
    return compiler.with_suffix(".calls").read_text().splitlines()


def test_without_helib_the_default_is_builtin_and_asking_for_it_says_what_to_do():
    assert registry.default_backend() == "builtin"
    with pytest.raises(InputError, match=r"^HElib is not installed: .*INSTALL.md.*--backend builtin$"):
        registry.prepare("helib")


def test_the_order_of_the_search(tmp_path, monkeypatch):
    usual = install(tmp_path / "usual", "lib/x86_64-linux-gnu/libhelib.so")
    listed = install(tmp_path / "listed", "lib64/libhelib.a")
    chosen = install(tmp_path / "chosen one/helib_pack")
    assert build.find_helib().library == usual
    monkeypatch.setenv("CMAKE_PREFIX_PATH", f"{tmp_path / 'nothing'}:{tmp_path / 'listed'}")
    assert build.find_helib().library == listed
    monkeypatch.setenv("HELIB_PREFIX", str(tmp_path / "chosen one"))
    assert build.find_helib().library == chosen
    assert registry.default_backend() == "helib"
    monkeypatch.setenv("HELIB_PREFIX", str(tmp_path / "nothing"))
    assert "HELIB_PREFIX" in registry.unavailable("helib")
    monkeypatch.setenv("FHE_EXPLORER_NO_HELIB", "1")
    assert "hidden" in registry.unavailable("helib")


def test_a_relative_prefix_means_the_same_in_a_child(tmp_path, monkeypatch):
    library = install(tmp_path / "mine")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HELIB_PREFIX", "mine")
    assert run_in_child(build.find_helib, what="job").library == library


def test_the_flags_follow_helibs_own_record(tmp_path):
    prefix = tmp_path / "usual"
    install(prefix, **{"share/cmake/helib/helibTargets.cmake": TARGETS, "lib/libntl.so": ""})
    flags = build.find_helib().flags()
    assert {"-DHELIB_THREADS", str(prefix / "lib/libntl.so"), "-lgmp", f"-Wl,-rpath,{prefix}/lib"} <= set(flags)
    assert not {"-DHELIB_DEBUG", "-lntl", "-isystem/usr/include"} & set(flags)


def test_many_first_uses_at_once_compile_once(tmp_path, compiler):
    install(tmp_path / "usual")
    with ThreadPoolExecutor(4) as pool:
        texts = set(pool.map(lambda _: build.adapter_library().read_text(), range(4)))
    assert texts == {"whole\n"}
    assert len(calls(compiler)) == 1


def test_any_change_compiles_again(tmp_path, monkeypatch, compiler):
    library = install(tmp_path / "usual")
    sources = Path(shutil.copytree(build.SOURCES, tmp_path / "sources"))
    monkeypatch.setattr(build, "SOURCES", sources)
    built = {build.adapter_library()}
    for change in (
        lambda: library.write_text("newer"),
        lambda: compiler.write_text(COMPILER + "\n"),
        lambda: (sources / "linear.h").write_text(""),
        lambda: monkeypatch.setenv("FHE_EXPLORER_WERROR", "1"),
    ):
        change()
        built.add(build.adapter_library())
    assert len(built) == 5
    assert ["-Werror" in call for call in calls(compiler)] == [False] * 4 + [True]


def test_failures_name_their_cause(tmp_path, monkeypatch, compiler):
    install(tmp_path / "usual")
    compiler.write_text("#!/bin/sh\necho 'error: no such member' >&2\nexit 1\n")
    with pytest.raises(InputError, match=r"does not compile.*\.log"):
        registry.prepare("helib")
    (log,) = (tmp_path / "cache/fhe-explorer").glob("helib-*")
    assert "no such member" in log.read_text()

    monkeypatch.setenv("XDG_CACHE_HOME", str(compiler))
    with pytest.raises(InputError, match="XDG_CACHE_HOME"):
        registry.prepare("helib")
    compiler.unlink()
    assert "C++17 compiler" in registry.unavailable("helib")
