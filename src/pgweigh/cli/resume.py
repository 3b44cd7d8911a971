"""pgweigh resume"""

import functools

from pgweigh.cli import options
from pgweigh.cli.outcome import carry_out


def resume(
    directory: options.RunDirectory,
    report_format: options.ReportFormat = options.Format.text,
    fail_if_slower: options.FailIfSlower = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Go on after Ctrl-C, a crash or a reboot."""
    from pgweigh import api
    from pgweigh.bisect import is_bisection

    if is_bisection(directory):
        carry_out(functools.partial(api.resume_bisection, directory), report_format)
    work = functools.partial(api.resume, directory, scheduler=scheduler)
    carry_out(work, report_format, fail_if_slower)
