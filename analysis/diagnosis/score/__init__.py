"""How large a trace of a run would be, which regions make it so, and what a filter would leave."""
