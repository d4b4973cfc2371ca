"""No module of the package uses a name that another keeps private."""

import ast
from pathlib import Path

import otel_agent_eval

PACKAGE = Path(otel_agent_eval.__file__).parent


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def defined(tree):
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.Name(name, ast.Store()) | ast.Attribute(_, name, ast.Store()):
                yield name


def used(tree):
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(_, name):
                yield name
            case ast.ImportFrom(module, names) if module.startswith(PACKAGE.name):
                yield from (alias.name for alias in names)


def trespasses(sources):
    trees = {path: ast.parse(text) for path, text in sources.items()}
    own = {path: set(filter(is_private, defined(tree))) for path, tree in trees.items()}
    ours = set().union(*own.values())  # other libraries' names are not in question
    return {(path, name) for path in trees for name in ours & {*used(trees[path])} - own[path]}


def test_it_finds_an_attribute_and_an_import():
    sources = {
        "a": "_LIMIT = 1\nclass A:\n    def _hidden(self): self._hidden()",
        "b": "from otel_agent_eval.a import _LIMIT\nA()._hidden()\nos._exit(0)",
    }
    assert trespasses(sources) == {("b", "_LIMIT"), ("b", "_hidden")}


def test_the_package_has_none():
    files = {str(path.relative_to(PACKAGE)): path.read_bytes() for path in PACKAGE.rglob("*.py")}
    assert trespasses(files) == set()
