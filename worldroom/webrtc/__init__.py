"""Links, their two channels, and ICE settings."""
