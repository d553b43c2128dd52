import ast

from tools.setup.paths import ROOT

FLOORS = {"setup": 0, "rig": 1, "bench": 2, "commands": 2, "levels": 2, "watch": 2}
FLOORS |= {"lab": 3, "book": 4, "__main__": 5}
TOOLS = ROOT / "tools"


def test_only_the_entry_point_lies_between_the_floors():
    assert {path.name for path in TOOLS.glob("*.py")} == {"__init__.py", "__main__.py"}


def test_no_import_runs_upward():
    upward = []
    for path in TOOLS.glob("*/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom | ast.Import):
                module = getattr(node, "module", "")
                for name in (f"{module}.{each.name}".strip(".") for each in node.names):
                    top, floor, *_ = [*name.split("."), ""]
                    if top == "tools" and FLOORS[floor] > FLOORS[path.relative_to(TOOLS).parts[0]]:
                        upward.append(f"{path.name} imports {name}")
    assert upward == []
