"""Job records, from accounting, files, archives and ExaMon."""
