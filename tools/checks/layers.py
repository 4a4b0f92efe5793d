"""Checks that a part includes only its own headers and the public ones of lower layers.

usage: layers.py FILE...   (paths from the top of the checkout)
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = [
    ["base"],
    ["net", "http", "tls"],
    ["limit", "config"],
    ["jwt"],
    ["flow", "policy"],
    ["engine", "decide"],
    ["dpdk", "bpf", "redis", "state", "replay", "import"],
    ["control"],
    ["main"],
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def part_of(path: Path) -> str | None:
    """None for tests and tools, which may use any part."""
    match path.parts:
        case ("src", part, *_) | ("include", "headgate", part, *_):
            return part
    return None


def fault_of(path: Path, part: str, bracket: str, header: Path) -> str | None:
    if ".." in header.parts:
        return "reaches out of its folder; make the header public, under include/headgate/"
    if header.parts[0] != "headgate":
        is_private = bracket == '"' and path.parts[0] == "include"
        return "is private, so a public header cannot use it" if is_private else None
    used = header.parts[1]
    if used != part and HEIGHT.get(used, len(LAYERS)) >= HEIGHT[part]:
        return f"is not in a layer below {part}"
    return None


def faults(path: Path) -> Iterator[str]:
    part = part_of(path)
    if part is None:
        return
    if part not in HEIGHT:
        yield f"{path}: {part} has no layer; give it one in tools/checks/layers.py"
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        include = INCLUDE.match(line)
        if include and (fault := fault_of(path, part, include[1], Path(include[2]))):
            yield f"{path}:{number}: {include[2]} {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for name in sys.argv[1:] for fault in faults(Path(name))) or 0)
