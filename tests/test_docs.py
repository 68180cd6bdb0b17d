"""The README and the manual: their examples run and print what is shown, and their links lead somewhere.

A page's `python` blocks run as one script. Its `sh` blocks run as another, in the same folder, if one of them
shows its output. A `text` block directly after such a block is its output, in which `...` matches anything.
Blocks that must not run are marked `py` or `bash`.
"""

import doctest
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import python_reference
from cli_runner import environment

ROOT = Path(__file__).parent.parent
PAGES = {
    str(page.relative_to(ROOT)): page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
}
END = "<end of block>"
# These differ from run to run: a UUID, a short id, a conflict's id, a pseudonym, and the time of the run,
# which the manual always shows as 2 January 2027.
RANDOM_ID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\[[0-9a-f ]{8,17}\]|(conflict:|redacted_)[0-9a-f]+"
NOW = r"2027-01-02(T[0-9:.]+Z)?"
# For each language: how to run a script, and how to mark the end of a block's output.
RUNNERS = {
    "python": ([sys.executable, "-c"], f"print('{END}')\n"),
    "sh": (["bash", "-euo", "pipefail", "-c"], f"echo '{END}'\n"),
}


def examples(name, language):
    """The blocks that run, each with the output that the page shows for it, or with ''."""
    body = r"((?:(?!```).*\n)*)```\n"
    pattern = rf"^```{language}\n{body}(?:\n```text\n{body})?"
    found = re.findall(pattern, PAGES[name].read_text("utf-8"), re.MULTILINE)
    runs = language == "python" or (any(shown for _, shown in found) and not name.endswith("cli.md"))
    return found if runs else []


def outputs(blocks, language, folder):
    command, mark = RUNNERS[language]
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    done = subprocess.run(
        [*command, "".join(code + mark for code, _ in blocks)],
        cwd=folder,
        env=environment(PATH=path, PYTHONUNBUFFERED="1", COLUMNS="100"),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout.split(END + "\n")[:-1]


def matches(shown, printed):
    want, got = (re.sub(RANDOM_ID, "ID", text) for text in (re.sub(NOW, "...", shown), printed))
    return doctest.OutputChecker().check_output(want, got, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in PAGES if any(examples(name, each) for each in RUNNERS)])
def test_the_examples_run_and_print_what_is_shown(name, tmp_path):
    for language in RUNNERS:
        if blocks := examples(name, language):
            for (code, shown), printed in zip(blocks, outputs(blocks, language, tmp_path), strict=True):
                assert not shown or matches(shown, printed), f"{code}\nprinted:\n{printed}"


@pytest.mark.parametrize("name", [name for name in PAGES if re.search("^README|tutorial|recipes/", name)])
def test_the_first_steps_and_the_recipes_show_their_output(name):
    assert any(shown for language in RUNNERS for _, shown in examples(name, language))


def test_links_lead_somewhere_and_the_readme_names_every_page():
    def targets(page):
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
        return {(page.parent / link).resolve() for link in re.findall(r"\]\(([^)#:]+)[)#]", prose)}

    assert [str(target) for page in PAGES.values() for target in targets(page) if not target.exists()] == []
    assert {page.resolve() for page in ROOT.glob("docs/**/*.md")} <= targets(PAGES["README.md"])


def test_links_to_sections_lead_to_a_heading():
    def headings(page):
        titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"\]\([^)]*\)|[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES.values():
        for target, section in re.findall(r"\]\(([^)#:]*)#([^)]+)\)", page.read_text("utf-8")):
            assert section in headings(page.parent / target if target else page), (page.name, target, section)


def test_the_python_reference_is_current():
    assert PAGES["docs/reference/python.md"].read_text("utf-8") == python_reference.page(), (
        python_reference.__doc__
    )
