"""Scripts that make the data files which likewise ships."""
