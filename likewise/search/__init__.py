"""One text against many, and many against many."""
