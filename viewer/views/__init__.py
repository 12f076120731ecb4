"""What the page may ask. Each module serves one of its views."""
