"""The `spanwatch` program."""

import sys
from importlib.util import find_spec

from spanwatch_shared.console import prepare_process

_CLOUD_EXTRA = ("alembic", "amqtt", "cryptography", "prometheus_client", "skl2onnx", "streamlit", "tomli_w", "tqdm")


def main() -> None:
    prepare_process()
    if not all(map(find_spec, _CLOUD_EXTRA)):
        sys.exit(
            "Error: this install has only the edge agent, spanwatch-edge. The spanwatch command needs the cloud extra, "
            "spanwatch[cloud].\nIn the source folder, run: pip install '.[cloud]'"
        )
    from spanwatch_cloud.cli import commands

    commands(prog_name="spanwatch")


if __name__ == "__main__":
    main()
