"""The manual's links lead somewhere, and its settings are the real ones."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = set(ROOT.glob("docs/*.md"))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in (README, *PAGES)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert {target for target, _ in links(README) if target.suffix == ".md"} == {*PAGES, ROOT / "CHANGELOG.md"}


def test_the_settings_page_has_every_variable_and_no_other():
    def variables(*names):
        return {found for name in names for found in re.findall(r"KITE_[A-Z_]+", (ROOT / name).read_text())}

    assert variables("docs/settings.md") == variables("kite/settings.py", "Procfile")
