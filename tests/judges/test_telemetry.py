"""The libraries that the judges use report to nobody."""

import os
import subprocess
import sys

import huggingface_hub
import pytest
from huggingface_hub.utils import build_hf_headers
from langchain_core.language_models import FakeListChatModel
from langsmith import tracing_context
from langsmith.utils import tracing_is_enabled

from otel_agent_eval.judges.llm.langchain_chat import LangChainChat
from otel_agent_eval.judges.local import models

pytestmark = pytest.mark.quick


def test_onnxruntime_is_told_before_it_starts(tmp_path):
    stand_in = "import os\nprint(os.environ.get('ORT_DISABLE_TELEMETRY'), flush=True)\nos._exit(0)"
    (tmp_path / "onnxruntime.py").write_text(stand_in)
    given = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    program = [sys.executable, "-c", "import otel_agent_eval.judges.local.network"]

    done = subprocess.run(program, cwd=tmp_path, env=given, capture_output=True, text=True)

    assert done.stdout == "1\n"


def test_a_models_download_reports_nothing_and_the_users_settings_stay(monkeypatch, tmp_path):
    seen = []

    def download(*args, **options):
        seen.append((os.environ["HF_HUB_DISABLE_TELEMETRY"], build_hf_headers(token=False)))
        return tmp_path / "file"

    monkeypatch.delenv(models.FOLDER_VARIABLE, raising=False)
    monkeypatch.delenv("HF_HUB_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub.utils._headers, "is_torch_available", lambda: 1 / 0)

    assert models.model_folder(models.RELEVANCE) == tmp_path

    assert [variable for variable, _ in seen] == ["1"] * 3
    assert "HF_HUB_DISABLE_TELEMETRY" not in os.environ
    assert huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY is False


def test_a_judges_call_does_not_go_to_langsmith(monkeypatch):
    class Asking(FakeListChatModel):
        def invoke(self, *args, **options):
            traced.append(tracing_is_enabled())
            with tracing_context(enabled=False):
                return super().invoke(*args, **options)

    traced = []
    with tracing_context(enabled=True):
        LangChainChat(Asking(responses=["{}"])).complete([{"role": "user", "content": "Hi"}], {})
        assert tracing_is_enabled()

    assert traced == [False]
