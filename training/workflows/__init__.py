"""What the commands that write a model do."""
