"""An application, as its server's log or pg_stat_statements shows it."""
