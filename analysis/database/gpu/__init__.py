"""The steps of a build that only GPU work needs."""
