"""The `interlock` executable."""


def main() -> None:
    from interlock.cli.app import run

    run()
