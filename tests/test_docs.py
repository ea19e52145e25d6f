"""The manual's links lead somewhere, and its settings, names and paths are the real ones."""

import pkgutil
import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = set(ROOT.glob("docs/*/*.md"))
PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["root_packages"]
# These look like dotted names, and are files or hosts.
NOT_CODE = {"rms.env", "kite.env.example", "kite.target", "kite.trade", "kite.zerodha.com"}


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

    assert variables("docs/running/settings.md") == variables("kite/settings.py", "Procfile")


def shown(pattern):
    return {(page.name, found) for page in (README, *PAGES) for found in re.findall(pattern, page.read_text())}


def can_be_imported(name):
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True


def test_every_dotted_name_can_be_imported():
    package = "|".join(PACKAGES)
    names = shown(rf"`((?:{package})(?:\.\w+)+)[`(]")
    names |= {(page, ".".join(pair)) for page, pair in shown(rf"from ((?:{package})\b[\w.]*) import (\w+)")}
    assert len(names) > 10
    assert sorted(each for each in names if each[1] not in NOT_CODE and not can_be_imported(each[1])) == []


def test_every_path_in_the_source_exists():
    paths = shown(rf"`((?:{'|'.join(PACKAGES)}|tests|deploy|benchmarks)/[\w./-]*)`")
    assert len(paths) > 10
    assert sorted(each for each in paths if not (ROOT / each[1]).exists()) == []
