"""Asks a served dashboard for pages, with no browser."""

import html
import re
from urllib.parse import urlencode

from tests.support.built_traces import build_trace

FORM = "application/x-www-form-urlencoded"


def get(server, path, headers=None, **query):
    address = f"{path}?{urlencode(query)}" if query else path
    return server.post(None, method="GET", path=address, **(headers or {}))


def submit(server, path, headers=None, **fields):
    return server.post(urlencode(fields), path=path, content_type=FORM, **(headers or {}))


def text(answer):
    """What a page says, without its markup."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", answer.body.decode())).split())


def links(answer):
    return [html.unescape(href) for href in re.findall(r'href="([^"#]+)"', answer.body.decode())]


def listed(answer):
    """The records of a list, by the number that `stored_spans` made their id from."""
    assert answer.status == 200, text(answer)
    found = (re.match(r"/records/(\w{32})", link) for link in links(answer))
    return [int(each[1], 16) for each in found if each]


def stored(server, *children, **fields):
    """The id of a new record, made by `build_trace`."""
    trace = build_trace(*children, **fields)
    server.store.add_spans(trace.spans)
    return trace.trace_id
