"""A real Kubernetes API server, and the real image."""

import os
import secrets
import shutil
import ssl
import subprocess
from functools import partial

import pytest
from benchmarks.cluster import free_addresses

from tests.deploy.containers import Image
from tests.deploy.programs import ROOT, run, running, wait_until


@pytest.fixture(scope="session")
def kubernetes(tmp_path_factory):
    """Runs kubectl or helm against an API server with no controllers and no kubelet."""
    folder = tmp_path_factory.mktemp("kubernetes")
    client, peer, api = free_addresses(3)
    token, key = secrets.token_hex(16), folder / "accounts.key"
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    run("openssl", "genrsa", "-out", key, 2048)
    etcd = f"""etcd --data-dir {folder}/etcd --listen-client-urls http://{client} --advertise-client-urls http://{client}
        --listen-peer-urls http://{peer} --initial-advertise-peer-urls http://{peer}
        --initial-cluster default=http://{peer}"""
    server = f"""kube-apiserver --etcd-servers http://{client} --bind-address 127.0.0.1 --advertise-address 127.0.0.1
        --secure-port {api.partition(":")[2]} --endpoint-reconciler-type none --cert-dir {folder}/certs
        --token-auth-file {folder}/tokens.csv --authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/24
        --service-account-key-file {key} --service-account-signing-key-file {key} --service-account-issuer https://{api}"""
    (folder / "config").write_text(f"""
        current-context: test
        clusters: [{{name: test, cluster: {{server: "https://{api}", certificate-authority: certs/apiserver.crt}}}}]
        users: [{{name: test, user: {{token: "{token}"}}}}]
        contexts: [{{name: test, context: {{cluster: test, user: test}}}}]""")
    env = os.environ | {"KUBECONFIG": str(folder / "config"), "HOME": str(folder)}
    with running(folder / "etcd.log", *etcd.split()), running(folder / "api.log", *server.split()):
        ready = partial(subprocess.run, ["kubectl", "get", "--raw", "/readyz"], env=env, capture_output=True)
        wait_until(lambda: ready().returncode == 0, folder / "api.log")
        yield partial(run, env=env)


@pytest.fixture
def namespace(kubernetes, collection):
    kubernetes("kubectl", "create", "namespace", collection)
    kubernetes("kubectl", "label", "namespace", collection, "pod-security.kubernetes.io/warn=restricted")
    return f"--namespace={collection}"


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    """deploy/Dockerfile, built on Debian's own Python, with this machine's way to the package index and the hub."""
    storage = tmp_path_factory.mktemp("buildah")
    command = ["buildah", f"--root={storage}/root", f"--runroot={storage}/run"]
    buildah = partial(run, *command)
    base = buildah("from", "scratch").strip()
    buildah("add", "--quiet", base, ROOT / ".tools/debian", "/")
    buildah("add", "--quiet", base, ssl.get_default_verify_paths().cafile, "/authorities.pem")
    settings = {name: value for name, value in os.environ.items() if name.startswith(("HF_HUB_", "PIP_INDEX_URL"))}
    settings |= {"PIP_CERT": "/authorities.pem", "SSL_CERT_FILE": "/authorities.pem"}
    buildah("config", *(f"--env={name}={value}" for name, value in settings.items()), base)
    buildah("commit", "--quiet", "--rm", base, "localhost/base")
    options = "--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/base", "--tag=localhost/clipmatch"
    buildah("bud", *options, "--file", ROOT / "deploy/Dockerfile", ROOT)
    yield Image(command, "localhost/clipmatch")
    buildah("rm", "--all")
    shutil.rmtree(storage)
