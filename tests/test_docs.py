"""Runs each block of the README and the docs that follows a `<!-- tested -->` line.

A page's blocks run in order, in one folder that starts with made-up people.csv and friendships.csv.
A block after `<!-- tested: NAME -->` is saved there as that file.
"""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from other_graphs import write_other_files
from own_files import write_made_up_files

ROOT = Path(__file__).parents[1]
MARK = "<!-- tested -->"
BLOCK = re.compile(rf"{MARK}\s*```(sh|bash|python)\n(.*?)```", re.DOTALL)
FILE = re.compile(r"<!-- tested: (\S+) -->\s*```python\n(.*?)```", re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if MARK in page.read_text("utf-8")
]


def arguments_of(line):
    """`fairadj NAME ...` and `python scripts/NAME.py ...` are the same command."""
    words = [word.replace("=configs/", f"={ROOT}/configs/") for word in shlex.split(line, comments=True)]
    match words:
        case []:
            return None
        case ["fairadj", *arguments]:
            return arguments
        case ["python", script, *arguments] if (ROOT / script).is_file():
            return [Path(script).stem, *arguments]
    pytest.fail(f"Only our own commands can be tested, not: {line}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_examples_run(page, fairadj, tmp_path):
    write_made_up_files(tmp_path)
    write_other_files(tmp_path)
    text, namespace = page.read_text("utf-8"), {}
    for name, code in FILE.findall(text):
        (tmp_path / name).write_text(code)
    blocks = BLOCK.findall(text)
    assert len(blocks) == text.count(f"{MARK}\n")
    for language, code in blocks:
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for arguments in filter(None, map(arguments_of, code.replace("\\\n", " ").splitlines())):
            outcome = fairadj(*arguments)
            assert outcome.status == 0, f"{arguments}\n{outcome.err}"


def test_the_tables_of_keys_are_current():
    script = runpy.run_path(str(ROOT / "docs" / "key_tables.py"))
    page = script["PAGE"].read_text("utf-8")
    assert "| `fair.steps` |" in page
    assert page == script["with_current_tables"](page), "run `make keys`"
