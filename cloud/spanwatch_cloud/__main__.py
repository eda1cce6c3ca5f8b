"""The `spanwatch` program."""

import sys
from importlib.util import find_spec

from spanwatch_shared.console import run_program

_CLOUD_EXTRA = ("alembic", "amqtt", "cryptography", "prometheus_client", "sklearn", "streamlit", "tomli_w", "tqdm")


def main() -> None:
    if not all(map(find_spec, _CLOUD_EXTRA)):
        sys.exit(
            "Error: the spanwatch command needs the cloud extra, spanwatch[cloud].\n"
            "In the source folder, run: pip install '.[cloud]'"
        )
    run_program("spanwatch", "spanwatch_cloud.cli")


if __name__ == "__main__":
    main()
