"""The docs' links lead somewhere, the reference is complete, and the examples run."""

import re

import click
import numpy as np
import pytest

from bluewatch.cli import commands
from pipeline import fdr
from pipeline.checkpoints import journal
from pipeline.stages import outputs
from pipeline.stages.chain import Chain
from pipeline.stages.plan import Plan
from pipeline.stages.stage import Flow
from pipeline.topics.deployment import Topic
from producers.observation.batch import Batch
from producers.observation.schema import FIELDS
from tests.support import ROOT

PAGES = sorted(str(p.relative_to(ROOT)) for p in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SOURCES = "benchmarks bluewatch deploy examples grafana pipeline producers tests"
TEXT = (".py", ".yml", ".yaml", ".json", ".html", ".md", ".service", ".env", "")


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", read(page), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", read(page), re.M | re.S)


def named(*pages):
    """The words that these pages of the reference set as code."""
    text = "".join(prose(f"docs/reference/{page}.md") for page in pages)
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", text))))


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("name", commands.NAMES)
def test_every_command_and_option_is_in_the_reference(name):
    page, command = read("docs/reference/commands.md"), commands.load(name)
    group = getattr(command, "commands", {"": command})
    for sub, each in group.items():
        assert f"`{f'{name} {sub}'.strip()}`" in page
        options = [p for p in each.params if isinstance(p, click.Option) and not p.hidden]
        flags = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
        if not name.startswith("ais"):  # docs/feeds.md has theirs
            assert flags - named("commands", "files") == set()


def test_every_topic_field_and_procedure_is_in_the_reference():
    written = [each for each in vars(outputs).values() if isinstance(each, outputs.Output)]
    fields = [*FIELDS, *(field for output in written for field in output.added)]
    assert {*Topic, *(field.name for field in fields)} - named("topics") == set()
    assert set(fdr.NAMES) - named("procedures") == set()


def test_every_page_that_the_source_names_exists():
    files = [file for folder in SOURCES.split() for file in (ROOT / folder).rglob("*")]
    mentions = {
        (str(file.relative_to(ROOT)), page)
        for file in files
        if file.is_file() and file.suffix in TEXT
        for page in re.findall(r"\bdocs/[\w/-]+\.\w+", file.read_text("utf-8", "replace"))
    }
    assert mentions
    assert [(file, page) for file, page in mentions if not (ROOT / page).exists()] == []


@pytest.mark.parametrize(
    "page", ["README.md", "docs/reference/python.md", "docs/evidence/paced.md"]
)
def test_the_python_examples_run(page):
    assert examples(page)
    for example in examples(page):
        exec(example, {})


def test_the_contributors_stage_recovers_from_its_entries():
    scope = {}
    exec(examples("CONTRIBUTING.md")[0], scope)
    first, second, frames = Chain(Plan(), 0), Chain(Plan(), 0), b""
    first.stages["census"], second.stages["census"] = scope["Census"](), scope["Census"]()
    for whole in (True, False):
        batch = Batch(p_value=np.full(3, 0.5), vessel=np.array([7, 7, 8], np.uint64))
        first.stages["census"].process(Flow(batch))
        frames += journal.encode(first.save(whole=whole))
    second.restore(journal.frames(0, journal.Stored(inline=frames), {}))
    assert second.stages["census"].counts == {7: 4, 8: 2}
