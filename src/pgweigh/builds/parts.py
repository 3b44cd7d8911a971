"""PostgreSQL's optional parts: what marks their code, what needs them, and what they need."""

from __future__ import annotations

import platform
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from pgweigh.builds.source_tree import SourceTree


@dataclass(frozen=True)
class Part:
    title: str
    macros: str
    """This and the next two are patterns."""
    paths: str = r"(?!)"
    used_by: str = r"(?!)"
    """In lower-case SQL, or in `name=value`."""
    header: str = ""
    packages: str = ""
    """Debian's and then Red Hat's. A part without them is never turned on unasked."""


_IS = r"""["']?\s*(?:=|to\b|,)[\s"']*"""
PARTS = {
    "llvm": Part(
        *("LLVM (JIT)", "USE_LLVM", r"src/(backend|include)/jit/"),
        rf"\bjit{_IS}(?:on|true|yes|1|:)|\bjit_\w+_cost{_IS}[\d:]",
        *("llvm-c/Core.h", "llvm-dev llvm-devel"),
    ),
    "icu": Part(
        *("ICU", "USE_ICU", r".*_icu\.c", r"""provider[\s='"]+icu\b|-x-icu\b"""),
        *("unicode/ucol.h", "libicu-dev libicu-devel"),
    ),
    "lz4": Part(
        *("lz4", "USE_LZ4", r".*_lz4\.c", rf"compress(?:ion)?(?:{_IS}|\s+)lz4"),
        *("lz4.h", "liblz4-dev lz4-devel"),
    ),
    "zstd": Part(
        *("zstd", "USE_ZSTD", r".*_zstd\.c", rf"compress(?:ion)?(?:{_IS}|\s+)zstd"),
        *("zstd.h", "libzstd-dev libzstd-devel"),
    ),
    "liburing": Part(
        *("liburing", "USE_LIBURING|IOMETHOD_IO_URING_ENABLED", r".*io_uring\.c"),
        *(rf"io_method{_IS}io_uring", "liburing.h", "liburing-dev liburing-devel"),
    ),
    "ssl": Part(
        *("OpenSSL", "USE_OPENSSL|USE_SSL", r".*openssl[^/]*\.[ch]$|contrib/(pgcrypto|sslinfo)/"),
        rf"\bssl{_IS}(?:on|true)|extension\s+(?:if not exists\s+)?\W?(?:pgcrypto|sslinfo)",
        *("openssl/ssl.h", "libssl-dev openssl-devel"),
    ),
    "libxml": Part(
        *("libxml", "USE_LIBXML", "contrib/xml2/", r"\b(?:xpath\w*|xml(?!option)\w+)\s*\(|::xml\b"),
        *("libxml/parser.h", "libxml2-dev libxml2-devel"),
    ),
    "libnuma": Part(
        "libnuma", "USE_LIBNUMA", header="numa.h", packages="libnuma-dev numactl-devel"
    ),
    "gssapi": Part(
        *("GSSAPI", "ENABLE_GSS", r".*gssapi[^/]*\.[ch]$"),
        header="gssapi/gssapi.h",
        packages="libkrb5-dev krb5-devel",
    ),
    "ldap": Part("LDAP", "USE_LDAP", header="ldap.h", packages="libldap-dev openldap-devel"),
    "pam": Part("PAM", "USE_PAM", header="security/pam_appl.h", packages="libpam0g-dev pam-devel"),
    "libxslt": Part(
        "libxslt",
        "USE_LIBXSLT",
        header="libxslt/xsltconfig.h",
        packages="libxslt1-dev libxslt-devel",
    ),
    "readline": Part(
        *("readline", "USE_READLINE"),
        header="readline/readline.h",
        packages="libreadline-dev readline-devel",
    ),
    "plperl": Part("PL/Perl", r"(?!)", "src/pl/plperl/|contrib/\\w+_plperl/"),
    "plpython": Part("PL/Python", r"(?!)", "src/pl/plpython/|contrib/\\w+_plpython/"),
    "pltcl": Part("PL/Tcl", r"(?!)", "src/pl/tcl/"),
    "selinux": Part("SELinux", r"(?!)", "contrib/sepgsql/"),
    "uuid": Part("uuid-ossp", r"(?!)", "contrib/uuid-ossp/"),
}
_ON_ARM = platform.machine() == "aarch64"
_OTHER_PLATFORMS = Part(
    "other platforms",
    r"0|NOT_USED|_?WIN(32|64)|_MSC_VER|__(CYGWIN|MINGW\w+|APPLE|darwin|\w+BSD)__|__sun|_AIX|"
    + ("__x86_64__|USE_(SSE|AVX)\\w+" if _ON_ARM else "__aarch64__|USE_(NEON|SVE|ARMV8)\\w*"),
    r".*(win32|cygwin)|.*_" + ("(sse42|avx512|x86)" if _ON_ARM else "(aarch64|armv8|loongarch)"),
)
_CODE = (".c", ".h", ".cpp", ".y", ".l")
_MOST_CHANGED_FILES = 150
"""Sources that differ in more are two versions, and no longer a base and its patch."""
_DIRECTIVE = re.compile(r"\s*#\s*(if|ifdef|ifndef|elif|else|endif)\b(.*)")


