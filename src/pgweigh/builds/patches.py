"""Finding the patches in what people have: files, directories, archives and mails."""

from __future__ import annotations

import codecs
import email
import email.policy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pgweigh import textfile
from pgweigh.builds import archives, diffs
from pgweigh.builds.archives import Allowance, Member
from pgweigh.errors import BadInput
from pgweigh.study.build_model import Commit

MAX_PATCH_MEGABYTES = 64
MAX_PATCH_FILES = 2000
_DEEPEST_NESTING = 6
_NAMED_AS_PATCH = re.compile(r"\.(patch|diff)\b", re.I)
_MAY_HOLD_PATCHES = re.compile(r"^[^.]*$|\.(txt|eml|mbox|mbx|tar|t?gz|t?bz2|t?xz|zip)$", re.I)
_LEFTOVER = re.compile(r"(^|/)(\.|__MACOSX/)|(~|\.orig|\.rej|\.bak)$")
# `git mailsplit` and `mailbox` would also split at the first line of an attached patch.
_COMMIT_START = re.compile(rb"^(?=From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001)", re.M)
_MAIL_START = re.compile(rb"^(?=From (?![0-9a-f]{40,64} Mon Sep 17 )\S+ .*\d\d:\d\d.*\d{4})", re.M)
_COVER_LETTER = re.compile(r"^Subject: \[[^]]*\b0+/\d+\]", re.M)
_FROM_A_WEB_PAGE = re.compile(r"^(@@|[-+!]?[ \t]*|---|\+\+\+)\u00a0", re.M)
_HUNK_START = re.compile(rb"[\r\n](@@|\*{15})")


@dataclass(frozen=True)
class Patch:
    name: str
    files: list[diffs.FileDiff]
    base_commit: str | None = None
    notes: tuple[str, ...] = ()


def read_patches(paths: Sequence[Path | Commit]) -> list[Patch]:
    """Each patch of a series apart, in the order in which they apply."""
    found: list[Patch] = []
    for path in paths:
        if isinstance(path, Commit):
            text = path.diff.encode("latin-1").decode(errors="surrogateescape")
            found.append(Patch(path.name, diffs.parse(text, path.name)))
            continue
        inside = list(_patches_at(path))
        if not inside:
            raise _no_patch(str(path))
        _refuse_several_versions(inside, path)
        found += inside
    patches = []
    announced = None  # a cover letter carries the base commit of its series
    for patch in found:
        if patch.files:
            patches.append(
                Patch(patch.name, patch.files, patch.base_commit or announced, patch.notes)
            )
        announced = None if patch.files else patch.base_commit
    if paths and not patches:
        raise _no_patch(str(paths[0]))
    return patches


def _no_patch(where: str) -> BadInput:
    return BadInput(
        "no patch was found",
        hint="Give a unified or context diff, or a mail, archive or directory that holds some.",
        where=where,
    )


def _refuse_several_versions(patches: list[Patch], path: Path) -> None:
    firsts = [patch.name for patch in patches if re.match(r"v\d+-0001-", patch.name)]
    if len({name.partition("-")[2] for name in set(firsts)}) < len(set(firsts)):
        raise BadInput(
            "there are several versions of one patch",
            detail=", ".join(firsts),
            hint="Name the files of one version, as in v3-*.patch.",
            where=str(path),
        )


def _patches_at(path: Path) -> Iterator[Patch]:
    allowance = Allowance(str(path), MAX_PATCH_MEGABYTES, MAX_PATCH_FILES)

    def load(file: Path) -> Member:
        allowance.spend(archives.size_of(file, "patch"))
        return Member(file.name, file.read_bytes())

    try:
        if path.is_dir():
            members = [load(f) for f in path.iterdir() if _is_candidate(f.name) and not f.is_dir()]
            return _patches_among(members, allowance, 0)
        return _patches_in(load(path), allowance, 0)
    except OSError as error:
        raise BadInput("cannot read patch", error.strerror, where=error.filename) from None


def _is_candidate(name: str) -> bool:
    base = PurePosixPath(name).name
    wanted = _NAMED_AS_PATCH.search(base) or _MAY_HOLD_PATCHES.search(base)
    return bool(wanted) and not _LEFTOVER.search(name)


