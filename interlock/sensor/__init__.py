"""The kernel plane: it turns what watched processes send and open into events, and enforces the decisions.

`loader` is the root process that runs bpf/, and the rest is its client. Records come over `link`, `sensor`
hands them to each tree's watch in `guard`, and `traffic` makes events of them. `table` gives the kernel the
secrets to hold. `launcher` starts a server under it, and `pods` serves `sensor --pods`.
"""
