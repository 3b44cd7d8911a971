"""The site of a queue or a history: static files that can be served from anywhere."""

from pgweigh.report.site.updating import write_site

__all__ = ["write_site"]
