"""The docs' examples run, and their links and settings are current."""

import re

import pytest

from pricer.catalog.file import load_catalog
from pricer.catalog.parse import SETTINGS
from pricer.policies import POLICIES
from scripts.programs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path):
    text = page.read_text()
    for language, example in re.findall(r"```(python|toml)\n(.*?)```", text, re.S):
        if language == "python":
            exec(example, {"__name__": "example"})
        else:
            (tmp_path / "shop.toml").write_text(example)
            assert load_catalog(tmp_path / "shop.toml").products
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        linked = (page.parent / target if target else page).read_text()
        headings = [
            re.sub(r"\W+", "-", title.lower()) for title in re.findall(r"^#+ (.*)", linked, re.M)
        ]
        assert not anchor or anchor in headings


@pytest.mark.parametrize(("page", "names"), [("catalog.md", SETTINGS), ("policies.md", POLICIES)])
def test_every_name_is_documented(page, names):
    text = (ROOT / "docs" / page).read_text()
    assert [name for name in names if f"`{name}`" not in text] == []
