"""Turns what a user passes as `judge=` into a judge. Nothing is loaded or called yet."""

from typing import TYPE_CHECKING, Protocol, TypeAlias

from otel_agent_eval.judges.verdicts import FollowsRubrics, Judge
from otel_agent_eval.model import InputError

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


class TruLensProvider(Protocol):
    """Named by one of its methods, since TruLens is an extra."""

    def context_relevance_with_cot_reasons(self, question: str, context: str) -> object: ...


JudgeLike: TypeAlias = "str | Judge | BaseChatModel | TruLensProvider"

_MEMBERS = ("name", "version", "support", "answer_relevance", "context_relevance")


def as_judge(given: object) -> Judge:
    if given == "local":
        from otel_agent_eval.judges.local.judge import LocalJudge

        return LocalJudge()
    if isinstance(given, Judge) and not isinstance(given, type):
        if not (given.name and isinstance(given.name, str) and isinstance(given.version, str)):
            raise InputError(f"the name and the version of {type(given).__name__} must be strings")
        return given
    from otel_agent_eval.judges import trulens
    from otel_agent_eval.judges.cascade import CascadeJudge
    from otel_agent_eval.judges.llm.judge import LLMJudge
    from otel_agent_eval.judges.llm.openai_chat import OpenAIChat

    if isinstance(given, str):
        kind, _, model = (part.strip() for part in given.partition(":"))
        if kind == "openai" and model:
            return LLMJudge(OpenAIChat(model))
        if kind == "local+openai" and model:
            return CascadeJudge.over(LLMJudge(OpenAIChat(model)))
        if kind == "trulens" and model:
            return trulens.TruLensJudge(model)
    elif trulens.is_provider(given):
        return trulens.TruLensJudge(given)
    else:
        from langchain_core.language_models import BaseChatModel

        from otel_agent_eval.judges.llm.langchain_chat import LangChainChat

        if isinstance(given, BaseChatModel):
            return LLMJudge(LangChainChat(given))
    if isinstance(given, type):
        raise InputError(f"judge= takes an object, not a class: {given.__name__}()")
    missing = [member for member in _MEMBERS if not hasattr(given, member)]
    if len(missing) < len(_MEMBERS):
        raise InputError(f"{type(given).__name__} is no oae.Judge: it lacks {', '.join(missing)}")
    shown = repr(given) if isinstance(given, str) else f"of type {type(given).__name__}"
    raise InputError(
        f'unknown judge {shown}; use "local", "openai:MODEL", "local+openai:MODEL", '
        '"trulens:MODEL", a LangChain chat model, a TruLens provider or an oae.Judge of your own'
    )


def rubric_judge(given: object, feedback: str) -> FollowsRubrics:
    """A judge for a feedback that only an LLM can give."""
    if isinstance(judge := as_judge(given), FollowsRubrics):
        return judge
    raise InputError(
        f'{feedback}() needs an LLM as its judge: pass judge="openai:MODEL" (--judge on the '
        f"command line) or a LangChain chat model. The {judge.name} judge cannot follow a rubric"
    )
