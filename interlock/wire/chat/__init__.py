"""The APIs of models: Anthropic's, OpenAI's two, Google's, Bedrock's, and those that copy them.

requests.py cuts a request into its messages, and says who wrote what. replies.py takes the framing off a
reply's events, and finds the text that continues from one event to the next.
"""
