"""The machine: bundled data, the per-user folder, accounts, addresses and child processes.

It knows nothing of secrets or verdicts. The pure packages may not import it.
"""
