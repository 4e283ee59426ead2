"""The commands that the README and the manual show."""

import re
import shlex

import pytest
from harness import BUILD, MPIRUN, ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def run_as_shown(command, script):
    """In a folder that looks like a checkout. What has no launcher runs on two ranks."""
    (command.folder / "inputs").symlink_to(ROOT / "inputs")
    (command.folder / "build").symlink_to(BUILD)
    script = re.sub(r"^anyrank ", "mpirun -n 2 anyrank ", script, flags=re.MULTILINE)
    return command.shell(script.replace("mpirun ", shlex.join(MPIRUN) + " "))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```sh\n" in page.read_text()], ids=lambda page: page.stem
)
def test_the_examples_run(cpu, page):
    assert run_as_shown(cpu, "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)))


def test_the_readme_shows_a_real_run(cpu):
    command, shown = re.findall(r"```console\n\$ (.*?)\n(.*?)```", README.read_text(), re.DOTALL)[0]
    printed = run_as_shown(cpu, command)
    varying = re.compile(r"^  (machine|time) .*", re.MULTILINE)
    assert varying.sub("", printed) == varying.sub("", shown)


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
