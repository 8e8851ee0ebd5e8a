"""The sensor on a Kubernetes node: one taint scope for each labelled pod."""
