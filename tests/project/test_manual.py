"""The manual against the product: its commands, their output, its messages and its links."""

import re
import runpy
import subprocess

import pytest
from harness import BUILD, ROOT
from manual import blocks, run_as_shown, run_page

README = ROOT / "README.md"
PAGES = [README, ROOT / "inputs/README.md", *sorted((ROOT / "docs").rglob("*.md"))]


# test_slurm.py has the page that needs a cluster.
@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "sh") and "sbatch" not in blocks(page, "sh")],
    ids=lambda page: page.stem,
)
def test_the_examples_run_as_shown(cpu, page):
    run_page(cpu, page)


def test_the_readme_shows_a_real_run(cpu):
    command, shown = blocks(README, "console").removeprefix("$ ").split("\n", 1)
    printed = run_as_shown(cpu, command)
    varying = re.compile(r"^  (machine|time) .*", re.MULTILINE)
    assert varying.sub("", printed) == varying.sub("", shown)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_within_the_project_leads_somewhere():
    reached = {README}
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), (page, name)
            assert not anchor or anchor in anchors(target), (page, name, anchor)
            reached.add(target)
    assert set(PAGES) <= reached


@pytest.mark.in_process
def test_the_generated_pages_are_current():
    for page, text in runpy.run_path(ROOT / "jobs/reference.py")["pages"](BUILD).items():
        assert page.read_text() == text, "run jobs/reference.py"


def test_the_c_reference_has_every_exported_function():
    symbols = subprocess.check_output(
        ["nm", "-D", "--defined-only", BUILD / "libanyrank.so"], text=True
    )
    exported = set(re.findall(r" T (anyrank_\w+)", symbols))
    assert exported
    assert exported <= anchors(ROOT / "docs/c-reference.md")


def test_the_messages_that_troubleshooting_quotes_are_real():
    files = [file for part in ("src", "io", "mpi", "gpu") for file in (ROOT / part).rglob("*.c*")]
    source = re.sub(
        r'"\s+"', "", "".join(file.read_text() for file in files if file.suffix in (".c", ".cu"))
    )
    quoted = re.findall(
        r'^\| "(.*?)" \|', (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE
    )
    assert quoted
    assert [message for message in quoted if message not in source] == []
