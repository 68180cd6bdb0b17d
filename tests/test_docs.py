"""The README and the manual: their examples run, and their links lead somewhere."""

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
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))}


def blocks(name, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```$", PAGES[name].read_text("utf-8"), re.MULTILINE | re.DOTALL
    )


def run_in(folder, *command):
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    done = subprocess.run(command, cwd=folder, env=environment(PATH=path), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python")])
def test_the_python_runs(name, tmp_path):
    run_in(tmp_path, sys.executable, "-c", "\n".join(blocks(name, "python")))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["README.md", "tutorial.md"])
def test_the_first_steps_run_in_a_shell(name, tmp_path):
    assert blocks(name, "sh")
    run_in(tmp_path, "bash", "-euo", "pipefail", "-c", "\n".join(blocks(name, "sh")))


def test_links_lead_somewhere_and_the_readme_names_every_page():
    def targets(page):
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
        return {(page.parent / link).resolve() for link in re.findall(r"\]\(([^)#:]+)[)#]", prose)}

    assert [str(target) for page in PAGES.values() for target in targets(page) if not target.exists()] == []
    assert {page.resolve() for page in ROOT.glob("docs/**/*.md")} <= targets(PAGES["README.md"])


def test_links_to_sections_lead_to_a_heading():
    def headings(page):
        titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES.values():
        for target, section in re.findall(r"\]\(([^)#:]*)#([^)]+)\)", page.read_text("utf-8")):
            assert section in headings(page.parent / target if target else page), (page.name, target, section)


def test_the_python_reference_is_current():
    assert PAGES["python.md"].read_text("utf-8") == python_reference.page(), python_reference.__doc__
