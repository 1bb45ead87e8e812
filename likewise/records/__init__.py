"""The pipeline of `dedupe` and `link`: records, candidates, named evidence, a judge, and then assign or cluster."""
