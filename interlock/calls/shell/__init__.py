"""What a shell command would run, read, write and contact. Nothing is run, and unknown means opaque.

    parsing      text to a syntax tree
    analysis     the way in: walks the statements, pipes and redirections
    expansion    nodes to `words`, with `certainty` to say how far a computed one can be relied on
    invocation   one simple command, whose arguments get their roles from `programs`
    files        the roles that name files; `network` has those that name hosts and credentials
    flow         the bytes of files and variables, followed to the programs that send them

Each writes what it finds to one `Effects`, which also counts the steps, so that no script takes long.
`git`, `languages` and `selection` hold what is particular to some programs.
"""
