# What every policy is laid over: block proven leaks and what cannot be read, and leave every guard rule off.
version: 1
enforcement: block
fail_closed: true
on_unchecked: block
protect_self: true
untrusted_origins:
  tool_results: true
trifecta:
  leg_ttl: 30m
  decay_after_calls: 32
  content_bind_min_len: 16
  max_decode_depth: 32
