"""`python -m spanwatch_dashboard DATA`, which `serve` runs."""

import socket
import sys
import threading
import time
from pathlib import Path

from spanwatch_shared.console import prepare_process


def main(data: Path) -> None:
    prepare_process()
    import streamlit as st
    from starlette.middleware import Middleware

    from spanwatch_cloud.broker.certificates import certificate_files
    from spanwatch_cloud.settings import DataFolder
    from spanwatch_cloud.store.database import open_store
    from spanwatch_dashboard.app import draw
    from spanwatch_dashboard.gate import Gate, cookie_name

    folder = DataFolder(data)
    settings, store = folder.settings(), open_store(folder)
    cookie = cookie_name(store)

    def page() -> None:
        draw(store, cookie)

    options = {
        "server.address": settings.listen_address,
        "server.port": settings.http_port,
        "server.headless": True,
        "server.fileWatcherType": "none",
        "browser.serverAddress": settings.host or settings.local_address,
        "browser.gatherUsageStats": False,
        "logger.hideWelcomeMessage": True,  # printing it looks up the machine's public address
        "logger.level": "warning",
        "client.showErrorDetails": "none",
        "client.showErrorLinks": False,
        "client.toolbarMode": "minimal",
        "global.developmentMode": False,
        "theme.primaryColor": "#c2410c",
    }
    if settings.tls:
        certificate, key = certificate_files(folder, settings, "dashboard")
        options |= {"server.sslCertFile": str(certificate), "server.sslKeyFile": str(key)}
    threading.Thread(target=_announce, args=[settings.local_address, settings.http_port], daemon=True).start()
    st.App(page, middleware=[Middleware(Gate, store, settings, cookie)]).run(config=options)


def _announce(address: str, port: int) -> None:
    while True:
        try:
            socket.create_connection((address, port), 1).close()
        except OSError:
            time.sleep(0.1)
        else:
            print("ready", flush=True)
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]))
