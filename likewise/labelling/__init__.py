"""Asks for the answers that teach the most, and keeps them in a file."""
