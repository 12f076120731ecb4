"""Questions about folded call paths, whose values are microseconds."""


def is_subsequence(wanted, path):
    remaining = iter(path)
    return all(name in remaining for name in wanted)


def seconds_under(paths, *frames):
    """The time in paths that have these frames in this order, with or without others between."""
    return sum(value for path, value in paths.items() if is_subsequence(frames, path)) / 1e6


def share_under(paths, *frames):
    return seconds_under(paths, *frames) / seconds_under(paths)


def between(paths, first, last):
    """The distinct stretches of call path from one frame to another, both included."""
    return {path[path.index(first) : path.index(last) + 1] for path in paths if is_subsequence((first, last), path)}
