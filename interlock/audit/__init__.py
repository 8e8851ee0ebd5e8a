"""What Interlock tells of its decisions: the audit log, alerts and metrics.

`trail` turns a session's decisions into `records`, which `log` chains, rotates and verifies. Read back,
they give each trip's fate (`fates`) and each secret's (`secrets`). `alerts` sends findings to the policy's
targets, and `metrics` serves Prometheus. All text arrives here scrubbed. This package writes the log and
the alert spool, reaches only addresses that the policy names, and judges nothing.
"""
