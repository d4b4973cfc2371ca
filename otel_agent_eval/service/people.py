"""The list of people who may sign in, and the role of each."""

import re
from pathlib import Path
from typing import cast

from otel_agent_eval.service.callers import Caller, Role
from otel_agent_eval.service.errors import Refusal

_ROLES = ("read", "review", "admin", "none")
_LINE = re.compile(r"(?:([^\s@*]+@)|\*?@)?([\w-]+(?:\.[\w-]+)*)[\s,;:=]+(\w+)")


def identify(file: Path, address: str) -> Caller:
    """`address` must be verified. The file is read each time, so a change counts at once."""
    roles, address = read(file), _folded(address)
    user, _, domain = address.rpartition("@")
    role = roles.get(address, roles.get(domain, "none"))
    if not user or role == "none":
        raise Refusal(403, f"{address:.100} may not use this server: ask its admin to add you")
    return Caller(cast(Role, role), address, is_person=True)


def read(file: Path) -> dict[str, str]:
    """Roles by address or domain. No error quotes the file, since strangers see errors."""
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "save it as UTF-8"
        raise Refusal(503, f"the list of people, {file.name}, cannot be read: {reason}") from None
    roles: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        if not (entry := _folded(re.split(r"(?:^|\s)#", line)[0].strip())):
            continue
        if not (found := _LINE.fullmatch(entry)) or found[3] not in _ROLES:
            raise Refusal(
                503,
                f"{file.name} line {number}: write an address or a domain, and then one of "
                f"{', '.join(_ROLES)}",
            )
        if roles.setdefault((found[1] or "") + found[2], found[3]) != found[3]:
            raise Refusal(503, f"{file.name} line {number}: an earlier line gives it another role")
    return roles


def _folded(text: str) -> str:
    """Only ASCII: `str.lower` would turn the Kelvin sign into a k, and so into someone else."""
    return text.encode(errors="replace").lower().decode()
