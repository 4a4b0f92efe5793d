"""The Debian packages, made by debian/rules from the programs that are already built."""

import os
import pathlib
import shlex
import shutil

from lab import binary, run

TOP = pathlib.Path(__file__).parents[3]
_PROGRAMS = ("headgate", "headgatectl", "ngx_http_headgate_module.so")

# It stands in for ninja, and copies the programs in place of compiling them again.
_NINJA = """#!/bin/sh
case " $* " in
  *" --version "* | *" -t "*) exec {ninja} "$@" ;;
  *" install "*) exec meson install --no-rebuild ;;
  *) exec cp {programs} . ;;
esac
"""


def build_packages(folder):
    """Returns the paths of the .deb files."""
    source, tools = folder / "source", folder / "tools"
    source.mkdir(parents=True)
    for entry in TOP.iterdir():
        if not entry.name.startswith((".", "build")):
            (shutil.copytree if entry.is_dir() else shutil.copy)(entry, source / entry.name)
    tools.mkdir()
    (tools / "ninja").write_text(_NINJA.format(
        ninja=shutil.which("ninja"), programs=shlex.join(str(binary(name)) for name in _PROGRAMS)))
    (tools / "ninja").chmod(0o755)
    run("dpkg-buildpackage", "--build=binary", "--no-sign", cwd=source, timeout=1200, env={
        **os.environ, "PATH": f"{tools}:/usr/sbin:/usr/bin", "DEB_BUILD_OPTIONS": "nostrip",
        "DPKG_DEB_COMPRESSOR_TYPE": "none"})
    return sorted(folder.glob("*.deb"))
