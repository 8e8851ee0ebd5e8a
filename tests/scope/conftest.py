from tests.hooks.conftest import dotenv, key, own_user

__all__ = ["dotenv", "key", "own_user"]
