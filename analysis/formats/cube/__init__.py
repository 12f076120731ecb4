"""CUBE 4 profiles, which Score-P writes and Cube and Extra-P read."""