def needed_by(text: str) -> set[str]:
    lower = text.lower()
    return {name for name, part in PARTS.items() if re.search(part.used_by, lower)}


def configured_in(pg_config_h: str) -> tuple[str, ...]:
    defined = re.findall(r"^#define (\w+)", pg_config_h, re.MULTILINE)
    return tuple(
        name for name, part in PARTS.items() if any(re.fullmatch(part.macros, m) for m in defined)
    )


def changed_code(before: SourceTree, after: SourceTree) -> list[str]:
    changed = (path for path, file in after.files.items() if before.files.get(path) != file)
    return sorted(path for path in changed if path.endswith(_CODE))


def differ_by_a_patch(before: SourceTree, after: SourceTree) -> bool:
    return before.major == after.major and len(changed_code(before, after)) <= _MOST_CHANGED_FILES


def touched(before: SourceTree, after: SourceTree) -> set[str]:
    """The parts without which some of the change would not be compiled."""
    found = set()
    for path, old, new in versions(before, after):
        for name, part in PARTS.items():
            in_file = re.match(part.paths, path)
            if in_file or _split(old, [part])[1] != _split(new, [part])[1]:
                found.add(name)
    return {name for name in found if PARTS[name].packages}


def uncompiled(before: SourceTree, after: SourceTree, enabled: Collection[str]) -> list[str]:
    """The changed files of which no changed line reaches the compiler."""
    off = [_OTHER_PLATFORMS, *(part for name, part in PARTS.items() if name not in enabled)]
    return [
        path
        for path, old, new in versions(before, after)
        if any(re.match(part.paths, path) for part in off)
        or (old != new and _split(old, off)[0] == _split(new, off)[0])
        or (not old and _is_orphan(path, before, after))
    ]


def versions(before: SourceTree, after: SourceTree) -> Iterator[tuple[str, str, str]]:
    """The path, old text and new text of each changed file of code."""
    paths = changed_code(before, after)
    old = dict(before.contents(path for path in paths if path in before.files))
    for path, new in after.contents(paths):
        yield path, old.get(path, b"").decode(errors="replace"), new.decode(errors="replace")


def _is_orphan(path: str, before: SourceTree, after: SourceTree) -> bool:
    """A new C file that nothing names, as when a patch updates the makefile and not meson.build."""
    skipped = "Makefile" if "meson.build" in after.files else "meson.build"
    others = (p for p, file in after.files.items() if before.files.get(p) != file and p != path)
    texts = after.contents(p for p in others if not p.endswith(skipped))
    stem = PurePosixPath(path).stem.encode()
    named = re.compile(rb"\b%s(?:\.[co]\b|')" % re.escape(stem))
    return path.endswith(".c") and not any(named.search(text) for _, text in texts)


def _split(text: str, parts: Iterable[Part]) -> tuple[list[str], list[str]]:
    """The lines that are compiled without any of the parts, and those that need one."""
    macro = "|".join(part.macros for part in parts)
    defined = rf"(?:defined\s*\(?\s*)?(?:{macro})\b\s*\)?"
    lines: tuple[list[str], list[str]] = [], []
    if not re.search(rf"#\s*(?:el)?if.*\b(?:{macro})\b", text):
        return [line for line in text.splitlines() if line.strip()], []
    blocks: list[tuple[bool, bool]] = []  # whether this branch needs a part, and the later ones
    for line in filter(str.strip, text.splitlines()):
        directive = _DIRECTIVE.match(line)
        hidden = any(needs for needs, _ in blocks)
        if directive:
            word, condition = directive[1], re.sub(r"/\*.*", "", directive[2]).strip()
            condition = f"!{condition}" if word == "ifndef" else condition
            earlier = blocks.pop()[1] if word.startswith("e") and blocks else False
            needs = all(
                any(re.fullmatch(defined, term.strip()) for term in alternative.split("&&"))
                for alternative in condition.split("||")
            )
            if word != "endif":
                excludes = re.fullmatch(rf"!\s*{defined}", condition) is not None
                blocks.append((earlier or needs, earlier or excludes))
            hidden = hidden or needs
        lines[hidden].append(line)
    return lines
