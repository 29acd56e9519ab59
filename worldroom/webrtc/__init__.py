"""Links, their two channels and voice slots, and ICE settings."""
