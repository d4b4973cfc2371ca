"""The feedbacks that run when none is named."""

from otel_agent_eval.feedback.conduct import conduct
from otel_agent_eval.feedback.definition import Feedback
from otel_agent_eval.feedback.groundedness import groundedness
from otel_agent_eval.feedback.relevance import answer_relevance, context_relevance
from otel_agent_eval.judges.factory import JudgeLike, as_judge


def defaults(*, judge: JudgeLike = "local") -> list[Feedback]:
    """The triad and `conduct`, which `score` runs when it is given no feedback.

    Args:
        judge: The judge of all four, as for `groundedness`.

    Returns:
        `groundedness`, `answer_relevance`, `context_relevance` and `conduct`.

    Raises:
        InputError: The judge is unknown.

    Example:
        oae.diagnose(trace, [each(trace) for each in feedback.defaults()])
    """
    chosen = as_judge(judge)
    builds = groundedness, answer_relevance, context_relevance, conduct
    return [build(judge=chosen) for build in builds]
