"""What one file may ask of us. Each limit is checked before the work that it bounds."""

MIB = 1024 * 1024

MAX_MODEL_BYTES = 200 * MIB
MAX_SIDE_FILES = 10_000
MAX_EXPANDED_BYTES = 512 * MIB
"""Of all meshopt streams together, and again of all accessors that have no buffer view."""

MAX_JSON_BYTES = 16 * MIB
"""Long data URIs aside: they cost only their size, while other JSON swells when parsed."""
MAX_JSON_CONTAINERS = 1_000_000
MAX_JSON_DEPTH = 64

MAX_NODES = 100_000
MAX_NODE_DEPTH = 500
"""Viewers walk the tree by recursion."""
MAX_PRIMITIVES = 100_000
MAX_INSTANCES = 500_000
MAX_TRIANGLES = 5_000_000
"""As drawn: a mesh counts once for each node and instance that uses it."""
MAX_VERTICES = 3 * MAX_TRIANGLES
MAX_SPARSE_ELEMENTS = MAX_VERTICES
"""A sparse accessor of any length takes a few bytes to declare."""

MAX_SCENE_PIXELS = 512 * MIB
"""The viewer shows no scene with more."""

MAX_COORDINATE_M = 8000.0
"""Poses on the wire reach a little further than this."""
