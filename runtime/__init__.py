"""pyrun, the measurement directory, and its reader."""
