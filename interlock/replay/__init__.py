"""Score recorded sessions under any policy.

`plan` turns options into a job. `workers` share the sessions out, `judging` feeds each to the engine,
`scoring` reduces it to masked findings, and `results` adds those up and applies the gates.
`suggesting` searches the `changes` that findings ask for, for a policy that separates the labels. This
package reads traces and starts worker processes. It starts no server, and prints nothing.
"""
