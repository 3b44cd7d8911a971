"""One build's sampled stacks for one step, summed by function."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

from pgweigh.model import Profile

Stack = tuple[str, ...]
_CLONE_SUFFIXES = re.compile(r"(\.(isra|part|constprop|cold|lto_priv|llvm|localalias)(\.\d+)?)+$")


class StackCounts:
    """Sample counts by function: those in the function itself, and those with its callees."""

    def __init__(self, stacks: Counter[Stack], exposure: float) -> None:
        self.stacks = stacks
        self.exposure = exposure
        """The samples that one second per execution would give."""
        self.samples = stacks.total()
        self.own: Counter[str] = Counter()
        self.total: Counter[str] = Counter()
        for stack, count in stacks.items():
            self.own[stack[-1]] += count
            for name in set(stack):
                self.total[name] += count

    def counts(self, with_callees: bool) -> Counter[str]:
        return self.total if with_callees else self.own


class SampledBuild(StackCounts):
    """The sum of a build's profile rounds."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self.rounds = [
            StackCounts(_folded(p), p.executions / p.seconds_per_sample) for p in profiles
        ]
        stacks: Counter[Stack] = Counter()
        for round_ in self.rounds:
            stacks.update(round_.stacks)
        super().__init__(stacks, sum(round_.exposure for round_ in self.rounds))
        self.callers: dict[str, Counter[str]] = defaultdict(Counter)
        for stack, count in stacks.items():
            # In a recursion, the outermost call says who asked for the work.
            outermost = dict(zip(reversed(stack), [*reversed(stack[:-1]), ""], strict=True))
            for name, caller in outermost.items():
                if caller:
                    self.callers[name][caller] += count

    def seconds_by_stack(self) -> dict[str, float]:
        return {";".join(stack): count / self.exposure for stack, count in self.stacks.items()}


def _folded(profile: Profile) -> Counter[Stack]:
    stacks: Counter[Stack] = Counter()
    for stack, count in profile.stacks.items():
        stacks[tuple(map(_source_name, stack.split(";")))] += count
    return stacks


@lru_cache(maxsize=2**16)
def _source_name(symbol: str) -> str:
    """Compilers clone functions under new names, and not alike in every build."""
    return _CLONE_SUFFIXES.sub("", symbol)
