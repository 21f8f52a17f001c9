"""`clipmatch serve`: some or all of the services behind one listener, until a signal stops them."""

import math
import re
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack

import grpc
import prometheus_client
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from clipmatch.descriptions import PICTURES, SPEECH, TEXT
from clipmatch.errors import InvalidInputError, PreconditionError
from clipmatch.rpc.channel import scoped_channel
from clipmatch.rpc.dialling import KEEPALIVE_MS, dial, host_of, is_loopback, read_setting
from clipmatch.server_settings import ServerSettings
from clipmatch_services.common.collection_names import checked_items, fits_any
from clipmatch_services.common.wiring import DESCRIBER, SERVICES
from clipmatch_services.hosting import auth, observability
from clipmatch_services.hosting.admission import Admission
from clipmatch_services.hosting.host import Host, new_server
from clipmatch_services.hosting.interceptor import Layer, logger
from clipmatch_services.hosting.stalls import StallWatch

_CALLS = {"gateway": ("segmentation", "features", "index", "matching"), "matching": ("features", "index")}
_SPARE_THREADS = 64  # so that health checks and refusals never wait
_LISTENER_OPTIONS = [
    ("grpc.so_reuseport", 0),  # a second server on the port must fail, not take half of the calls
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_connection_age_ms", 120_000),  # callers then look the name up again, and find new replicas
]


def serve(names: list[str], settings: ServerSettings) -> None:
    names = list(dict.fromkeys(names or SERVICES))
    check(names, settings)
    grants = auth.read_grants(settings.tokens) if settings.tokens else {}
    service_token = auth.read_service_token(settings.service_token_file) if settings.service_token_file else ""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    observability.log_json_lines()

    with ExitStack() as cleanup:
        # The describer has the certificate of the other features replicas, so that it needs no new one.
        authorities = {DESCRIBER: (settings.features or "").split(",")[0].strip()}
        remote = {
            name: _remote(
                cleanup.enter_context(dial(address, settings.tls_ca, authorities.get(name, ""))), service_token
            )
            for name, address in _elsewhere(settings).items()
        }
        # A group has the certificate of the other index replicas, so that a new group needs no new certificate.
        authority = (settings.index or "").split(",")[0].strip()
        groups = {
            group: _remote(cleanup.enter_context(dial(address, settings.tls_ca, authority)), service_token)
            for group, address in _index_groups(settings).items()
        }
        host = Host(
            settings.library or "",
            settings.model_folder,
            remote=remote,
            layers=[observability.monitored],
            peers=settings.peers,
            scratch_bytes=_scratch_bytes(settings.scratch),
            index_groups=groups,
            serves=_served(settings),
            models=_models(settings),
            concurrency=settings.concurrency,
        )
        cleanup.enter_context(host)
        handlers = [handler for name in names for handler in host.start(name).handlers]
        admission = Admission(settings.concurrency, [*names, "peer"] if settings.peers else names)
        stalls = StallWatch(settings.idle_seconds, stopped := threading.Event())
        cleanup.callback(stopped.set)
        layers: list[Layer] = [observability.monitored, stalls, auth.Guard(grants, service_token), admission]
        server = new_server(handlers, layers, _LISTENER_OPTIONS, admission.capacity + _SPARE_THREADS)
        state = _describe(server, [handler.service_name() for handler in handlers])
        ports = {"listen": _listen(server, settings.listen, _credentials(settings), cleanup)}
        ports |= _listen_for_monitors(settings, state, cleanup)
        logger.info("serving", extra={"fields": {"services": names, **ports}})

        while not stop.wait(0.2):  # a signal that lands on another thread is handled only when this one wakes
            pass
        logger.info("draining")
        state.enter_graceful_shutdown()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)  # a second signal does not wait
        # The private sockets stay open meanwhile, as calls that are under way still need them.
        server.stop(settings.drain_seconds).wait()


def _elsewhere(settings: ServerSettings) -> dict[str, str]:
    return {name: address for name in (*_CALLS["gateway"], DESCRIBER) if (address := getattr(settings, name))}


def _models(settings: ServerSettings) -> dict[str, str]:
    named = {PICTURES: settings.picture_model, SPEECH: settings.speech_model, TEXT: settings.text_model}
    return {source: name for source, name in named.items() if name}


def _index_groups(settings: ServerSettings) -> dict[str, str]:
    """The address for each selector."""
    groups: dict[str, str] = {}
    for given in settings.index_group or ():
        selector, _, address = given.partition("=")
        if not (selector.strip(", ") and address):
            raise InvalidInputError(f"Write --index-group as in 'tv-2026*=localhost:50056', and not as {given!r}.")
        if groups.setdefault(",".join(checked_items(selector)), address) != address:
            raise InvalidInputError(f"--index-group has {selector} twice. List its replicas with commas.")
    return groups


