"""Goes from a folder of documents to a gate on recall and groundedness.

python feedback/generated_dataset.py
"""

import json
from pathlib import Path

from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel
from langchain_core.retrievers import BaseRetriever

import otel_agent_eval as oae
from otel_agent_eval import feedback

FOLDER = Path(__file__).with_name("kb")


class ScriptedWriter(FakeListChatModel):
    """Stands in for model="openai:gpt-4o". It asks about each passage's heading."""

    def _call(self, messages, *args, **kwargs):
        request = json.loads(messages[-1].text)
        if "question" in request:
            return json.dumps({"reasoning": "No passage is about it.", "answerable": False})
        if request["kind"] == "unanswerable":
            return json.dumps({"question": "Is there a cinema?", "answer": "I do not know."})
        headings, facts = zip(*(text.split("\n\n") for text in request["passages"]), strict=True)
        topics = " and ".join(heading.strip("# ").lower() for heading in headings)
        return json.dumps({"question": f"What is the rule on {topics}?", "answer": " ".join(facts)})


class Search(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [
            Document(file.read_text(encoding="utf-8"), metadata={"source": str(file)})
            for file in sorted(FOLDER.glob("*.md"))
            if file.stem in query
        ]


def agent(question):
    facts = [
        document.page_content.split("\n\n")[1].strip() for document in Search().invoke(question)
    ]
    return " ".join(facts) or "I do not know."


if __name__ == "__main__":
    writer = ScriptedWriter(responses=[])
    print(oae.Dataset.generate(FOLDER, model=writer, size=6, dry_run=True))
    golden = oae.Dataset.generate(FOLDER, model=writer, size=6)
    golden.save("generated.yaml")  # a model wrote these, so read them before you rely on them

    # The retriever alone, and then the whole agent.
    print(oae.evaluate(Search(), golden, feedbacks=[feedback.mrr(), feedback.ndcg(k=5)]))
    report = oae.evaluate(agent, golden, feedbacks=[feedback.recall(k=5), feedback.groundedness()])
    print(report)
    report.require({"recall": 0.9, "groundedness": 0.8})
