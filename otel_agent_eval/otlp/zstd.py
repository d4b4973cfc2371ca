"""The standard library's zstd, which older Pythons get from its backport."""

import sys

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError, ZstdFile
else:
    from backports.zstd import ZstdError, ZstdFile

__all__ = ["MAGIC", "ZstdError", "ZstdFile"]

MAGIC = b"\x28\xb5\x2f\xfd"
