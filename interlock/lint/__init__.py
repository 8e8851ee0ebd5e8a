"""Find faults in a policy, and explain each rule.

`linter` lists the checks, which are functions in `openings`, `slips` and `dead_entries`. A new one
needs a line there, and an explanation in lint_rules.yaml whose examples the tests run. This package
reads policies and asks git what has changed. It prints nothing.
"""
