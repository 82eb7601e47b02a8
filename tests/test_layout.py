"""What import-linter cannot see of the layout."""

import ast

from helpers import ROOT


def private_attributes(folder):
    """Each use of one, with whether it is on the user's own `self` or `cls`."""
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Attribute) and node.attr[0] == "_" != node.attr[1:2]:
                yield node.attr, getattr(node.value, "id", "") in ("self", "cls")


def test_the_agents_touch_no_private_attribute_of_the_environment():
    private = {name for name, _ in private_attributes("katan_env")}
    private -= {"_asdict", "_fields", "_make", "_replace"}  # every named tuple has them
    assert {"_arrays", "_states", "_recorder"} <= private
    assert not private & {name for name, is_own in private_attributes("agents") if not is_own}


def test_few_modules_lie_outside_the_layers_folders():
    assert len(list((ROOT / "katan_env").glob("*.py"))) <= 9
