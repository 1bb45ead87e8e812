import json
import re
import shlex
import shutil

import pytest
import yaml
from PIL import Image

from benchmarks import plots, report
from likewise import Recipe
from tests.cards import run_snippets
from tests.tiny import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = re.compile(r"```(sh|python)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCKS.search(page.read_text())], ids=lambda page: page.name
)
def test_the_snippets_run(page, trained, hub, cli, tmp_path, monkeypatch):
    """Every page but the README may assume the model that the README trains."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXAMPLES, "examples")
    if page.name != "README.md":
        shutil.copytree(trained("bi"), "my-matcher")
    names = {}
    for block in BLOCKS.finditer(page.read_text()):
        if block[1] == "python":
            run_snippets(block[0], names)
        for command in re.findall(r"^likewise (.*)", block[2] if block[1] == "sh" else "", re.MULTILINE):
            done = cli(*shlex.split(command, comments=True))
            assert done.code == 0, done.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_figures_equal_their_results_files_and_links_lead_somewhere(page):
    text = page.read_text()
    assert report.refreshed(text) == text, "run `python -m benchmarks.report`"
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / (path or page.name)
        assert target.exists()
        assert not anchor or f"#-{anchor}\n" in target.read_text().lower().replace(" ", "-")


@pytest.mark.parametrize("name", plots.PLOTS)
def test_plots_show_their_results_files(name):
    with Image.open(ROOT / f"docs/{name}.png") as image:
        assert image.text["Description"] == json.dumps(plots.PLOTS[name]()), "run `python -m benchmarks.report`"


def test_a_figure_that_differs_is_noticed():
    text = (ROOT / "docs/speed.md").read_text()
    changed = re.sub(r"(\| \d+\.)\d", r"\g<1>777", text, count=1)
    assert changed != text
    assert report.refreshed(changed) == text


def test_the_table_of_settings_gives_the_real_defaults():
    table = (ROOT / "docs/training.md").read_text().partition("| setting |")[2]
    documented = {name: yaml.safe_load(value) for name, value in re.findall(r"^\| `(\w+)` \| `(.*?)` \|", table, re.M)}
    assert documented == Recipe.load("default").model_dump()
