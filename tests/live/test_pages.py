"""The manual's examples are valid, its links lead somewhere, and it leaves nothing out."""

import json
import os
import re

import pytest
import yaml

from lab import binary, run
from lab.lab import short_folder
from loopback import start_headgate
from pages import DOCS, PAGES, TOP, blocks, prose

RULE = {"name": "example", "limit": "100/s"}
ONLY_IN_A_RULE = {"limit", "cost", "costs"}
PLANS = {"limits": {"free": "10/min"}, "default": "free"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def whole_file(example):
    """An example may be only comments, part of a rule, or rules without the sections they need."""
    value = yaml.safe_load(example)
    if value is None:
        return example + "rules: []"
    if isinstance(value, dict) and ONLY_IN_A_RULE & set(value):
        value = [{**RULE, **value}]
    if isinstance(value, list):
        return yaml.safe_dump({"jwt": {"secret": "s" * 32}, "plans": PLANS, "rules": value})
    return example


@each_page
def test_every_yaml_example_passes_check(page, tmp_path):
    for block in blocks(page):
        if block.language == "yaml":
            (tmp_path / "example.yaml").write_text(whole_file(block.text))
            secrets = dict.fromkeys(re.findall(r"\$\{(\w+)\}", block.text), "s" * 32)
            result = run(binary("headgate"), "check", "-c", tmp_path / "example.yaml",
                         env={**os.environ, **secrets}, check=False)
            assert result.returncode == 0, f"{block.place}: {result.stderr}"


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in link]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_every_link_and_anchor_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    contents = prose(TOP / "README.md").partition("## Manual")[2]
    assert {page.name for page in PAGES[1:]} == set(re.findall(r"\(docs/(\S+\.md)\)", contents))


@pytest.mark.parametrize("page", ["configuration.md", "man/headgate.yaml.5"])
def test_the_reference_names_every_setting(page):
    source = "".join(file.read_text() for file in (TOP / "src/config").glob("*.cpp"))
    settings = set(re.findall(r'(?:fields\.find|fields\.require|named)\("(\w+)"', source))
    assert len(settings) > 80
    assert settings - set(re.findall(r"\w+", (DOCS / page).read_text())) == set()


def test_the_manual_names_every_reason_and_event(cleanup):
    folder = cleanup.enter_context(short_folder())
    start_headgate(cleanup, folder, {"rules": [RULE]})
    stats = json.loads(
        run(binary("headgatectl"), "-s", folder / "control.sock", "stats", "--json").stdout)
    names = {*stats["drops"], *stats["uninspected"], *stats["closed_despite_keep_alive"],
             *stats["events"], *stats["decide"]["events"]}
    assert names - set(re.findall(r"`(\w+)`", "".join(map(prose, PAGES)))) == set()


@pytest.mark.parametrize("page", ["architecture.md", "development.md"])
def test_the_files_that_a_page_names_exist(page):
    names = re.findall(r"`([\w/]+\.(?:[ch]pp|[ch]|py|lua))`", prose(DOCS / page))
    files = [str(file) for folder in ("include", "nginx", "src", "tests", "tools")
             for file in (TOP / folder).rglob("*.*")]
    assert names
    assert [name for name in names
            if "NAME" not in name and not any(file.endswith("/" + name) for file in files)] == []
