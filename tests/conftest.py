"""Shares the tests out among cores, and keeps each test's tracing to itself."""

import pytest
from hypothesis import settings
from opentelemetry import trace
from opentelemetry.util._once import Once

from otel_agent_eval.conventions import problems
from otel_agent_eval.conventions.redaction import Redactor
from otel_agent_eval.instrumentation.pipeline import pipeline

SLOWEST = ("dashboard", "experiments", "instrumentation", "judges", "spark", "store")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.pluginmanager.hasplugin("xdist"):
        # A folder shares its costly fixtures. The slowest go first, so that no core idles at last.
        items.sort(key=lambda item: item.path.parent.name not in SLOWEST)
        for item in items:
            item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(autouse=True)
def _unconfigured():
    yield
    pipeline.replace(None, Redactor(), ())
    pipeline.has_decorated = False
    problems._told.clear()
    # OpenTelemetry has no public way to take back the global provider.
    trace._TRACER_PROVIDER, trace._TRACER_PROVIDER_SET_ONCE = None, Once()
    pipeline._joined = None
    for tracer in ("_shared_tracer", "_private_tracer"):
        vars(pipeline).pop(tracer, None)
