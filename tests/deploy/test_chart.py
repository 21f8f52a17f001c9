import base64
import json

import pytest
import yaml
from benchmarks.seaweed import Seaweed
from grpc_health.v1 import health_pb2, health_pb2_grpc

from clipmatch.rpc.dialling import dial
from tests.deploy.containers import Container, first_airing, writable
from tests.deploy.programs import ROOT, run

pytestmark = pytest.mark.deployed

CHART = ROOT / "deploy/helm/clipmatch"
PEERS = "peersSecret=others,networkPolicy.peers[0].ipBlock.cidr=192.0.2.0/24"


def held(kubernetes, namespace, kind):
    items = json.loads(kubernetes("kubectl", "get", kind, namespace, "--output=json"))["items"]
    return {item["metadata"]["name"]: item for item in items}


def files(secret):
    return {name: base64.b64decode(data).decode() for name, data in secret["data"].items()}


@pytest.mark.parametrize(
    "values",
    [
        f"s3.credentialsSecret=keys,{PEERS}",
        "autoscaling.enabled=false,secrets.tls=own,secrets.tokens=own,listenHost=[::]",
    ],
)
def test_the_api_server_takes_every_object_under_the_restricted_profile(kubernetes, namespace, values):
    options = CHART, "--set=library=s3://bucket/library", f"--set={values}"
    kubernetes("helm", "lint", "--strict", *options)
    rendered = kubernetes("helm", "template", "video", namespace, *options)
    kubernetes("kubectl", "apply", namespace, "--dry-run=server", "--warnings-as-errors", "-f", "-", input=rendered)
    kinds = [each["kind"] for each in yaml.safe_load_all(rendered) if each]
    assert [kinds.count(kind) for kind in ("Deployment", "PodDisruptionBudget", "NetworkPolicy")] == [5, 5, 5]
    assert kinds.count("HorizontalPodAutoscaler") == (0 if "autoscaling" in values else 5)


def test_a_pod_is_told_its_limits_and_only_the_gateway_gets_the_peers():
    template = "helm", "template", "clipmatch", CHART, "--set=library=s3://bucket/library"
    rendered = yaml.safe_load_all(run(*template, f"--set={PEERS},services.segmentation.scratch=7Gi"))
    objects = {(each["kind"], each["metadata"]["name"].removeprefix("clipmatch-")): each for each in rendered if each}
    [decoder] = objects["Deployment", "segmentation"]["spec"]["template"]["spec"]["containers"]
    assert "--scratch=7Gi" in decoder["args"]
    assert {"name": "CLIPMATCH_CORES", "valueFrom": {"resourceFieldRef": {"resource": "requests.cpu"}}} in decoder[
        "env"
    ]
    assert [key for key, each in objects.items() if "peers.toml" in str(each)] == [("Deployment", "gateway")]
    assert [key for key, each in objects.items() if "192.0.2.0" in str(each)] == [("NetworkPolicy", "gateway")]
    assert {"to": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]} in objects["NetworkPolicy", "gateway"]["spec"]["egress"]
    with pytest.raises(AssertionError, match=r"networkPolicy\.peers"):
        run(*template, "--set=peersSecret=others")


def test_the_larger_models_can_have_replicas_of_their_own():
    values = "--set=library=s3://bucket/library,describer.enabled=true,describer.maxReplicas=5"
    rendered = yaml.safe_load_all(run("helm", "template", "clipmatch", CHART, "--namespace=video", values))
    objects = {(each["kind"], each["metadata"]["name"].removeprefix("clipmatch-")): each for each in rendered if each}
    [describer], [gateway] = (
        objects["Deployment", name]["spec"]["template"]["spec"]["containers"] for name in ("describer", "gateway")
    )
    assert (describer["image"], describer["args"][:2]) == ("clipmatch:0.1.0-describe", ["serve", "features"])
    assert "--describer=clipmatch-describer.video.svc.cluster.local:50051" in gateway["args"]
    assert (
        objects["Service", "describer"]["spec"]["selector"] == objects["Deployment", "describer"]["metadata"]["labels"]
    )
    assert objects["HorizontalPodAutoscaler", "describer"]["spec"]["maxReplicas"] == 5
    assert "describer" in str(objects["NetworkPolicy", "gateway"]["spec"]["egress"])
    assert "gateway" in str(objects["NetworkPolicy", "describer"]["spec"]["ingress"])


def test_an_upgrade_keeps_the_secrets(kubernetes, namespace):
    def install():
        kubernetes("helm", "upgrade", "--install", "clipmatch", CHART, namespace, "--set=library=s3://bucket/library")
        secrets = held(kubernetes, namespace, "secrets")
        return [files(secrets[f"clipmatch-{name}"]) for name in ("tls", "tokens", "service-token")]

    assert install() == install()


def container_of(deployment, address, secrets, folder):
    """What a kubelet would start for a deployment."""
    pod, metadata = deployment["spec"]["template"]["spec"], deployment["metadata"]
    [container] = pod["containers"]
    env = {variable["name"]: variable.get("value") for variable in container["env"]}
    env |= {"POD_IP": address, "CLIPMATCH_CORES": "1"}  # which come from the pod's own fields
    for source in container.get("envFrom", ()):
        env |= files(secrets[source["secretRef"]["name"]])
    volumes = {volume["name"]: writable(folder / metadata["name"] / volume["name"]) for volume in pod["volumes"]}
    for volume in pod["volumes"]:
        for source in volume.get("projected", {}).get("sources", ()):
            for name, content in files(secrets[source["secret"]["name"]]).items():
                (volumes[volume["name"]] / name).write_text(content)
    return Container(
        f"{metadata['name']}.{metadata['namespace']}.svc.cluster.local",
        address,
        [argument.replace("$(POD_IP)", env["POD_IP"]) for argument in container["args"]],
        env,
        {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]},
    )


def test_the_installed_deployments_search_a_bucket(kubernetes, namespace, image, media, tmp_path):
    with Seaweed(writable(tmp_path / "store")) as store:
        keys = [
            f"--from-literal={name}={store.environment[name]}"
            for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
        ]
        kubernetes("kubectl", "create", "secret", "generic", "keys", namespace, *keys)
        endpoint = store.environment["AWS_ENDPOINT_URL"]
        values = f"library={store.new_library()},s3.endpoint={endpoint},s3.credentialsSecret=keys"
        kubernetes("helm", "install", "clipmatch", CHART, namespace, f"--set={values},listenHost=$(POD_IP)")
        secrets, deployments = (held(kubernetes, namespace, kind) for kind in ("secrets", "deployments"))
        assert deployments.keys() <= held(kubernetes, namespace, "services").keys()
        addresses = {name: f"127.0.7.{number}" for number, name in enumerate(deployments, 1)}
        pods = [container_of(each, addresses[name], secrets, tmp_path) for name, each in deployments.items()]
        (tmp_path / "ca.crt").write_text(files(secrets["clipmatch-tls"])["ca.crt"])
        token = files(secrets["clipmatch-tokens"])["admin-token"]

        with image.serving(pods, tmp_path) as clipmatch:
            for name, deployment in deployments.items():
                probe = deployment["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]["grpc"]
                with dial(f"{addresses[name]}:{probe['port']}") as channel:
                    assert health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1
            gateway = next(pod.name for pod in pods if "gateway" in pod.name)
            assert first_airing(clipmatch, token, gateway, media, tmp_path) == 4
            with pytest.raises(AssertionError, match="token is missing"):
                first_airing(clipmatch, "", gateway, media, tmp_path)
