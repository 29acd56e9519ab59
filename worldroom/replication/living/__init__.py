"""The host's side of behaviours: their senses, rights, seats and saving."""
