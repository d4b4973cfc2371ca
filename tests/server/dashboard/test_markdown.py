"""An agent's Markdown and JSON are rendered whole and safely, with their claims marked."""

import html
import json
import random
import re

import pytest
from markupsafe import Markup

from otel_agent_eval.server.dashboard.folding import folded
from otel_agent_eval.server.dashboard.markdown import markdown, marked_markdown

pytestmark = pytest.mark.quick

ANSWER = """## Your **two** orders

1. Order `A-1` ships on *Friday* &amp; costs 5 \\* 4 euros. See [the terms](https://a.example/x_(1)).
2. Order B-2 is late.
   It left on Monday.

| Item | Price |
|:--|--:|
| Bell | 4 |

> Call us.

```sh
track B-2
```
"""


def marked(text, *claims):
    pieces, done = [], 0
    for claim in claims:
        start = text.index(claim, done)
        pieces += [(text[done:start], None), (claim, claim)]
        done = start + len(claim)
    return marked_markdown([*pieces, (text[done:], None)], lambda _, part, *ends: f"«{part}»")


def words(rendered):
    return html.unescape(re.sub(r"<[^>]*>|[«»↗]", "", str(rendered))).split()


def test_a_claim_keeps_its_mark_through_styles_links_and_cells():
    first = "Order `A-1` ships on *Friday* &amp; costs 5 \\* 4 euros."
    link = "See [the terms](https://a.example/x_(1))."
    shown = marked(ANSWER, first, link, "It left on Monday.", "| Bell | 4 |", "track B-2").html

    assert "«Order <code>A-1</code> ships on <em>Friday</em> &amp; costs 5 * 4 euros.»" in shown
    assert '«See the terms.»<a href="https://a.example/x_(1)"' in shown
    assert "late.<br>\n«It left on Monday.»" in shown
    assert "<td>«Bell»</td>\n<td>«4»</td>" in shown
    assert '<pre class="verbatim">«track B-2»</pre>' in shown


def test_marks_anywhere_change_no_word_and_no_claim_is_lost():
    chance, plain = random.Random(29), words(markdown(ANSWER))
    for _ in range(200):
        start, end = sorted(chance.sample(range(len(ANSWER)), 2))
        pieces = [(ANSWER[:start], None), (ANSWER[start:end], "claim"), (ANSWER[end:], None)]

        shown = marked_markdown(pieces, lambda _, part, *ends: f"«{part}»")

        assert words(shown.html) == plain
        assert ("«" in shown.html) != bool(shown.unplaced)


@pytest.mark.parametrize(
    "text",
    [
        "<b onclick=x>bold</b> <img src=x>",
        "[go](javascript:void(0)) [go](data:text/html,x) [go](/sql?q=1) [go](//a.example)",
        "[1]: https://a.example/source",
        '{"a": "*b* <i>"}',
    ],
)
def test_html_unsafe_links_sources_and_json_stay_as_they_were_written(text):
    shown = markdown(text)

    assert set(re.findall(r"<(\w+)", shown)) == {"p"}
    assert words(shown) == text.split()


def test_an_image_is_only_a_link_to_it():
    shown = markdown("![a map](https://a.example/m.png)")

    assert re.findall(r"<(\w+)", shown) == ["p", "a"]
    assert shown.striptags() == "[image: a map]"


def test_folded_json_keeps_its_numbers_and_its_text():
    text = (
        '{"id": 123456789012345678901234, "price": 1.10, "<k>": ' + json.dumps(["<i>"] * 30) + "}"
    )

    shown = folded(text)

    assert "id: 123456789012345678901234" in Markup(shown.replace("><", "> <")).striptags()
    assert "1.10" in shown
    assert set(re.findall(r"<(\w+)", shown)) == {"div", "details", "summary", "span", "b"}
    assert folded(text[:-9]).startswith("<pre>")
