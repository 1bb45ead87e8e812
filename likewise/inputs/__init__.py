"""From token ids to the rows that an encoder reads, and from its states back to texts.

These files go into checkpoints and exports, so they import only NumPy and each other.
"""
