"""pyprof: the database, and the reports and formats on top of it."""
