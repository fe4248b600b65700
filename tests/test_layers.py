import ast
from pathlib import Path

import pytest

import roughcount

MAY_IMPORT = {
    "core": set(),
    "inputs": {"core"},
    "counting": {"core", "inputs"},
    "analysis": {"core", "inputs", "counting"},
    "outputs": {"core", "inputs", "counting", "analysis"},
    "learning": {"core", "inputs", "counting", "analysis"},
    "pipeline": {"core", "inputs", "counting", "analysis", "outputs", "learning"},
    "project": {"core", "inputs", "counting", "analysis", "outputs", "pipeline", "learning"},
    "web": {"core", "inputs", "counting", "outputs", "pipeline", "project"},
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
