"""Reading a host's settings from a file and the environment. See docs/configuration.md."""
