"""--help, the man pages, the completion and the command reference name the same things."""

import functools
import pathlib
import re

import pytest

from lab import binary, run

TOP = pathlib.Path(__file__).parents[2]
EVERYWHERE = {"-h", "--help"}

pytestmark = pytest.mark.parametrize("program", ["headgate", "headgatectl"])


def section(text, title):
    """The indented lines under a title of --help, however CLI11's version spells it."""
    found = re.search(rf"^{title}:\n((?: +.*\n)*)", text, re.MULTILINE | re.IGNORECASE)
    return found[1] if found else ""


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", text))


class Command:
    def __init__(self, *words):
        self.words = words
        self.help = run(binary(words[0]), *words[1:], "--help").stdout
        self.children = re.findall(r"^  (\w+)", section(self.help, "subcommands"), re.MULTILINE)
        names = re.findall(r"(?m)^ +(-[\w-]+(?:, *-[\w-]+)?)", section(self.help, "options"))
        self.flags = flags_in(" ".join(names))


@functools.cache
def commands(*words):
    """This command and all below it."""
    command = Command(*words)
    assert EVERYWHERE <= command.flags
    return [command, *(below for name in command.children for below in commands(*words, name))]


def leaves(program):
    """For each command that does something, the flags that are its own."""
    top, *below = commands(program)
    assert len(below) > 5
    return {" ".join(command.words[1:]): command.flags - top.flags
            for command in below if not command.children}


def completions(*words):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _headgate
                printf '%s\\n' "${COMPREPLY[@]}" """
    output = run("bash", "-c", script, TOP / "tools/completion/headgate.bash", *words).stdout
    return set(output.split())


def test_the_man_page_has_every_command_with_its_flags(program):
    page = (TOP / f"docs/man/{program}.8").read_text().replace("\\-", "-")
    parts = dict(re.findall(r"^\.S[HS] (.*)\n((?:(?!\.S[HS] ).*\n)*)", page, re.MULTILINE))
    assert flags_in(parts["OPTIONS"]) == commands(program)[0].flags
    assert leaves(program) == {name: flags_in(text.partition(".PP")[0])
                               for name, text in parts.items() if name.islower()}


def test_completion_offers_every_command_and_flag(program):
    for command in commands(program):
        assert completions(*command.words, "") == set(command.children)
        assert completions(*command.words, "-") == command.flags


def test_completion_does_not_take_an_options_value_for_a_command(program):
    for command in commands(program):
        for flag in re.findall(r"(--[\w-]+) [A-Z']", section(command.help, "options")):
            assert not completions(*command.words, flag, "-")
            assert completions(*command.words, flag, "plan", "-") == command.flags


def test_the_reference_has_every_command_and_long_flag(program):
    page = (TOP / "docs/commands.md").read_text()
    for name, flags in leaves(program).items():
        assert re.search(rf"`{name}[ `]", page), name
        assert {flag for flag in flags if flag.startswith("--")} <= flags_in(page)
