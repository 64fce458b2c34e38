import re
from pathlib import Path

import labelaudit

LAYERS = ["extras", "coding", "detection", "estimators", "tables", "report", "terminal", "cli"]


def test_imports_go_one_way():
    root = Path(labelaudit.__file__).parent
    upward = set()
    for path in root.rglob("*.py"):
        layer = path.relative_to(root).parts[0].removesuffix(".py")
        if layer in LAYERS:
            imported = re.findall(r"(?:from|import) labelaudit\.(\w+)", path.read_text("utf-8"))
            upward |= {
                (path.name, name) for name in imported if LAYERS.index(name) > LAYERS.index(layer)
            }
    # `Audit.to_html` loads the page only when it is called.
    assert upward == {("result.py", "report")}
