"""The functions whose machine code differs between two builds, and where to watch for them."""

from __future__ import annotations

import itertools
import platform
import re
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from pgweigh import hardware
from pgweigh.builds import Build, BuildPlan, parts
from pgweigh.builds.link_kit import objects_in
from pgweigh.builds.linking import same_bytes
from pgweigh.builds.machine_code import same_file
from pgweigh.builds.source_tree import SourceTree
from pgweigh.coverage.binaries import function_addresses, functions_at, installed
from pgweigh.coverage.edits import Edits, find_edits
from pgweigh.coverage.objects import Instruction, function_of, read_object, same_code

Site = tuple[str, int]
"""The server or a module, and an address in it."""

_BRANCH = re.compile(r"call|j[^m]")
_MOST_BRANCHES = 3000
_MOST_LOOKED_UP = 300_000


@dataclass
class Change:
    sites: dict[str, list[Site]] = field(default_factory=lambda: defaultdict(list))
    """By changed function, instructions of which one runs whenever it does."""
    branches: dict[str, list[Site]] = field(default_factory=dict)
    """Both ways from each conditional jump in them, under names like `function+offset`."""
    incidental: set[str] = field(default_factory=set)
    """The functions that differ only since they inline or call one that the patch edits."""
    edited: set[str] = field(default_factory=set)
    """Those whose own text differs, and not only a macro or a type that they use."""
    files: set[str] = field(default_factory=set)
    """The names of the C files that hold them."""
    untraceable: list[str] = field(default_factory=list)
    """Other changes to the server, such as to a table's values or a catalog script."""
    catalogs: list[str] = field(default_factory=list)
    """Those with other indexes or TOAST tables, so that unchanged code writes more or less."""

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(sorted(self.sites.keys() - self.incidental))

    @property
    def binaries(self) -> set[str]:
        return {binary for sites in self.sites.values() for binary, _ in sites}


@dataclass
class _Difference:
    """Between two versions of one object file."""

    binary: str
    source: str
    code: dict[str, list[Instruction]]
    """All symbols of each function that differs."""
    data: list[str]


def find_change(before: tuple[BuildPlan, Build], after: tuple[BuildPlan, Build]) -> Change | None:
    """None unless both were compiled alike, from sources that differ by no more than a patch."""
    (old_plan, old), (new_plan, new) = before, after
    if not (old_plan.compiled and new_plan.compiled and old.link_kit and new.link_kit):
        return None
    old_source, new_source = old_plan.compiled.source, new_plan.compiled.source
    recipe = new_plan.compiled.recipe
    if (
        platform.machine() != "x86_64"
        or old_plan.compiled.recipe.key != recipe.key
        or re.search(r"-flto|b_lto", " ".join([recipe.cflags, *recipe.arguments()]))
        or not parts.differ_by_a_patch(old_source, new_source)
    ):
        return None
    edits = find_edits(parts.versions(old_source, new_source))
    differences = list(_differences(old.link_kit, new.link_kit, edits))
    change = Change(untraceable=list(_catalog_changes(old_source, new_source)))
    change.edited = set(edits.functions)
    change.catalogs = list(_redeclared_catalogs(old_source, new_source))
    change.untraceable += [name for difference in differences for name in difference.data]
    for binary in {difference.binary for difference in differences if difference.code}:
        own = [each for each in differences if each.binary == binary and each.code]
        _locate(change, installed(new, binary), own, edits)
    if not (change.sites or change.untraceable) and edits.change_code:
        # What the comparison is blind to, such as which function a table points to.
        binaries = sorted({difference.binary for difference in differences})
        change.untraceable += [
            name for name in binaries if not same_file(installed(old, name), installed(new, name))
        ]
    return change


