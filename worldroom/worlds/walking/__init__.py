"""How a person moves."""
