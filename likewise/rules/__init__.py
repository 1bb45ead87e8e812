"""What differs between two texts, by exact rules and word lists: numbers, denials, names and word order.

These files go into checkpoints and exports, so they import only NumPy and each other.
"""
