"""What every layer above needs to know about text: Unicode's normal forms, and the words in a name.

It is pure, and imports only from `model`.
"""
