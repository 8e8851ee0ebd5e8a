"""Load, merge and validate policies, and read the bundled catalog.

A file goes through `syntax` (text to a `tree` that remembers where each value was written), `schema`
(validation), `resolve` (units and paths) and `layers` (`extends` and merging). `constraints` then
checks the merged whole. `loader` and `catalog` are the public way in. This package reads files, and
writes none.
"""
