import tomllib

import pytest

from tests.support.command_line import run
from tests.support.tracing import ROOT

pytestmark = pytest.mark.quick


def test_the_version_is_the_packages(capsys):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]

    done = run(capsys, "--version")

    assert (done.code, done.out) == (0, f"otel-agent-eval {project['version']}\n")
