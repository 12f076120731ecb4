"""GPU events: what pyrun passes to the back ends, and what the reader makes of their records."""
