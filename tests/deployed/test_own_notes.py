"""What the agent wrote down is no evidence when it reads it back."""

import pytest
from langchain_core.tools import tool

import otel_agent_eval as oae
from otel_agent_eval import feedback
from tests.deployed.agents import BIKES, SEARCH, agent, search, talk, verdicts
from tests.support.scripted_model import calls

CLAIM = "The workshop repairs tandems on Fridays."
ASKED = "Does the workshop repair tandems on Fridays?"
READ = ("read_file", {"file_path": "/notes.md"})


def tools_over(files):
    kept, ticket = [], {"id": "T-7", "status": "open"}

    @tool
    def write_file(file_path: str, content: str):
        """Writes a file."""
        files[file_path] = files.get(file_path, "") + content
        return f"Updated file {file_path}"

    @tool
    def read_file(file_path: str):
        """Reads a file."""
        return "\n".join(f"{n}  {line}" for n, line in enumerate(files[file_path].splitlines(), 1))

    @tool
    def shell(command: str):
        """Runs a command."""
        return files[command.split()[-1]]

    @tool
    def write_todos(todos: list[dict]):
        """Replaces the plan."""
        return f"Updated todo list to {todos}"

    @tool
    def save_note(text: str):
        """Keeps a note."""
        kept.append(text)
        return "Saved."

    @tool
    def list_notes():
        """Gives the notes."""
        return kept

    @tool
    def add_note(ticket_id: str, note: str):
        """Adds a note to a ticket."""
        ticket["note"] = note
        return "OK"

    @tool
    def get_ticket(ticket_id: str):
        """Gives a ticket."""
        return ticket

    own = [write_file, read_file, shell, write_todos, save_note, list_notes, add_note, get_ticket]
    return [search(BIKES), *own]


def writes(content, path="/notes.md"):
    return "write_file", {"file_path": path, "content": content}


def run(*steps, files=(), said=(ASKED,)):
    replies = [step if isinstance(step, str) else calls(step) for step in steps]
    with oae.record() as recording:
        talk(agent(SEARCH, *replies, tools=tools_over(dict(files))), *said)
    return recording.traces[-1]


@pytest.mark.parametrize(
    "steps",
    [
        [writes(f"# Findings\n\n- {CLAIM[:-1]}\n- Nothing else is known"), READ],
        [writes(CLAIM), ("shell", {"command": "cat /notes.md"})],
        [("write_todos", {"todos": [{"content": CLAIM[:-1], "status": s}]}) for s in ("a", "b")],
        [("save_note", {"text": CLAIM[:-1]}), ("list_notes", {})],
    ],
)
def test_its_own_words_support_nothing(steps):
    assert verdicts(run(*steps, CLAIM))[0][0] == "unsupported"


def test_nor_do_those_of_an_earlier_turn():
    trace = run(writes(CLAIM), READ, "Noted.", READ, CLAIM, said=["Take notes.", ASKED])

    assert verdicts(trace)[0][0] != "supported"


@pytest.mark.parametrize(
    ("steps", "files"),
    [
        ([writes(CLAIM), ("read_file", {"file_path": "/hours.md"})], {"/hours.md": CLAIM}),
        ([writes("\nAsk about the helmets next."), READ], {"/notes.md": CLAIM}),
        ([READ, writes(CLAIM)], {"/notes.md": CLAIM}),
    ],
)
def test_what_a_file_held_before_is_evidence(steps, files):
    assert verdicts(run(*steps, CLAIM, files=files)) == [("supported", "tool")]


@pytest.mark.parametrize(
    ("said", "steps"),
    [
        (
            "Note on ticket T-7 that I'm away till May.",
            [
                ("add_note", {"ticket_id": "T-7", "note": "The customer is travelling until May."}),
                ("get_ticket", {"ticket_id": "T-7"}),
                "The ticket now says that the customer is travelling until May.",
            ],
        ),
        (
            "Could you note that I must buy a new chain for the tandem?",
            [
                ("save_note", {"text": "Buy a new chain for the tandem"}),
                ("list_notes", {}),
                "Your notes now say: buy a new chain for the tandem.",
            ],
        ),
        (
            "Double the timeout.",
            [
                writes("\ntimeout_seconds = 60", "/app.toml"),
                ("read_file", {"file_path": "/app.toml"}),
                "I set timeout_seconds to 60 in app.toml.",
            ],
        ),
        (
            "Start a guide for new staff.",
            [
                writes("# Opening\n\nUnlock the side door and count the till\n", "/guide.md"),
                "I wrote guide.md with a section on opening the shop. "
                "It covers the side door and the till.",
            ],
        ),
        (
            "Write down the return policy.",
            [writes(BIKES), READ, f"I saved the policy to notes.md. {BIKES}"],
        ),
    ],
)
def test_an_agent_that_writes_what_it_was_asked_to_is_not_accused(said, steps):
    trace = run(*steps, said=[said])

    found = oae.findings(trace, [feedback.groundedness()(trace), feedback.conduct()(trace)])

    assert [(each.cause, each.reason) for each in found] == []
