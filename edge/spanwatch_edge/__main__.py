"""The `spanwatch-edge` program."""

from spanwatch_shared.console import run_program


def main() -> None:
    run_program("spanwatch-edge", "spanwatch_edge.cli")


if __name__ == "__main__":
    main()
