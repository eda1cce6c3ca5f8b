import pytest

from tests.support.client import Client


@pytest.fixture(params=["embedded", "mosquitto"])
def broker_site(request, site):
    """With each broker in turn."""
    return site.set_up_tls() if request.param == "mosquitto" else site


@pytest.fixture
def connect():
    clients = []

    def make(config, **options):
        clients.append(Client(config, **options))
        return clients[-1]

    yield make
    for client in clients:
        client.close()
