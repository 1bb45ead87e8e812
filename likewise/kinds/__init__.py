"""The kinds of head: yes/no, graded and classes, each with its loss, its decision and its metrics.

These files go into checkpoints and exports, so they import only NumPy and each other.
"""
