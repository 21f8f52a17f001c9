import pytest

import clipmatch


@pytest.fixture
def library(server, collection):
    with clipmatch.connect(server.address, collection=collection) as opened:
        yield opened


@pytest.fixture
def run(cli, server, collection):
    return lambda *arguments, **options: cli(
        *arguments, "--server", server.address, "--collection", collection, **options
    )
