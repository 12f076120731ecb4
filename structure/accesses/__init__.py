"""Works out from machine code how the address of each memory access moves from one iteration to the next."""
