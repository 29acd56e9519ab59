"""Running a world from its room's chat. See docs/chat.md."""