def _served(settings: ServerSettings) -> Callable[[str], bool]:
    """A process that sends a group's calls elsewhere has no use for its collections either."""
    own = checked_items(settings.collections)
    selectors = filter(None, [settings.except_collections, *_index_groups(settings)])
    others = [item for selector in selectors for item in checked_items(selector)]
    return lambda name: fits_any(name, own) and not fits_any(name, others)


def _scratch_bytes(size: str | None) -> float:
    """Reads a size as Kubernetes writes it."""
    if size is None:
        return math.inf
    if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])(i?))?B?", size.strip(), re.IGNORECASE)):
        raise InvalidInputError(f"Write --scratch as a size, such as 500Mi or 100Gi, and not as {size!r}.")
    power = " KMGT".index((parts[2] or " ").upper())
    return float(parts[1]) * (1024.0 if parts[3] else 1000.0) ** power


def _remote(channel: grpc.Channel, token: str) -> grpc.Channel:
    return scoped_channel(lambda: channel, token)


def check(names: list[str], settings: ServerSettings) -> None:
    """Refuses settings that are unsafe or incomplete."""
    if unknown := set(names) - set(SERVICES):
        raise InvalidInputError(f"There is no service {min(unknown)!r}; choose from {', '.join(SERVICES)}.")
    elsewhere = _elsewhere(settings)
    for name in names:
        if missing := [f"--{each}" for each in _CALLS.get(name, ()) if each not in names and each not in elsewhere]:
            raise InvalidInputError(f"The {name} service calls others; give their addresses: {', '.join(missing)}.")
    if settings.peers and "gateway" not in names:
        raise InvalidInputError("--peers is for the gateway.")
    if settings.concurrency < 1:
        raise InvalidInputError("--concurrency must be at least 1.")
    if not settings.idle_seconds > 0:
        raise InvalidInputError("--idle-seconds must be above 0.")
    if bool(settings.tls_cert) != bool(settings.tls_key):
        raise InvalidInputError("--tls-cert and --tls-key go together.")
    token_option, token = (
        ("--tokens", settings.tokens) if "gateway" in names else ("--service-token-file", settings.service_token_file)
    )
    if not is_loopback(settings.listen) and not (settings.tls_cert and token):
        raise InvalidInputError(f"Any address but loopback needs --tls-cert, --tls-key and {token_option}.")
    if "gateway" in names and settings.service_token_file and not settings.tokens:
        raise InvalidInputError("A gateway with a service token needs --tokens too, or no user could call it.")
    called = [*elsewhere.values(), *_index_groups(settings).values()]
    addresses = [address.strip() for replicas in called for address in replicas.split(",")]
    if not settings.service_token_file and not all(map(is_loopback, addresses)):
        raise InvalidInputError("A service at any address but loopback needs --service-token-file.")


def _describe(server: grpc.Server, services: list[str]) -> health.HealthServicer:
    state = health.HealthServicer()
    for service in services:
        state.set(service, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(state, server)
    reflection.enable_server_reflection([*services, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    return state


def _credentials(settings: ServerSettings) -> grpc.ServerCredentials | None:
    if not (settings.tls_cert and settings.tls_key):
        return None
    return grpc.ssl_server_credentials([(read_setting(settings.tls_key), read_setting(settings.tls_cert))])


def _listen(server: grpc.Server, address: str, credentials: grpc.ServerCredentials | None, cleanup: ExitStack) -> str:
    """Starts the server, and returns its address with the port that 0 stood for."""
    host_of(address)
    try:
        port = server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
    except RuntimeError:
        also = ", and that the certificate and key are a PEM pair" if credentials else ""
        raise PreconditionError(
            f"Cannot listen on {address}; check that it is free and this machine's{also}."
        ) from None
    server.start()
    cleanup.callback(lambda: server.stop(None).wait())
    return f"{address.rpartition(':')[0]}:{port}"


def _listen_for_monitors(settings: ServerSettings, state: health.HealthServicer, cleanup: ExitStack) -> dict[str, str]:
    """Neither port tells anything of the library, so neither needs TLS or a token."""
    addresses = {}
    if settings.health_listen:
        probes = new_server([], [], _LISTENER_OPTIONS, _SPARE_THREADS)
        health_pb2_grpc.add_HealthServicer_to_server(state, probes)
        addresses["health_listen"] = _listen(probes, settings.health_listen, None, cleanup)
    if address := settings.metrics_listen:
        host, _, port = address.rpartition(":")
        try:
            metrics, _ = prometheus_client.start_http_server(addr=host_of(address), port=int(port))
        except OSError as error:
            raise PreconditionError(f"Cannot listen on {address}: {error.strerror}.") from None
        cleanup.callback(metrics.shutdown)
        addresses["metrics_listen"] = f"{host}:{metrics.server_port}"
    return addresses
