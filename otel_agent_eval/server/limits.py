"""How much the receiver takes, and how it refuses the rest."""

import gzip
import io
import zlib

from otel_agent_eval.otlp import zstd
from otel_agent_eval.service import Refusal

MAX_BODY_BYTES = 32 * 2**20  # as sent
MAX_INFLATED_BYTES = 64 * 2**20
MAX_WAITING_BYTES = 64 * 2**20  # decompressed, of all the requests that are not yet on disk
BODY_SECONDS = 60.0
RETRY_SECONDS = 2
_USUAL_RATIO = 20  # of the others, which unlike gzip need not state the size


def too_large(limit: int, when: str) -> Refusal:
    return Refusal(413, f"the request is over {limit // 2**20} MiB {when}: send smaller batches")


def too_slow() -> Refusal:
    return Refusal(503, f"the body did not arrive within {BODY_SECONDS:g} s")


def likely_size(body: bytes, encoding: str) -> int:
    """After decompression. It paces the work, and only `inflated` enforces the limit."""
    if encoding in ("", "identity"):
        return len(body)
    stated = int.from_bytes(body[-4:], "little") if encoding == "gzip" else _USUAL_RATIO * len(body)
    return max(len(body), min(stated, MAX_INFLATED_BYTES))


def inflated(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return body
    try:
        if encoding == "gzip":
            plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_INFLATED_BYTES + 1)
        elif encoding == "zstd":
            plain = zstd.ZstdFile(io.BytesIO(body)).read(MAX_INFLATED_BYTES + 1)
        elif encoding in ("deflate", "zlib"):
            stream = zlib.decompressobj()
            plain = stream.decompress(body, MAX_INFLATED_BYTES + 1)
            if not stream.eof and len(plain) <= MAX_INFLATED_BYTES:
                raise EOFError("it is cut short")
        else:
            raise Refusal(400, f"unsupported Content-Encoding {encoding[:40]!r}: use gzip")
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise Refusal(400, f"the body is not valid {encoding}: {error}") from error
    if len(plain) > MAX_INFLATED_BYTES:
        raise too_large(MAX_INFLATED_BYTES, "after decompression")
    return plain
