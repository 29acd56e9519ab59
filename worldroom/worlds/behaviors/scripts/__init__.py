"""A world's JavaScript behaviours, each in its own QuickJS inside wasmtime. See docs/scripts.md."""
