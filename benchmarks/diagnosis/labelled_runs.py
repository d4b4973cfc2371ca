"""The labelled runs of agents that use tools, as rows that `playing.play` takes."""

from random import Random

from benchmarks.diagnosis.playing import turns_of
from benchmarks.judges.splits import rows, split_of
from training import written_runs

CLAIM_FAULTS = ("contradiction", "invention", "wrong_calculation")


def cause_of(fault):
    return "unsupported_answer" if fault in CLAIM_FAULTS else fault


def edited(row):
    """A healthy row of agent_runs with each of its small edits."""
    *before, reply = row["messages"]
    for number, edit in enumerate(row["edits"]):
        spoiled = reply | {"content": reply["content"].replace(edit["old"], edit["new"], 1)}
        own = {"id": f"{row['id']}-edit{number}", "origin": row["id"], "variant": f"edit{number}"}
        yield row | own | {"fault": edit["fault"], "messages": [*before, spoiled]}


def written(split):
    """The project's own runs, each followed by its variants."""
    paths = sorted(written_runs.FOLDER.glob("*.txt"))
    chosen = [path for path in paths if split_of("written_runs", path.stem) == split]
    return [row for path in chosen for row in written_runs.read_runs(path)]


def solved_turns(folder, split, size, domain=None):
    """A seeded sample of the turns of solved tau conversations."""
    solved = [row for row in rows(folder, "tau_conversations", split) if row["solved"]]
    turns = [t for row in solved if domain in (None, row["domain"]) for t in turns_of(row)]
    Random(0).shuffle(turns)
    return sorted(turns[:size], key=lambda turn: turn["id"])
