"""The generated model card, and publishing to the Hub."""
