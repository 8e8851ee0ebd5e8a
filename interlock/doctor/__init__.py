"""`interlock doctor`: find out what works by trying it.

It writes in the per-user folder, starts the policy's servers, and leaks a made-up secret to a loopback
listener of its own. Each trial gives a `Check`, which names the fix if it fails.
"""
