"""What a tool call would touch, worked out from its arguments alone.

`describe` is the way in. It gives a `Reach`: the call's paths, destinations and commands. `names` says what
the names of a tool and its arguments mean, and `shell` reads commands. `paths`, `hosts`, `addresses` and
`globs` give each place one spelling, and match it against a policy's patterns.

Where a call holds a secret, `credentials` (for arguments) and `logins` (for commands) cut it into `parts`,
each with its slot and its receivers. `runs` reads the programs that the catalog does not spell out.
`references` are bytes that a call names and does not hold.

The package is pure: it opens no file and runs nothing. What it knows of programs is in policies/catalog.
"""
