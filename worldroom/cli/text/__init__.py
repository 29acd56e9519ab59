"""`join --text`: a world in plain lines, for a screen reader. See docs/text.md."""
