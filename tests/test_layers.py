import ast
from pathlib import Path

import pytest

import roughcount

MAY_IMPORT = {
    "inputs": set(),
    "counting": {"inputs"},
    "outputs": {"inputs", "counting"},
    "learning": {"inputs", "counting"},
    "web": {"inputs", "counting", "outputs", "learning"},
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    imported = {
        node.module.split(".")[1]
        for file in (Path(roughcount.__file__).parent / package).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("roughcount.")
    }
    assert imported - {package, "errors", "files", "progress"} <= MAY_IMPORT[package]
