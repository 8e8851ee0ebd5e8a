from tests.scope.conftest import dotenv, key, own_user

__all__ = ["dotenv", "key", "own_user"]
