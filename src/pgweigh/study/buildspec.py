"""Build specs: `[NAME=]SOURCE[+PATCH]...[,SETTING=VALUE]...`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from pgweigh import process
from pgweigh.errors import BadInput
from pgweigh.study import commits, extensions, paths
from pgweigh.study.build_model import BuildSpec, Commit, Extension, Source
from pgweigh.study.values import SETTING_NAME, check_line, parse_setting

_RELEASE = re.compile(r"[0-9]{1,3}(\.[0-9]+)*")
"""Four digits or more are an abbreviated commit."""
_TARBALL = re.compile(r"\.(tar(\.\w+)?|tgz|tbz2?|txz)$")
_NAMED = re.compile(r"([^=,/]*)=(.*)")
_MAX_SEPARATORS = 100
_SOURCES = (
    "A source is a release such as 16, a git ref, DIR@REF, an installation, "
    "a source directory or a tarball."
)


def parse_build_spec(
    text: str, *, repo: Path | None = None, directory: Path | None = None
) -> BuildSpec:
    """Paths are relative to `directory`, by default the current one."""
    return _parse(text, repo, directory or Path.cwd())[0]


def parse_build_specs(
    texts: Sequence[str], *, repo: Path | None = None, directory: Path | None = None
) -> tuple[BuildSpec, ...]:
    """Several specs, with a name of its own for each."""
    parsed = [_parse(text, repo, directory or Path.cwd()) for text in texts]
    taken: set[str] = set()
    for build in (build for build, named in parsed if named):
        if build.name in taken:
            raise BadInput(f'two builds are named "{build.name}"')
        taken.add(build.name)
    builds = []
    for build, named in parsed:
        name, count = build.name, 1
        while not named and name in taken:
            count += 1
            name = f"{build.name} #{count}"
        taken.add(name)
        builds.append(build.model_copy(update={"name": name}))
    return tuple(builds)


def _parse(text: str, repo: Path | None, directory: Path) -> tuple[BuildSpec, bool]:
    """The build, and whether the user named it."""
    check_line(text, f"build spec {text!r}")
    if text.count("+") + text.count("@") > _MAX_SEPARATORS:
        raise BadInput(
            f'build spec has more than {_MAX_SEPARATORS} "+" and "@" signs',
            hint="Name a directory of patches, or a glob.",
        )
    named = _NAMED.fullmatch(text)
    if not named:
        return _unnamed(text.strip(), repo, directory), False
    try:
        build = _unnamed(named[2].strip(), repo, directory)
    except BadInput as error:
        try:  # the "=" may be part of a file's name
            return _unnamed(text.strip(), repo, directory), False
        except BadInput:
            raise error from None
    if not named[1].strip():
        raise BadInput(f'build spec "{text}" has no name before "="')
    return build.model_copy(update={"name": named[1].strip()}), True


def _unnamed(text: str, repo: Path | None, directory: Path) -> BuildSpec:
    code, *assignments = re.split(rf", *(?={SETTING_NAME}=)", text)
    settings = dict(map(parse_setting, assignments))
    pieces = code.split("+")
    if not pieces[0] and not paths.matches(code, directory):
        raise BadInput(f'build spec "{text}" has no source', hint=_SOURCES)
    source, rest = _take_source(pieces, repo, directory)
    name = _short_name(source)
    patches: list[Path | Commit] = []
    modules: list[Extension] = []
    while rest:
        if rest[0].startswith(extensions.PREFIX) and not paths.matches(rest[0], directory):
            module, rest = _take_extension(rest, directory)
            modules.append(module)
            name += f"+{module.name}"
            continue
        if (form := commits.FORM.fullmatch(rest[0])) and not paths.matches(rest[0], directory):
            own = source.path if source.path and paths.exists(source.path / ".git") else None
            checkout = own if own and not repo else _checkout(repo, directory)
            patches += commits.read_commits(form[1], form[2], checkout)
            name += "+" + re.sub(r"\b([0-9a-f]{10})[0-9a-f]{30}\b", r"\1", rest.pop(0))
            continue
        written, found, rest = _take_patch(rest, directory)
        if any(paths.exists(path / "Makefile") and any(path.glob("*.control")) for path in found):
            hint = f"Write +{extensions.PREFIX}{written}."
            raise BadInput(f'"{written}" is an extension, and not a patch', hint=hint)
        patches += found
        name += "+" + (Path(written).name or written)
    name += "".join(f",{setting}={value}" for setting, value in settings.items())
    return BuildSpec(
        name=name,
        source=source,
        patches=tuple(patches),
        settings=settings,
        extensions=tuple(modules),
    )


def _take_extension(pieces: list[str], directory: Path) -> tuple[Extension, list[str]]:
    texts = ["+".join(pieces[: n + 1]).removeprefix(extensions.PREFIX) for n in range(len(pieces))]
    whole = [n for n, text in enumerate(texts) if extensions.split_ref(text, directory)]
    last = whole[0] if whole else 0
    return extensions.read_extension(texts[last], directory), pieces[last + 1 :]


def _take_source(pieces: list[str], repo: Path | None, directory: Path) -> tuple[Source, list[str]]:
    for count in range(len(pieces), 0, -1):
        text = "+".join(pieces[:count])
        if text and (source := _source(text, repo, directory)):
            return source, pieces[count:]
    raise _unknown_source(pieces[0], repo, directory)


def _take_patch(pieces: list[str], directory: Path) -> tuple[str, tuple[Path, ...], list[str]]:
    for count in range(len(pieces), 0, -1):
        text = "+".join(pieces[:count])
        if found := paths.matches(text, directory):
            return text, found, pieces[count:]
    if not pieces[0]:
        raise BadInput('a "+" in a build spec is not followed by a patch')
    raise paths.missing(paths.absolute(pieces[0], directory), "patch")


def _source(text: str, repo: Path | None, directory: Path) -> Source | None:
    if _RELEASE.fullmatch(text):
        return Source(kind="release", text=text)
    path = paths.absolute(text, directory)
    if paths.is_directory(path):
        checkout = _checkout(repo, directory)
        if checkout and _is_ref(checkout, text):
            raise BadInput(
                f'"{text}" is both a directory and a git ref',
                hint=f'Write "./{text}" for the directory or "{checkout}@{text}" for the ref.',
            )
        return _directory_source(text, path)
    if _TARBALL.search(text) and paths.exists(path):
        paths.check_file(path, "tarball")
        return Source(kind="tarball", text=text, path=path)
    checkout, ref = _split_ref(text, repo, directory)
    if checkout and _is_ref(checkout, ref):
        return Source(kind="git", text=text, path=checkout, ref=ref)
    return None


def _directory_source(text: str, path: Path) -> Source:
    if paths.exists(path / "bin/postgres"):
        return Source(kind="installation", text=text, path=path)
    if any(paths.exists(path / name) for name in ("configure", "meson.build", "src/backend")):
        return Source(kind="tree", text=text, path=path)
    raise BadInput(
        f'directory "{path}" is neither a PostgreSQL installation nor a source tree',
        detail="It has no bin/postgres, configure or meson.build.",
        hint=f"An extension follows its server, as in 18+{extensions.PREFIX}{text}.",
    )


def _split_ref(text: str, repo: Path | None, directory: Path) -> tuple[Path | None, str]:
    """The repository and the ref of `REF` or `DIR@REF`."""
    for at in range(len(text) - 1, 0, -1):
        if text[at] == "@" and paths.is_directory(path := paths.absolute(text[:at], directory)):
            return path, text[at + 1 :]
    return _checkout(repo, directory), text


def _checkout(repo: Path | None, directory: Path) -> Path | None:
    if repo:
        return paths.absolute(repo, Path.cwd())
    around = [
        next((each for each in (start, *start.parents) if paths.exists(each / ".git")), None)
        for start in (directory.absolute(), Path.cwd())
    ]
    checkouts = [each for each in around if each]
    # A study may be kept in a repository of its own, which has a master and a HEAD too.
    return max(checkouts, key=lambda each: paths.exists(each / "src/backend"), default=None)


def _git(checkout: Path, *arguments: str) -> process.Finished:
    return process.run(["git", "-C", checkout, *arguments], check=False)


def _is_ref(checkout: Path, ref: str) -> bool:
    if not ref or ref.startswith(("-", ".", "/", "^")) or len(ref) > 1024:
        return False
    if ref.count("{") != ref.count("}"):
        return False  # git would close "@{18" with the brace added below, and read it as a date
    return _git(checkout, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}").status == 0


def _unknown_source(text: str, repo: Path | None, directory: Path) -> BadInput:
    path = paths.absolute(text, directory)
    if text and paths.exists(path):
        return BadInput(
            f'file "{text}" is not a source tarball',
            hint=f"A patch follows the source that it applies to, as in 18+{text}.",
        )
    if _TARBALL.search(text):
        return paths.missing(path, "tarball")
    checkout, ref = _split_ref(text, repo, directory)
    if checkout is None:
        return BadInput(
            f'source "{text}" is not a release or an existing path',
            detail="It could be a git ref, but the current directory is not in a checkout.",
            hint="Run pgweigh in a PostgreSQL checkout, or name one with --repo DIR.",
        )
    repository = _git(checkout, "rev-parse", "--git-dir")
    if repository.status != 0:
        return BadInput(
            f'could not read "{checkout}" as a git repository',
            detail=process.tail(repository.errors),
        )
    return BadInput(
        f'source "{text}" is not a release, an existing path or a git ref',
        detail=f'There is no "{ref}" in {checkout}.',
        hint=_SOURCES,
    )


def _short_name(source: Source) -> str:
    if source.ref:
        return source.ref[:10] if re.fullmatch("[0-9a-f]{40}", source.ref) else source.ref
    name = Path(source.text).name
    return (_TARBALL.sub("", name) if source.kind == "tarball" else name) or source.text
