"""Every `fhe-explorer` command in the manual runs, page by page in a new folder, unless it is marked `# long`."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from fhe_eval.backends import registry

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "results").glob("README.md"))]


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    lines = [line for block in blocks for line in block.replace("\\\n", " ").splitlines()]
    return [line for line in lines if line.startswith("fhe-explorer ")]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_of_a_page(page, cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(ROOT / "tests" / "data", tmp_path / "tests" / "data")
    monkeypatch.chdir(tmp_path)
    for line in commands(page):
        arguments = shlex.split(line, comments=True)[1:]
        backend = arguments[arguments.index("--backend") + 1] if "--backend" in arguments else "builtin"
        if re.search(r"# long\b", line) or registry.unavailable(backend):
            arguments.append("--help")  # the command and its options must at least exist
        result = cli(*arguments)
        assert result.status == (1 if "# exits 1" in line else 0), f"{line}\n{result.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []
