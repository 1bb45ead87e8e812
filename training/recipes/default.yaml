# The co-attention bi-encoder with alignment evidence. Every setting has its default.