def _differences(old_kit: Path, new_kit: Path, edits: Edits) -> Iterator[_Difference]:
    owners = objects_in(new_kit)

    def compare(path: Path) -> _Difference:
        old, new = read_object(old_kit / path), read_object(new_kit / path)
        earlier = old.symbols_by_function()
        code: dict[str, list[Instruction]] = {}
        for name, symbols in new.symbols_by_function().items():
            before = [each for symbol in earlier.get(name, ()) for each in old.code[symbol]]
            after = [each for symbol in symbols for each in new.code[symbol]]
            if not same_code(before, after, edits.moved_lines):
                code |= {symbol: new.code[symbol] for symbol in symbols}
        # A table that grows has new entries, for new code.
        data = [
            name
            for name, values in new.data.items()
            if sorted(values) != sorted(old.data[name])
            and sorted(map(len, values)) == sorted(map(len, old.data[name]))
        ]
        return _Difference(owners[path], new.source, code, data)

    paths = [path for path in sorted(owners) if not same_bytes(old_kit / path, new_kit / path)]
    with ThreadPoolExecutor(hardware.usable_cpus()) as pool:
        yield from pool.map(compare, paths)


def _locate(change: Change, binary: Path, differences: list[_Difference], edits: Edits) -> None:
    known = function_addresses(binary)
    instructions: dict[int, str] = {}
    for difference in differences:
        for symbol, code in difference.code.items():
            start = known.get((difference.source, symbol)) or known.get(("", symbol))
            if start and ".cold" not in symbol:  # an archive's member may not be linked at all
                change.sites[function_of(symbol)].append((binary.name, start))
                change.files.add(difference.source)
                instructions |= {start + each.offset: each.text for each in code}
                for offset in _ways(symbol, code) if len(change.branches) < _MOST_BRANCHES else ():
                    change.branches[f"{symbol}+{offset}"] = [(binary.name, start + offset)]
    inlined: dict[str, list[int]] = defaultdict(list)
    hosts = set()
    if edits.functions and len(instructions) <= _MOST_LOOKED_UP:
        for address, (*inner, outer) in functions_at(binary, instructions).items():
            for name in edits.functions.keys() & inner:
                inlined[name].append(address)
                if edits.functions[name].endswith(".c"):
                    hosts.add(function_of(outer))
    for name, addresses in inlined.items():
        # The compiler may move other instructions to where they run although the function does not.
        branches = [address for address in addresses if _BRANCH.match(instructions[address])]
        change.sites[name] += [(binary.name, address) for address in branches or addresses]
    if not edits.elsewhere:
        edited = {Path(path).name for name, path in edits.functions.items() if name in change.sites}
        beside = (each.code for each in differences if each.source in edited)
        hosts.update(function_of(symbol) for code in beside for symbol in code)
    change.incidental |= hosts - edits.functions.keys()


def _ways(symbol: str, code: list[Instruction]) -> Iterator[int]:
    for jump, following in itertools.pairwise(code):
        if found := re.fullmatch(rf"j[^m]\w* +{re.escape(symbol)}\+0x(\w+)", jump.text):
            yield from (following.offset, int(found[1], 16))


def _redeclared_catalogs(before: SourceTree, after: SourceTree) -> Iterator[str]:
    declarations = re.compile(rb"^DECLARE_\w*(?:INDEX|TOAST).*", re.MULTILINE)
    for path, file in before.files.items():
        if after.files.get(path, file) != file and path.startswith("src/include/catalog/"):
            old, new = (
                declarations.findall(source.read(path) or b"") for source in (before, after)
            )
            if old != new:
                yield Path(path).stem


def _catalog_changes(before: SourceTree, after: SourceTree) -> Iterator[str]:
    """Installed scripts and catalog data in which a line was changed, and not just added."""
    installed_text = re.compile(
        r"src/(include/catalog/.*\.dat|backend/.*\.sql)|contrib/[^/]+/[^/]+\.sql"
    )
    for path, file in before.files.items():
        if after.files.get(path, file) != file and installed_text.fullmatch(path):
            old, new = (set((source.read(path) or b"").splitlines()) for source in (before, after))
            if any(not line.lstrip().startswith((b"#", b"--", b"*", b"/*")) for line in old - new):
                yield Path(path).name
