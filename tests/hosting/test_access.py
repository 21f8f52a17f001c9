"""TLS, tokens and safe defaults."""

import socket
from types import SimpleNamespace

import grpc
import pytest
import trustme
from benchmarks.cluster import Server, free_addresses
from grpc_health.v1 import health_pb2, health_pb2_grpc

import clipmatch
from clipmatch import errors
from clipmatch.rpc.channel import scoped_channel
from clipmatch.rpc.dialling import dial
from clipmatch.server_settings import ServerSettings
from clipmatch.v1 import gateway_pb2, gateway_pb2_grpc, index_pb2_grpc
from clipmatch.v1.media_pb2 import Upload
from clipmatch_services.hosting import serve
from clipmatch_services.hosting.auth import Grant, read_grants

WRITER, READER, SERVICE = "w" * 20, "r" * 20, "s" * 20
TOKENS = f"""
[ingest]
token = "{WRITER}"
access = "write"
collections = ["news"]

[monitor]
token = "{READER}"
access = "read"
collections = ["news", "default"]
"""


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "pair")
    (folder / "tokens").write_text(TOKENS)
    (folder / "service").write_text(SERVICE + "\n")
    files = {
        "tls-cert": "pair",
        "tls-key": "pair",
        "tokens": "tokens",
        "service-token-file": "service",
        "library": "lib",
    }
    [health] = free_addresses(1)
    options = [f"--{option}={folder / name}" for option, name in files.items()]
    with Server(folder / "log", *options, "--health-listen", health) as server:
        yield SimpleNamespace(
            server=server,
            health=health,
            ca=folder / "ca",
            connect=lambda token, collection="news": clipmatch.connect(
                server.address, token=token, collection=collection, tls_ca=folder / "ca", retries=0
            ),
        )


def code_of(call):
    with pytest.raises(grpc.RpcError) as raised:
        call()
    return raised.value.code().name


def test_a_token_has_only_its_own_rights(secure, media):
    with secure.connect(WRITER) as writer, secure.connect(READER) as reader:
        name = writer.add(media.monday).name
        assert [match.video for match in reader.search(media.spot)] == [name]
        for write in (lambda: reader.add(media.spot), lambda: reader.remove(name), lambda: reader.update(name)):
            with pytest.raises(errors.PermissionDeniedError, match="read-only"):
                write()
    for other in ("", "sport"):
        with secure.connect(WRITER, other) as writer:
            for read in (writer.videos(), writer.search(media.spot)):
                with pytest.raises(errors.PermissionDeniedError, match="other collections"):
                    list(read)
    assert WRITER not in secure.server.log.read_text()


@pytest.mark.parametrize("token", ["", "x" * 20])
def test_a_stranger_is_refused(secure, token):
    with secure.connect(token) as library, pytest.raises(errors.UnauthenticatedError):
        library.status()


def test_a_plain_client_is_told_of_tls_but_not_if_nothing_listens(secure):
    for address, names_tls in ((secure.server.address, True), (free_addresses(1)[0], False)):
        with clipmatch.connect(address, retries=0) as library, pytest.raises(errors.UnavailableError) as raised:
            library.status()
        assert ("--tls-ca" in str(raised.value)) == names_tls, raised.value


def test_only_the_service_token_opens_the_services_behind_the_gateway(secure):
    with dial(secure.server.address, secure.ca) as channel:

        def scan(token):
            return index_pb2_grpc.IndexServiceStub(scoped_channel(lambda: channel, token)).ListVideos(
                gateway_pb2.ListVideosRequest()
            )

        assert code_of(lambda: scan("")) == "UNAUTHENTICATED"
        assert code_of(lambda: scan(WRITER)) == "PERMISSION_DENIED"
        assert not scan(SERVICE).videos


def test_replicas_may_have_the_certificate_of_another_address(secure):
    def check(**options):
        with dial(secure.server.address.replace("127.0.0.1", "localhost"), secure.ca, **options) as channel:
            return health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status

    assert code_of(check) == "UNAVAILABLE"
    assert check(authority=secure.server.address) == 1


def test_the_port_for_probes_serves_health_alone(secure):
    with dial(secure.health) as channel:
        assert health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1
        gateway = gateway_pb2_grpc.GatewayServiceStub(channel)
        assert code_of(lambda: gateway.ListVideos(gateway_pb2.ListVideosRequest())) == "UNIMPLEMENTED"


def test_a_server_opens_no_path_that_a_caller_names(server, media):
    requests = [
        gateway_pb2.FindShotsRequest(options={}),
        gateway_pb2.FindShotsRequest(upload=Upload(path=str(media.spot))),
    ]
    with dial(server.address) as channel:
        responses = gateway_pb2_grpc.GatewayServiceStub(channel).FindShots(iter(requests))
        assert code_of(lambda: list(responses)) == "PERMISSION_DENIED"


def test_what_a_web_page_can_send_gets_nothing(server):
    with dial(server.address) as channel:
        listing = gateway_pb2_grpc.GatewayServiceStub(channel).ListVideos
        from_page = [("origin", "https://example.com")]
        assert code_of(lambda: listing(gateway_pb2.ListVideosRequest(), metadata=from_page)) == "PERMISSION_DENIED"
    with socket.create_connection(server.address.split(":"), timeout=30) as plain:
        plain.sendall(b"POST /clipmatch.v1.GatewayService/ListVideos HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert b"HTTP/" not in plain.recv(1000)[:5]


@pytest.mark.parametrize(
    ("names", "settings", "remedy"),
    [
        (["features"], {"listen": "0.0.0.0:1"}, "--tls-cert"),
        (["features"], {"listen": "[::]:1", "tls_cert": "c", "tls_key": "k"}, "--service-token-file"),
        (serve.SERVICES, {"listen": "0.0.0.0:1", "tokens": "t"}, "--tls-cert"),
        (serve.SERVICES, {"listen": "0.0.0.0:1", "tls_cert": "c", "tls_key": "k"}, "--tokens"),
        (["matching"], {"features": "localhost:1", "index": "index.example:1"}, "--service-token-file"),
        (["matching"], {}, "--index"),
        (["features"], {"index_group": ["tv-*"]}, "Write --index-group"),
        (["features"], {"index_group": ["tv-*=index.example:1"]}, "--service-token-file"),
        (["features"], {"idle_seconds": 0}, "--idle-seconds"),
        (["indexer"], {}, "choose from"),
    ],
)
def test_unsafe_or_incomplete_settings_are_refused(names, settings, remedy):
    with pytest.raises(errors.InvalidInputError, match=remedy):
        serve.check(list(names), ServerSettings(**settings))


def test_a_tokens_file_may_come_from_windows(tmp_path):
    (tmp_path / "tokens").write_text(TOKENS, "utf-8-sig", newline="\r\n")
    assert read_grants(tmp_path / "tokens")[WRITER] == Grant(True, frozenset({"news"}))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "token",
        TOKENS.replace(WRITER, "short"),
        TOKENS.replace(WRITER, READER),
        TOKENS.replace('["news"]', '"news"'),
    ],
)
def test_a_faulty_tokens_file_is_refused_rather_than_ignored(tmp_path, text):
    (tmp_path / "tokens").write_text(text)
    with pytest.raises(errors.InvalidInputError, match=str(tmp_path)):
        read_grants(tmp_path / "tokens")
