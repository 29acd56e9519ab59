"""What a file means to the rules, as docs/meaning.md sets out.

`colliders` reads the physics extensions, `looks` chooses the meshes that stand in for them, and
`solids` makes triangles of both. `movers` and `routes` find what moves, and `places` where people
start, sit and follow links. viewer/src/world/meaning has the same rules for what is solid.
"""
