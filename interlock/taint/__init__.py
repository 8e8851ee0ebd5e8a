"""What is secret: find the secrets in a result (extractor.py), and hold them (store.py).

A value is known by a vendor's format (formats.py, private_keys.py), by a pattern in the policy, or by where
it stands (places/). For the last, one table in values.py weighs its name, its place and its randomness, with
the exceptions in policies/catalog/vocabulary.yaml. Nothing here reads a clock, a file or a socket.
"""
