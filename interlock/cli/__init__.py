"""The command line: parse, call, print.

`entry` takes a hook past Typer. `app` lists the commands, and loads only the module of the one that
was named. Commands import their work late, so that `--help` and each other command start quickly. This
package may import any other, and none imports it.
"""
