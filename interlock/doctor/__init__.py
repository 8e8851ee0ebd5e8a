"""`interlock doctor`: find out what works by trying it."""
