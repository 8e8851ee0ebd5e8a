"""Everything a person or a CI system reads: findings, lint results, replay reports and pages.

It decides nothing. What it is given is already masked, and it keeps other people's text from acting on
a terminal (`text`) or in a page (`page`).
"""
