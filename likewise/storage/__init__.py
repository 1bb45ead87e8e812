"""Saved folders and files: their layouts, and writes that are whole or nothing."""
