"""Job launchers: what they tell a rank, and how the ranks of one launch come to share a directory."""