def _patches_among(members: list[Member], allowance: Allowance, depth: int) -> Iterator[Patch]:
    def name_order(member: Member) -> list[str]:
        return [p.zfill(20) if p.isdigit() else p for p in re.split(r"(\d+)", member.name)]

    for member in sorted(members, key=name_order):
        found = list(_patches_in(member, allowance, depth + 1))
        if not found and _NAMED_AS_PATCH.search(member.name):
            raise _no_patch(f"{allowance.where}: {member.name}")
        yield from found


def _patches_in(member: Member, allowance: Allowance, depth: int) -> Iterator[Patch]:
    if depth > _DEEPEST_NESTING:
        raise BadInput("archives are nested too deeply", where=allowance.where)
    name = PurePosixPath(member.name).name
    if (inner := archives.unpack(name, member.content, allowance)) is not None:
        candidates = [m for m in inner if len(inner) == 1 or _is_candidate(m.name)]
        yield from _patches_among(candidates, allowance, depth)
        return
    content = member.content.removeprefix(codecs.BOM_UTF8)
    if b"\0" in content and _HUNK_START.search(content.replace(b"\0", b"")):
        textfile.refuse_wide(content, name, "patch")
    content = content.lstrip(b"\r\n") if content.lstrip().startswith(b"From") else content
    separator = _MAIL_START if _MAIL_START.match(content) else _COMMIT_START
    is_mail = re.search(rb"(?im)^content-type: *multipart", content.partition(b"\n\n")[0])
    whole = is_mail and not separator.match(content)
    messages = [content] if whole else [part for part in separator.split(content) if part.strip()]
    for number, message in enumerate(messages, 1):
        label = name if len(messages) == 1 else f"{name}#{number}"
        attachments, body = _open_mail(message, label)
        attached = list(_patches_among(attachments, allowance, depth))
        yield from attached or _parse(body, label)


def _open_mail(message: bytes, label: str) -> tuple[list[Member], bytes]:
    """Its attachments and its text. Anything that needs no decoding is all text."""
    mail = email.message_from_bytes(message, policy=email.policy.compat32)
    encoding = str(mail.get("Content-Transfer-Encoding", "")).strip().lower()
    if not mail.is_multipart() and encoding not in ("base64", "quoted-printable"):
        return [], message
    attachments, body = [], f"Subject: {mail['Subject']}\n".encode(errors="replace")
    for part in mail.walk():
        content = part.get_payload(decode=True)
        if isinstance(content, bytes) and part.get_content_type() != "text/html":
            if name := part.get_filename():
                attachments.append(Member(name, content))
            else:
                body += content + b"\n"
        if any("Base64" in type(d).__name__ or "Close" in type(d).__name__ for d in part.defects):
            raise BadInput("mail is cut short or damaged", hint="Save it again.", where=label)
    return attachments, body


def _parse(content: bytes, name: str) -> list[Patch]:
    text = content.decode(errors="surrogateescape")  # the patched files may be in any encoding
    if header := re.search(r"(?m)^(@@|---|\+\+\+)[\udc80-\udcff]", text):
        textfile.require_utf8(header[0], name, "patch", text.count("\n", 0, header.start()) + 1)
    if re.search(r"^\x1b\[[\d;]*m[-+@]", text, re.M):  # git diff --color
        text = re.sub(r"\x1b\[[\d;]*m", "", text)
    # A CR on a hunk's header shows that the patch was converted, and not the patched file.
    if re.search(r"^(@@ -|\*{15}|diff --git |base-commit: ).*\r$", text, re.M):
        text = re.sub(r"\r+\n", "\n", text).removesuffix("\r")
    elif "\n" not in text:
        text = text.replace("\r", "\n")
    notes = []
    if _FROM_A_WEB_PAGE.search(text):
        text = text.replace("\u00a0", " ")
        notes.append(f"non-breaking spaces in {name} were read as spaces")
    if missing := re.findall(r"^Only in (\S+): (\S+\.[chyl])$", text, re.M):
        named = ", ".join(f"{folder}/{file}" for folder, file in missing[:3])
        notes.append(f"{name} names files that it does not hold ({named}); diff -N includes them")
    files = diffs.parse(text, name)
    base = re.search(r"^base-commit: ([0-9a-f]{7,64})", text, re.M)
    if files or _COVER_LETTER.search(text):
        return [Patch(name, files, base[1] if base else None, tuple(notes))]
    return []
