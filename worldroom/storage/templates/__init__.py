"""Templates: the cards, prefabs and scripts that a world starts with. See docs/templates.md."""
