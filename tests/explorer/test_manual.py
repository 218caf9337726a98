"""The manual's commands and Python blocks run in order, each page in a new folder, unless they are marked `# long`.

A command that is not run is still parsed in full, and whatever it names is loaded. That goes for the long ones, for
those whose back end is not installed, and for those outside a `sh` block, which read files of the user's. A long test
runs the whole tutorial.
"""

import ast
import inspect
import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import click
import pytest

import explorer
from analysis.catalogue import CHECKS
from ciphers.family import Family
from explorer.cli import cli as command_group
from explorer.settings import settings_of
from explorer.study.file import study_settings
from explorer.study.settings import split_family
from fhe_common.errors import InputError
from fhe_eval.backends import registry
from fhe_eval.schedule.packing import find_packing
from search.spaces.open_designs import family_members

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "results").glob("README.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
LONG = re.compile(r"# long\b")


def blocks(page):
    """The language and the text of each block of code."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def command_lines(text):
    return [line for line in text.replace("\\\n", " ").splitlines() if line.startswith("fhe-explorer ")]


def has_code(page):
    return any(language == "python" or command_lines(text) for language, text in blocks(page))


@pytest.fixture(scope="module")
def toy_study(tmp_path_factory):
    """Several pages run examples/toy.toml. They share its folder, so the first computes it and the others resume it."""
    return tmp_path_factory.mktemp("toy")


@pytest.fixture
def new_folder(tmp_path, toy_study, monkeypatch):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "toy").symlink_to(toy_study)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(ROOT / "tests" / "data", tmp_path / "tests" / "data")
    monkeypatch.chdir(tmp_path)


def parse_and_load(arguments):
    """Raises an error for a wrong flag or value, and for a design, packing, check, family or file that is not there."""
    name, *rest = arguments
    given = command_group.get_command(click.Context(command_group), name).make_context(name, rest).params
    for design in filter(None, [given.get("design"), given.get("why"), *(given.get("compare") or ())]):
        loaded = explorer.load_design(design)
        if given.get("packing"):
            find_packing(loaded, given["packing"])
    if unknown := {check for listed in given.get("check") or () for check in listed.split(",")} - set(CHECKS):
        raise InputError(f"no such checks: {unknown}")
    if name == "explore":
        study_settings(given["file"], {setting: given[setting] for setting in settings_of(name)})
        for family in given["families"] or ():
            family_members(*split_family(family))


@pytest.mark.parametrize(
    "line",
    [
        "evaluate no-such-cipher",
        "evaluate fasta:no_such_parameter=1",
        "evaluate fasta --backend nonsense",
        "evaluate fasta --bits x",
        "evaluate fasta --packing nonsense",
        "evaluate fasta --no-such-flag",
        "analyze fasta --check degree,nonsense",
        "explore examples/no-such-study.toml",
        "explore --family structures:no_such_parameter=1",
        "explore --compare no-such-cipher",
        "reproduce no-such-paper",
        "no-such-command",
    ],
)
def test_nonsense_fails_although_it_is_not_run(line, new_folder):
    with pytest.raises((InputError, click.UsageError)):
        parse_and_load(line.split())


def check_calls(code):
    """Each function of `explorer` that the code calls exists, and takes the keywords that it is given."""
    for call in ast.walk(ast.parse(code)):
        if isinstance(call, ast.Call) and (found := re.fullmatch(r"explorer\.(\w+)", ast.unparse(call.func))):
            known = {*inspect.signature(getattr(explorer, found[1])).parameters, *settings_of(found[1])}
            assert {keyword.arg for keyword in call.keywords} <= known, ast.unparse(call)


def run_command(cli, line, language, long_too):
    """What it printed, or None if it was only parsed."""
    arguments = shlex.split(line, comments=True)[1:]
    backend = arguments[arguments.index("--backend") + 1] if "--backend" in arguments else "builtin"
    if language != "sh" or (LONG.search(line) and not long_too) or registry.unavailable(backend):
        return parse_and_load(arguments)
    result = cli(*arguments)
    assert result.status == (1 if "# exits 1" in line else 0), f"{line}\n{result.err}"
    return result.out


def run_page(page, cli, long_too=False):
    """For each block, what its last command printed. The Python blocks share their names."""
    names, printed = {"__name__": "manual"}, []
    for language, text in blocks(page):
        if language == "python" and LONG.search(text):
            check_calls(text)
        elif language == "python":
            exec(compile(text, str(page), "exec"), names)
        printed.append([None, *(run_command(cli, line, language, long_too) for line in command_lines(text))][-1])
    for design in (value() if isinstance(value, Family) else value for value in names.values()):
        assert not isinstance(design, explorer.Design) or design.server_circuit.nodes  # Defining one runs nothing.
    return printed


@pytest.mark.parametrize("page", [p for p in PAGES if has_code(p) and p != TUTORIAL], ids=lambda page: page.name)
def test_the_code_of_a_page(page, cli, new_folder):
    run_page(page, cli)


def first_sentence(text):
    return " ".join(text.split()).partition(". ")[0]


@pytest.mark.parametrize("long_too", [False, pytest.param(True, marks=pytest.mark.long)])
def test_the_tutorial_shows_what_its_commands_print(cli, new_folder, long_too):
    """Output is shown in the block after its command. Its first sentence must hold, but for the figures in it."""
    shown = [
        (printed, text)
        for printed, (language, text) in zip(run_page(TUTORIAL, cli, long_too), blocks(TUTORIAL)[1:], strict=False)
        if printed and language == "text"
    ]
    assert len(shown) >= (7 if long_too else 4)
    for printed, text in shown:
        assert re.sub(r"\d[\d,.]*", "0", first_sentence(printed)) == re.sub(r"\d[\d,.]*", "0", first_sentence(text))
    if long_too and shutil.which("go"):
        (program,) = (text for language, text in blocks(TUTORIAL) if "go build" in text)
        subprocess.run(["bash", "-e", "-c", program], check=True, capture_output=True)


def test_the_tutorial_lists_its_cipher_in_full():
    assert ("python", (ROOT / "examples" / "brook.py").read_text()) in blocks(TUTORIAL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("file", ["api.md", "reference.md"])
def test_a_generated_page_is_current(file):
    page = runpy.run_path(str(ROOT / "docs" / "generate.py"))["PAGES"][file]()
    assert (ROOT / "docs" / file).read_text(encoding="utf-8") == page, "run `python docs/generate.py`"


def test_the_api_page_has_every_public_name():
    assert sorted(re.findall(r"^### `(\w+)`", (ROOT / "docs" / "api.md").read_text(), re.MULTILINE)) == sorted(
        explorer.__all__
    )
