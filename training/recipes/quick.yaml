# The encoder stays as it is and only the probe is fitted: a usable matcher in seconds.
epochs: 0
freeze: encoder
co_attention: false
probe_pairs: 2000
