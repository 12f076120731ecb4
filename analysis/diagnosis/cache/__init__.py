"""What a simulation of the cache says about a program."""
