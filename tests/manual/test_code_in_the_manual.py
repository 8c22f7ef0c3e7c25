"""The picture of the layers and the reviewer's guide say what the code is."""

import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/security-review.md").read_text()
SECTIONS = {part.split(".")[0]: part for part in GUIDE.split("\n## ")[1:]}
POINTER = re.compile(r"\]\(\.\./(\S+\.py)\)(?:: ((?:`\w+`(?:, )?)+))?")


def test_the_picture_of_the_layers_is_import_linters_contract():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    (held,) = (c for c in contracts["contracts"] if c.get("containers") == ["sluicegate_broker"])
    picture = (ROOT / "docs/architecture.md").read_text().split("```layers\n")[1].split("```")[0]
    assert [line.split("  ")[0] for line in picture.splitlines()] == held["layers"]
    assert held["exhaustive"]


@pytest.mark.parametrize(("path", "names"), POINTER.findall(GUIDE))
def test_each_name_in_the_reviewers_guide_is_defined_in_its_file(path, names):
    source = (ROOT / path).read_text()
    for name in re.findall(r"\w+", names):
        assert re.search(rf"(?m)(?:def|class) {name}\b|^{name}(?::| =)", source), name


@pytest.mark.parametrize("number", range(1, 12))
def test_each_guarantee_leads_to_code_and_to_a_test_of_its_own(number):
    section = SECTIONS[str(number)]
    assert any(not path.startswith("tests/") for path, _ in POINTER.findall(section))
    assert f"`test_guarantee_{number}_" in section


def test_the_code_to_read_for_guarantee_5_is_under_3500_lines():
    paths = {path for path, _ in POINTER.findall(SECTIONS["5"]) if not path.startswith("tests/")}
    assert "broker/sluicegate_broker/core/decide.py" in paths
    assert sum(len((ROOT / path).read_text().splitlines()) for path in paths) < 3_500


def test_all_that_stores_a_new_action_is_in_the_list_for_guarantee_5():
    sources = (ROOT / "broker").rglob("*.py")
    callers = [path for path in sources if "add_action(" in path.read_text()]
    assert len(callers) == 3
    assert [path for path in callers if f"../{path.relative_to(ROOT)}" not in SECTIONS["5"]] == []
