"""The files that records leave for other programs: plans and folded stacks."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator

from pgweigh.model import Outline, Profile, Record

_LONGEST_STEM = 120


def safe_name(name: str) -> str:
    """A plain file name. One that had to change gets a digest, so that names stay distinct."""
    if re.fullmatch(rf"\w[\w.+=-]{{0,{_LONGEST_STEM}}}", name, re.ASCII):
        return name
    suffix = match[0] if (match := re.search(r"\.[A-Za-z0-9]{1,8}\Z", name)) else ""
    stem = re.sub(r"[^\w+=-]+", "_", name.removesuffix(suffix), flags=re.ASCII).strip("_-+=")
    digest = hashlib.sha256(name.encode("utf-8", "surrogatepass")).hexdigest()[:8]
    return f"{stem[:_LONGEST_STEM] or 'file'}-{digest}{suffix}"


def exports(record: Record) -> Iterator[tuple[str, str]]:
    """The name and text of each artifact of a record."""
    if isinstance(record, Outline):
        for plan in record.plans:
            name = f"plan-{plan.build}-{record.point}-{plan.step}.txt"
            yield name, plan.text.rstrip("\n") + "\n"
    elif isinstance(record, Profile):
        build = "-".join(filter(None, [record.build, record.server]))
        name = f"profile-{build}-{record.index}-{record.point}-{record.step}.folded"
        yield name, "".join(f"{stack} {count}\n" for stack, count in sorted(record.stacks.items()))
