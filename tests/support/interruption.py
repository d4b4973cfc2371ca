"""Shows what a kill would leave, which seldom lands between two given calls."""

import os
import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def copied_at_each_step(folder):
    """Gives a list of copies of the folder, one from before each change to a file's name."""
    moments = []

    def copying_first(call):
        def copy_and_call(*arguments, **options):
            moments.append(folder.with_name(f"{folder.name} {len(moments)}"))
            shutil.copytree(folder, moments[-1], symlinks=True)
            return call(*arguments, **options)

        return copy_and_call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "link", "unlink"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        yield moments
