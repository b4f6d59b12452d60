"""Questions asked of an Index, over two meanings of lineage.

The current edges are in `edges`. What ran is followed backwards in `flow`, and forwards in `reach`.
"""
