"""The manual's pages, and the blocks of code in them."""

import pathlib
import re
import typing

TOP = pathlib.Path(__file__).parents[2]
DOCS = TOP / "docs"
PAGES = [TOP / "README.md", *sorted(DOCS.glob("*.md"))]

_FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


class Block(typing.NamedTuple):
    place: str
    language: str
    text: str


def blocks(page):
    text = page.read_text()
    return [Block(f"{page.name}:{len(text[:found.start(2)].splitlines())}", *found.groups())
            for found in _FENCE.finditer(text)]


def prose(page):
    return _FENCE.sub("", page.read_text())
