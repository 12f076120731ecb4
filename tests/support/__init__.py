"""What the tests share: building programs, and running the real commands on them."""
