"""Builds frozen dataclasses quickly, where one is made for every span."""

from dataclasses import MISSING, fields, make_dataclass
from typing import Any


def draft_of(kind: type) -> Any:
    """A subclass whose fields can be set, and given by position. A required one starts as None.

    `draft.__class__ = kind` freezes one. A frozen class sets each field through a call of
    `object.__setattr__`, which takes several times as long.
    """
    own = [(f.name, f.type, None if f.default is MISSING else f.default) for f in fields(kind)]
    members = {
        "__slots__": (),
        "__init__": vars(make_dataclass("Fields", own, repr=False, eq=False))["__init__"],
        "__setattr__": object.__setattr__,
        "__delattr__": object.__delattr__,
    }
    return type(f"Draft{kind.__name__}", (kind,), members)
