"""What an enclosure's gateway holds, judged like any other call. Start at judge.py.

call.py cuts a request or a send into parts. streams.py opens what a body is packed in, and says how much of
it must wait for the next bytes. hosts.py says who may be reached at all, and replies.py learns the secrets
that come back. models.py says which requests are chats, and chats.py has hiding.py take their secrets out.
The steps that are shared with the sensor are in ../sockets.
"""
