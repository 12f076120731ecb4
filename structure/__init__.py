"""pystruct: functions, inline chains and lines, recovered from binaries."""
