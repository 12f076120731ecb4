"""Numbers the runs of a project. pyrun imports `register`, `project` and `revision`, so those import little."""
