"""Whether a secret's bytes moved. Start at matcher.py, or at stream.py for a socket.

unwrap.py takes the layers off a message (layers.py, escapes.py, containers.py), and index.py searches each
for runs of a held secret. pieces.py weighs a run, evidence.py joins those that were cut up, and ledger.py
says when they are proof. binding.py asks the same of untrusted text, which history.py remembers.

Nothing here reads a clock, a file or a socket, and caps count work, so a replay gets the same answers.
"""
