"""Runs clang-tidy on every translation unit, and checks that those hold all the given files.

usage: tidy.py BUILD-FOLDER FILE...
"""

import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)', re.MULTILINE)


@dataclass
class Unit:
    source: Path
    search_path: list[Path]
    tidy_arguments: list[str]

    def files(self) -> set[Path]:
        """The source and whatever it includes of the project's own."""
        found = {self.source}
        unread = [self.source]
        while unread:
            file = unread.pop()
            for name in INCLUDE.findall(file.read_text()):
                places = (folder / name for folder in (file.parent, *self.search_path))
                header = next((place.resolve() for place in places if place.is_file()), None)
                if header and header.is_relative_to(Path.cwd()) and header not in found:
                    found.add(header)
                    unread.append(header)
        return found

    def tidy(self) -> bool:
        # From version 22 it passes over the system's headers, which more than halves its time.
        result = subprocess.run(["clang-tidy-22", "--quiet", self.source, *self.tidy_arguments],
                                capture_output=True, text=True, errors="replace")
        if result.returncode != 0:
            print(result.stdout + result.stderr, flush=True)
        return result.returncode == 0


def compiled_units(build: Path) -> list[Unit]:
    """In a unity build, one for each target."""
    return [
        Unit((build / entry["file"]).resolve(),
             [build / word[2:] for word in shlex.split(entry["command"]) if word.startswith("-I")],
             ["-p", str(build)])
        for entry in json.loads((build / "compile_commands.json").read_text())
    ]


def bpf_units(files: set[Path]) -> list[Unit]:
    """Custom targets compile these, so the database lacks them."""
    flags = ["-target", "bpf", "-Iinclude",
             "-isystem", f"/usr/include/{sysconfig.get_config_var('MULTIARCH')}"]
    # The kernel hands every program a context, and gives a frame's bounds in it as integers.
    checks = "--checks=-misc-unused-parameters,-performance-no-int-to-ptr"
    return [Unit(file, [Path("include")], [checks, "--", *flags])
            for file in files if file.name.endswith(".bpf.c")]


def generate_sources(build: Path) -> None:
    targets = json.loads((build / "meson-info/intro-targets.json").read_text())
    outputs = [Path(name).relative_to(build) for target in targets if target["type"] == "custom"
               for name in target["filename"] if name.endswith((".h", ".hpp", ".inc", ".cpp"))]
    if outputs:
        subprocess.run(["ninja", "--quiet", "-C", build, *outputs], check=True)


def main(build: Path, files: set[Path]) -> int:
    generate_sources(build)
    units = compiled_units(build) + bpf_units(files)
    escaped = files.difference(*(unit.files() for unit in units))
    for file in sorted(escaped):
        print(f"{os.path.relpath(file)}: no target compiles it, so clang-tidy never sees it")
    # The largest go first, so that the cores finish together.
    units.sort(key=lambda unit: -sum(file.stat().st_size for file in unit.files()))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(Unit.tidy, units)).count(False)
    print(f"{len(units)} translation units, {failures} with findings")
    return int(failures > 0 or bool(escaped))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), {Path(name).resolve() for name in sys.argv[2:]}))
