"""From files as people save them to one table of pairs, and back to files."""
