"""The commands that the manual shows."""

import re

import pytest
from harness import ROOT

PAGES = [
    page for page in sorted((ROOT / "docs").glob("*.md")) if "```sh\nanyrank " in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(cpu, page):
    (cpu.folder / "inputs").symlink_to(ROOT / "inputs")
    for block in re.findall(r"```sh\n(anyrank .*?)\n```", page.read_text(), re.DOTALL):
        for line in block.splitlines():
            done = cpu.execute(line.removeprefix("anyrank "), ranks=2)
            assert done.returncode == 0, (line, done.stderr)
