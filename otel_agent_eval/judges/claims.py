"""Splits an answer, in prose or Markdown, into the statements to check."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sentencex import get_sentence_boundaries

from otel_agent_eval.judges.local.languages import ENGLISH, language

LONGEST_STATEMENT = 600  # characters; leaves room for evidence in a 512-token window
_FEW_CHARACTERS = 80

TABLE_RULE = re.compile(r"[\s|:+]*-{2,}[\s|:+-]*")
_MARKER = re.compile(
    r"[ \t>]*(?:(?P<heading>#{1,6})\s+|(?P<item>[-*+]\s+|•\s*|\d{1,3}[.)]\s+|\[\^?\d+\]:?\s+))?"
)
_INLINE_ITEM = re.compile(r"(?:(?<=[.:!?]\s)|(?<=[.:!?]\s\s))\d{1,2}[.)]\s+(?=[A-Z*])")
_ORDINAL = re.compile(r"(?<![\d.,:])(\d{1,2})\.(?= \w)")  # "am 30. Juni"
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*\)")
_EMPHASIS = re.compile(r"\*{2,3}|`+|(?<!\w)[*_]+(?=\w)|(?<=\w)\*+(?!\w)")
_SOURCE = r"(?:source|passage|doc(?:ument)?|ref(?:erence)?|context|chunk|citation|cite)s?"
_CITATION = re.compile(
    rf"""\s?(?: 【[^【】]{{0,80}}】
      | \[\^?(?:[a-z]{{1,10}}[ _:-]?)?\d{{1,3}}(?:[,:;\u2013-]\ ?[a-z]{{0,10}}\d{{1,3}})*\]
      | [(\[](?:see\ |from\ |per\ )?
          (?: {_SOURCE}(?::|\ ?\#?\d) | pp?\.\ ?\d | page\ \d | https?://
            | [\w/-]+\.(?:pdf|md|txt|html?|docx?)\b )
          [^()\[\]]{{0,120}}[)\]] )""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Claim:
    """A sentence, list item or table row of an answer."""

    text: str  # without markup, so not always answer[start:end]
    start: int
    end: int
    lead: str = ""  # for a list item, the line or heading that introduces the list
    is_heading: bool = False


def split_claims(answer: str) -> list[Claim]:
    """Sentences, list items and table rows, in order. The judge says which assert nothing."""
    claims: list[Claim] = []
    lines = list(_lines(answer))
    header: list[str] = []
    lead = ""
    for number, (offset, line) in enumerate(lines):
        following = lines[number + 1][1] if number + 1 < len(lines) else ""
        if TABLE_RULE.fullmatch(line) or line.lstrip().startswith(("```", "~~~")):
            continue
        if "|" in line and TABLE_RULE.fullmatch(following) and not header:
            header = table_cells(line)
        elif "|" in line and header:
            row = labelled_row(header, table_cells(line))
            claims.append(Claim(_plain(row), offset, offset + len(line.rstrip())))
        else:
            header = []
            marker = _MARKER.match(line)
            assert marker  # every part of the pattern is optional
            heading = bool(marker["heading"] or re.fullmatch(r"\s*\*\*[^*\d.]+\*\*:?\s*", line))
            for start, end in sentence_spans(line, marker.end()):
                if any(map(str.isalnum, text := _plain(line[start:end]))):
                    item_of = lead if marker["item"] else ""
                    claims.append(Claim(text, offset + start, offset + end, item_of, heading))
            if claims and line.strip() and not marker["item"]:
                lead = claims[-1].text if heading or claims[-1].text.endswith(":") else ""
    return claims


def sentence_spans(line: str, start: int = 0) -> Iterator[tuple[int, int]]:
    """Where the sentences of one line are. Overlong ones come in pieces."""
    cuts = [(item.start(), item.end()) for item in _INLINE_ITEM.finditer(line, start)]
    if len(cuts) < 2:  # "Total: 12. That is all" holds a number, and no list
        cuts = []
    for end, following in [*cuts, (len(line), len(line))]:
        readable = line[start:end].encode(errors="replace").decode()  # lone surrogates
        # The full stop in "(manual.pdf, p. 12)" ends no sentence.
        readable = _CITATION.sub(lambda cited: cited[0].replace(".", "_"), readable)
        if _ORDINAL.search(readable) and language(readable) != ENGLISH:
            readable = _ORDINAL.sub(r"\1_", readable)
        # The German rules know its months, for a text too short to tell its language.
        rules = "de" if len(readable) < _FEW_CHARACTERS and _ORDINAL.search(readable) else "en"
        for sentence in get_sentence_boundaries(rules, readable):
            yield from pieces(line, start + sentence["start_index"], start + sentence["end_index"])
        start = following


def pieces(text: str, start: int, end: int, size: int = LONGEST_STATEMENT) -> list[tuple[int, int]]:
    """Cuts text[start:end] into parts of at most `size` characters, between words if it can."""
    pattern = re.compile(rf"\S.{{0,{size - 2}}}\S(?=\s|$)|\S{{1,{size}}}", re.DOTALL)
    return [piece.span() for piece in pattern.finditer(text, start, end)]


def table_cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().strip("|").split("|")]


def labelled_row(header: list[str], cells: list[str]) -> str:
    names = [*header, *[""] * len(cells)]
    pairs = zip(names, cells, strict=False)
    return ", ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    # A line that goes on in lower case was only wrapped: it is joined, and no offset moves.
    unwrapped = re.sub(r"(?<=[a-z,])\r?\n(?=[a-z]+ )", lambda gap: " " * len(gap[0]), text)
    offset = 0
    for line in unwrapped.splitlines(keepends=True):
        yield offset, line.rstrip()
        offset += len(line)


def _plain(markdown: str) -> str:
    return " ".join(_CITATION.sub("", _EMPHASIS.sub("", _LINK.sub(r"\1", markdown))).split())
