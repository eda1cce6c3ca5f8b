"""The `spanwatch-edge` program."""

from spanwatch_shared.console import prepare_process


def main() -> None:
    prepare_process()
    from spanwatch_edge.cli import commands

    commands(prog_name="spanwatch-edge")


if __name__ == "__main__":
    main()
