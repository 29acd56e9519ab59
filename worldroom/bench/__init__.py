"""`worldroom bench`: a crowd in a real host, and what it is compared with."""
