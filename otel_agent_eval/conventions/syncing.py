"""Waits until a file's bytes are on the disk."""

import errno
import os
import sys


def sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # there, fsync leaves the bytes in the drive's cache
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:  # a network drive may not have it
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)
