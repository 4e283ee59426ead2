#!/usr/bin/env python3
"""Rewrites the files that are made from the library's headers and tables. A test fails while any is
out of date. They are two pages of the manual, and the Python package's keywords and attributes.
"""

import importlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = ROOT / "src/include"
FIRST = ["types", "context", "io", "kmeans", "poisson", "solve", "norm", "sfft", "job"]

COMMENT = r"/\*(?:(?!\*/).)*\*/"
# At the start of a line: any comment, then a macro, a type with its body, or a prototype.
DECLARATION = re.compile(
    rf"^(?:(?P<comment>{COMMENT})\n)?"
    r"(?P<code>#define \w+ (?:\\\n|[^\n])*|(?:typedef )?(?:struct|enum) \{.*?\}[ \w]*;|\w[^;]*;)",
    re.DOTALL | re.MULTILINE,
)


def prose(comment: str) -> str:
    text = re.sub(r"^(/\*| \*) ?| ?\*/$", "", comment, flags=re.MULTILINE).strip()
    names = r"(?<![`\w])(\*context|anyrank_\w+(?![\w(])|ANYRANK_\w+)"
    return "\n".join(
        line if line.startswith("    ") else re.sub(names, r"`\1`", line)
        for line in text.splitlines()
    )


def name_of(code: str) -> str:
    """A macro's, a type's, a function's, or that of a nameless enum's first constant."""
    patterns = r"^#define (\w+)", r"^typedef.*\b(\w+);$", r"^enum \{\s*(\w+)", r"(\w+)\("
    return next(found[1] for p in patterns if (found := re.search(p, code, re.DOTALL)))


def describe(header: Path) -> Iterator[str]:
    opening, body = header.read_text().split("\n", 1)
    yield f"## {header.name}"
    yield prose(opening).removesuffix(" Include anyrank.h, not this file.")
    for item in DECLARATION.finditer(body):
        yield f"### {name_of(item['code'])}"
        yield "```c\n" + re.sub(r" +\\\n", " \\\\\n", item["code"]) + "\n```"
        if item["comment"]:
            yield prose(item["comment"])


def c_reference() -> str:
    headers = [INCLUDE / f"anyrank/{name}.h" for name in FIRST]
    headers += sorted(set(INCLUDE.glob("anyrank/*.h")) - set(headers))
    parts = [
        "# C reference",
        "`jobs/reference.py` writes this page from the headers. Include only `anyrank.h`, and read "
        "[library.md](library.md) first.",
        ", ".join(f"[{header.name}](#{header.stem}h)" for header in headers),
        prose(re.findall(COMMENT, (INCLUDE / "anyrank.h").read_text(), re.DOTALL)[0]),
        *(part for header in headers for part in describe(header)),
    ]
    return "\n\n".join(parts) + "\n"


VERBS = {"kmeans": "KMeans", "poisson": "Poisson", "solve": "Solve", "norm": "Norm", "sfft": "Sfft"}
SHARED = {
    b"Machine and report": "Machine",
    b"Input and output": "Files",
    b"Runs": "Runs",
    b"Iterations": "Iterations",
}
KEYWORD_TYPES = {
    "FLAG": "bool",
    "INTEGER": "int",
    "NUMBER": "float",
    "TEXT": "str | int",
    "PATH": "Path",
    "ARRAY": "Source",
    "NUMBERS": "float | Sequence[float] | str",
    "TEXTS": "Sequence[int | str] | str",
    "MAPPING": "Mapping[Any, Any] | str",
}
OTHER_KEYWORD_TYPES = {
    "rows": "slice | str",
    "precision": "Any",
    "window": "str | tuple[str, float]",
}
ATTRIBUTE_TYPES = KEYWORD_TYPES | {
    "TEXT": "str",
    "CHOICE": "str",
    "ARRAY": "Array",
    "NUMBERS": "list[float]",
    "TEXTS": "list[str]",
    "MAPPING": "dict[str, float]",
    "RECORDS": "list[dict[str, float]]",
}
KEYWORDS_OPENING = """
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

Path = str | os.PathLike[str]
Array = Any  # of numpy, or of the library that the input came from
Source = Any  # an array, or what names a file, a pattern, a list or a generator


class Package(TypedDict, total=False):
    comm: Any
    gpu: int
    progress: bool
"""


def keyword_lines(native: Any, options: dict[str, Any]) -> str:
    lines = ""
    for name, option in options.items():
        hint = OTHER_KEYWORD_TYPES.get(name) or KEYWORD_TYPES.get(native.Kind(option.kind).name)
        if not hint:
            choices = option.form.decode().split("|")
            hint = "Literal[" + ", ".join(f'"{choice}"' for choice in choices) + "]"
            hint += " | bool" * ("on" in choices or "yes" in choices)
        lines += f'    {name}: {hint}\n    """{option.help.decode()}"""\n'
    return lines


def keywords(native: Any) -> str:
    """Each shared group inherits from the one before it."""

    def listed(verb: str, heading: bytes | None) -> dict[str, Any]:
        options = native.options_of(verb).items()
        return {n: o for n, o in options if o.help and o.heading == heading and n != "rhs"}

    classes = [
        (name, base, listed("kmeans", heading))
        for (heading, name), base in zip(
            SHARED.items(), ["Package", *SHARED.values()], strict=False
        )
    ]
    for verb, name in (VERBS | {"convert": "Read"}).items():
        own, base = listed(verb, None), [SHARED[h] for h in SHARED if listed(verb, h)][-1]
        if of_each_solve := {
            n: own.pop(n)
            for n in list(own)
            if n in ("solution", "initial", "adjoint", "precondition")
        }:
            classes += [(f"{name}Plan", base, own), (name, f"{name}Plan", of_each_solve)]
        else:
            classes.append((name, base, own))
    return KEYWORDS_OPENING + "".join(
        f"\n\nclass {name}({base}, total=False):\n{keyword_lines(native, options)}"
        for name, base, options in classes
    )


def attributes(native: Any) -> str:
    text = "\nfrom ._keywords import Array\n"
    for verb, name in VERBS.items():
        text += f"\n\nclass {name}:\n"
        for key, result in native.results_of(verb).items():
            hint = ATTRIBUTE_TYPES[native.Kind(result.kind).name]
            text += f"    {key}: {hint}{' | None' * result.optional}\n"
    return text


def pages(build: Path) -> dict[Path, str]:
    sys.path.insert(0, str(build / "python"))
    native, package = importlib.import_module("anyrank._native"), ROOT / "src/python/anyrank"
    opening = (
        '"""The verbs\' {}. jobs/reference.py writes this file from the library\'s tables."""\n'
    )
    return {
        ROOT / "docs/c-reference.md": c_reference(),
        ROOT / "docs/options.md": (build / "options.md").read_text(),
        package / "_keywords.py": opening.format("keywords") + keywords(native),
        package / "_attributes.py": opening.format("results") + attributes(native),
    }


if __name__ == "__main__":
    for page, text in pages(Path(os.environ.get("ANYRANK_BUILD", ROOT / "build"))).items():
        page.write_text(text)
