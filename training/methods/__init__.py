"""The training methods of the two studies, one to a file."""
