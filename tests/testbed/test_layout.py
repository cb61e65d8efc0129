"""Each of the testbed's folders imports only those before it."""

import re
from pathlib import Path

TESTBED = Path(__file__).parents[2] / "src/httpstudy/testbed"
FOLDERS = [
    "system",
    "conditions",
    "links",
    "probes",
    "servers",
    "stage",
    "clients",
    "clients/loads",
    "clients/users",
    "clients/modes",
    "plan",
    ".",  # the modules that take runs
]


def rank(path):
    """The place in FOLDERS of a folder, or of the folder that holds a module."""
    folder = path if path.is_dir() else path.parent
    return FOLDERS.index(folder.relative_to(TESTBED).as_posix())


def test_a_folder_imports_only_those_before_it():
    imports = [
        (module, TESTBED / imported.replace(".", "/"))
        for module in TESTBED.rglob("*.py")
        for imported in re.findall(
            r"(?:from|import) httpstudy\.testbed\.([\w.]+)", module.read_text()
        )
    ]
    assert len(imports) > len(FOLDERS)
    assert [(module, other) for module, other in imports if rank(other) > rank(module)] == []
