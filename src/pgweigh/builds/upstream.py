"""The source of a release: from the cache, the system's apt mirror, or postgresql.org."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pgweigh import process
from pgweigh.builds import sources
from pgweigh.builds.cache import Entry, Record, Say, file_digest, newest_release, version_order
from pgweigh.builds.source_tree import SourceTree
from pgweigh.deadline import Deadline
from pgweigh.errors import BadInput, RunFailed

SITE = "https://ftp.postgresql.org/pub/source"
KNOWN_CHECKSUMS = {
    "13.16": "c9cbbb6129f02328204828066bb3785c00a85c8ca8fd329c2a8a53c1f5cd8865",
    "15.18": "11df0df97fe3ea4ba9a791faaf39cee1d2fe571e78885b5b55d8517d27c323b4",
    "17.12": "9cf136a703d8ee2f83465c43be4e9e8e7930c82b0bfba13be7e2537be769ac55",
    "18.6": "555610c24d53e4316da5b7d3fc25c279d96856d5e0e23ee308c328c5fa881d9f",
}
"""These can be taken from a mirror whose signature the system's keys are too old to check."""
_SUITES = {
    "debian": {13: ["bullseye"], 15: ["bookworm"], 17: ["trixie"], 18: ["sid", "testing"]},
    "ubuntu": {12: ["focal-updates"], 14: ["jammy-updates"], 16: ["noble-updates"]},
}
_APT_SECONDS = 180
_NETWORK_SECONDS = 30
_LARGEST_DOWNLOAD = 256 * 2**20


@dataclass(frozen=True)
class _Offer:
    version: str
    url: str
    sha256: str
    by_apt: bool = False


def release_source(release: str, say: Say) -> SourceTree:
    """`18` is the newest 18 that can be had; `18.4` is exactly that."""
    offers: list[_Offer] = []

    def look_up(wanted: str) -> str:
        say(f"looking for the source of PostgreSQL {wanted}")
        offers.append(_find(wanted))
        return offers[-1].version

    version = release
    if "." not in release:
        version = newest_release("source", release, lambda: look_up(release))

    def fill(directory: Path) -> Record:
        if not offers or offers[-1].version != version:
            look_up(version)
        say(f"downloading the source of PostgreSQL {version}")
        with tempfile.TemporaryDirectory() as downloads:
            tarball = Path(downloads, f"postgresql-{version}.tar.bz2")
            _download(offers[-1], tarball)
            return sources.unpack_source(tarball, directory)

    return sources.from_entry(Entry(f"source-{version}"), fill, version, say)


def _find(release: str) -> _Offer:
    site = os.environ.get("PGWEIGH_SOURCE_URL")
    reasons, unreachable = [], False
    finders: list[Callable[[str], _Offer]] = [functools.partial(_from_site, site or SITE)]
    for finder in finders if site else [_from_apt, *finders]:
        try:
            return finder(release)
        except (BadInput, RunFailed) as error:
            reasons.append(error.message)
            unreachable = isinstance(error, RunFailed)
    raise (RunFailed if unreachable else BadInput)(
        f"cannot get the source of PostgreSQL {release}",
        detail="\n".join(reasons),
        hint="Name another release, or a source tarball or git ref.",
    )


def _from_apt(release: str) -> _Offer:
    major = int(release.partition(".")[0])
    others = set()
    for mirror, suite in _apt_suites(major):
        offer = _ask_apt(f"deb-src {mirror} {suite} main", major)
        if not offer:
            offer = _ask_apt(f"deb-src [trusted=yes] {mirror} {suite} main", major)
            if not offer or KNOWN_CHECKSUMS.get(offer.version) != offer.sha256:
                continue
        if release in (offer.version, str(major)):
            return offer
        others.add(offer.version)
    raise BadInput(f"the system's apt mirror has {', '.join(sorted(others)) or 'none'}")


def _apt_suites(major: int) -> Iterator[tuple[str, str]]:
    if not shutil.which("apt-get"):
        return
    system: dict[str, str] = {}
    with contextlib.suppress(OSError):
        system = platform.freedesktop_os_release()
    suites = _SUITES.get(system.get("ID", ""), {})
    argv = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]
    for line in dict.fromkeys(process.run(argv, check=False).text.splitlines()):
        mirror, _, suite = line.partition(" ")
        if suite.endswith("-pgdg"):
            yield mirror, suite
        elif suite == system.get("VERSION_CODENAME") and suites:
            newer = suites[max(suites)] if major > max(suites) else []
            yield from ((mirror, other) for other in suites.get(major, newer))


def _ask_apt(source_line: str, major: int) -> _Offer | None:
    """Debian's source packages hold the upstream tarball. Nothing of the system's is changed."""
    with tempfile.TemporaryDirectory() as name:
        private = Path(name)
        (private / "lists/partial").mkdir(parents=True)
        (private / "sources.list").write_text(source_line + "\n")
        hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
        (private / "apt.conf").write_text("".join(f"#clear APT::Update::{h};\n" for h in hooks))
        apt = [
            "apt-get",
            f"-c={private}/apt.conf",
            f"-o=Dir::Etc::SourceList={private}/sources.list",
            "-o=Dir::Etc::SourceParts=/dev/null",
            f"-o=Dir::State::Lists={private}/lists",
            "-o=Dir::Cache::pkgcache=",
            "-o=Dir::Cache::srcpkgcache=",
            "-o=Acquire::AllowInsecureRepositories=false",
            f"-o=Acquire::http::Timeout={_NETWORK_SECONDS}",
        ]
        process.run([*apt, "update"], check=False, deadline=Deadline(_APT_SECONDS))
        query = [*apt, "source", "--print-uris", "--only-source", f"postgresql-{major}"]
        listing = process.run(query, cwd=private, check=False).text
    found = re.search(r"^'(\S+)' \S+_(\d+\.\d+)\.orig\.tar\.\w+ \d+ SHA256:(\w+)", listing, re.M)
    return _Offer(found[2], found[1], found[3], by_apt=True) if found else None


def _from_site(site: str, release: str) -> _Offer:
    site = site.rstrip("/")
    versions = re.findall(r"\bv(\d+\.\d+)/", _get(f"{site}/").decode(errors="replace"))
    matching = [v for v in versions if release in (v, v.partition(".")[0])]
    if not matching:
        raise BadInput(f"{site} has no release {release}")
    version = max(matching, key=version_order)
    url = f"{site}/v{version}/postgresql-{version}.tar.bz2"
    checksum = KNOWN_CHECKSUMS.get(version) or _get(f"{url}.sha256")[:64].decode(errors="replace")
    return _Offer(version, url, checksum)


def _get(url: str) -> bytes:
    import http.client
    import urllib.request

    try:
        with urllib.request.urlopen(url, timeout=_NETWORK_SECONDS) as response:
            return bytes(response.read(_LARGEST_DOWNLOAD))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise RunFailed(f"cannot download {url}: {error}", hint="Check the network.") from None


def _download(offer: _Offer, target: Path) -> None:
    if offer.by_apt:  # through apt, which knows the system's proxies and transports
        argv: process.Argv = ["/usr/lib/apt/apt-helper", "download-file", offer.url, target]
        process.run(argv, deadline=Deadline(10 * _APT_SECONDS))
    else:
        target.write_bytes(_get(offer.url))
    if (found := file_digest(target)) != offer.sha256:
        raise RunFailed(
            f"the source of PostgreSQL {offer.version} has the wrong checksum",
            detail=f"{offer.url} has SHA-256 {found}, not {offer.sha256}.",
            hint="Try again; if it persists, do not trust this mirror.",
        )
