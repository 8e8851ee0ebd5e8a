"""Secrets made at run time from a seed, so that the repository holds none."""

import random

from interlock.policy.catalog import load_catalog
from interlock.taint.samples import fill, sample


def make_secret(kind, seed=0):
    """A `bearer-token` has no prefix: it is a secret only after `Bearer ` or under a telling name."""
    return sample(load_catalog(), kind, random.Random(f"{kind}/{seed}"))


def make_dotenv(seed=0):
    """A dotenv file's text, and the secrets in it by name."""
    secrets = {
        "STRIPE_SECRET_KEY": make_secret("stripe-key", seed),
        "GITHUB_TOKEN": make_secret("github-token", seed),
        "DB_PASSWORD": fill("{alnum:24}", random.Random(f"password/{seed}")),
    }
    lines = ["APP_ENV=production", "DEBUG=0", *(f"{name}={value}" for name, value in secrets.items())]
    return "\n".join([*lines, "PORT=8080", ""]), secrets
