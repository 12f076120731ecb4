"""Says what to fix first. docs/findings.md has the rules, their thresholds and their gains."""
