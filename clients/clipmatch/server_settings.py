"""The options of `clipmatch serve`, which the services' package carries out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

_SHARDS = "Shards"
_DESCRIBE = "Describing"


def _option(name: str, metavar: str, text: str, panel: str | None = None) -> Any:
    variable = "CLIPMATCH_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", metavar=metavar, help=text, envvar=variable, rich_help_panel=panel)


def _elsewhere(service: str) -> Any:
    text = f"The {service} service, if it runs elsewhere. A DNS name or a list with commas gives several replicas."
    return _option(service, "HOST:PORT", text, "Other services")


def _model(name: str, source: str) -> Any:
    text = f"The model that the features service describes {source} with. Callers cannot choose another."
    return _option(name, "NAME_OR_DIR", text, _DESCRIBE)


def _security(name: str, text: str) -> Any:
    return _option(name, "FILE", text, "Security")


@dataclass(frozen=True)
class ServerSettings:
    listen: Annotated[str, _option("listen", "HOST:PORT", "Any but loopback needs TLS and tokens.")] = "127.0.0.1:50051"
    library: Annotated[str | None, _option("library", "DIR_OR_S3_URL", "The library that the index keeps.")] = None
    model_folder: Annotated[Path | None, _option("model-folder", "DIR", "Holds the network's weights.")] = None
    concurrency: Annotated[int, _option("concurrency", "N", "Searches that a gateway runs at once.")] = 4
    drain_seconds: Annotated[float, _option("drain-seconds", "SECONDS", "How long calls may go on after SIGTERM.")] = 60
    idle_seconds: Annotated[
        float, _option("idle-seconds", "SECONDS", "End a call whose caller sends or reads nothing for this long.")
    ] = 60
    scratch: Annotated[
        str | None, _option("scratch", "SIZE", "The most that a service's uploads may take on disk, such as 100Gi.")
    ] = None
    health_listen: Annotated[str | None, _option("health-listen", "HOST:PORT", "For probes: health, no TLS.")] = None
    metrics_listen: Annotated[str | None, _option("metrics-listen", "HOST:PORT", "For Prometheus.")] = None

    segmentation: Annotated[str | None, _elsewhere("segmentation")] = None
    features: Annotated[str | None, _elsewhere("features")] = None
    index: Annotated[str | None, _elsewhere("index")] = None
    matching: Annotated[str | None, _elsewhere("matching")] = None

    index_group: Annotated[
        list[str] | None,
        _option("index-group", "PATTERNS=HOST:PORT", "The index of these collections. May repeat.", _SHARDS),
    ] = None
    collections: Annotated[
        str, _option("collections", "PATTERNS", "The collections that this index serves, with commas.", _SHARDS)
    ] = "*"
    except_collections: Annotated[
        str | None, _option("except-collections", "PATTERNS", "Those that it leaves to other replicas.", _SHARDS)
    ] = None

    describer: Annotated[
        str | None,
        _option("describer", "HOST:PORT", "A features service for the larger models, apart from the rest.", _DESCRIBE),
    ] = None
    picture_model: Annotated[str | None, _model("picture-model", "pictures")] = None
    speech_model: Annotated[str | None, _model("speech-model", "speech")] = None
    text_model: Annotated[str | None, _model("text-model", "text")] = None

    tls_cert: Annotated[Path | None, _security("tls-cert", "This server's certificate chain, as PEM.")] = None
    tls_key: Annotated[Path | None, _security("tls-key", "Its private key.")] = None
    tls_ca: Annotated[Path | None, _security("tls-ca", "The authority behind the other services.")] = None
    tokens: Annotated[Path | None, _security("tokens", "The users' tokens and their rights, as TOML.")] = None
    peers: Annotated[Path | None, _security("peers", "Other archives to ask and to answer, as TOML.")] = None
    service_token_file: Annotated[
        Path | None, _security("service-token-file", "The token that the services show each other.")
    ] = None
