"""The chart's index groups, and its Jobs under Kubernetes' own controller."""

import json
import os
import re
import sys

import pytest
import yaml
from benchmarks.seaweed import Seaweed

from tests import footage
from tests.deploy.programs import ROOT, run, running, wait_until
from tests.deploy.test_chart import CHART, files, held

pytestmark = pytest.mark.deployed

INDEX = "batch.kubernetes.io/job-completion-index"


def test_the_values_for_100000_hours_give_each_collection_one_index(kubernetes, namespace):
    values = ROOT / "deploy/helm/values-100000-hours.yaml"
    rendered = kubernetes("helm", "template", "clipmatch", CHART, namespace, f"--values={values}")
    kubernetes("kubectl", "apply", namespace, "--dry-run=server", "--warnings-as-errors", "-f", "-", input=rendered)
    objects = {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(rendered) if each}
    assert {"Job", "CronJob"} <= {kind for kind, _ in objects}

    def option(workload, name):
        [container] = objects["Deployment", workload]["spec"]["template"]["spec"]["containers"]
        return [each.removeprefix(f"--{name}=") for each in container["args"] if each.startswith(f"--{name}=")]

    routes = option("clipmatch-gateway", "index-group")
    assert routes == option("clipmatch-matching", "index-group")
    assert len(routes) == len(yaml.safe_load(values.read_text())["indexGroups"])
    for patterns, _, address in (route.partition("=") for route in routes):
        group = address.partition(".")[0]
        assert option(group, "collections") == [patterns]
        assert patterns in option("clipmatch-index", "except-collections")[0]
        assert all((kind, group) in objects for kind in ("Service", "NetworkPolicy", "PodDisruptionBudget"))
        for caller in ("gateway", "matching"):
            reachable = str(objects["NetworkPolicy", f"clipmatch-{caller}"]["spec"]["egress"])
            assert repr(group.removeprefix("clipmatch-")) in reachable


def run_pod(pod, secrets):
    """What a kubelet would do. Returns the names of the videos that it added."""
    [container] = pod["spec"]["containers"]
    env = {variable["name"]: variable.get("value") for variable in container["env"]}
    env |= {"SHARD": pod["metadata"]["annotations"][INDEX], "CLIPMATCH_CORES": "1"}
    env |= files(secrets[container["envFrom"][0]["secretRef"]["name"]])
    arguments = [
        re.sub(r"\$\$|\$\((\w+)\)", lambda found: env[found[1]] if found[1] else "$", each)
        for each in container["args"]
    ]
    env = os.environ | {name: value for name, value in env.items() if value}
    return [
        json.loads(line)["video"] for line in run(sys.executable, "-m", "clipmatch", *arguments, env=env).splitlines()
    ]


def test_a_job_adds_a_bucket_and_retries_a_share_whose_pod_was_killed(kubernetes, namespace, tmp_path):
    def kubectl(*arguments):
        return kubernetes("kubectl", *arguments, namespace)

    config = kubernetes.keywords["env"]["KUBECONFIG"]
    controller = "kube-controller-manager", f"--kubeconfig={config}", "--controllers=job", "--leader-elect=false"
    (tmp_path / "store").mkdir()
    with Seaweed(tmp_path / "store") as store, running(log := tmp_path / "log", *controller, "--secure-port=0"):
        bucket, keys = store.new_bucket(), [f"$(SHARD)/{number}.png" for number in range(6)]
        for number, key in enumerate(keys):
            image = footage.write_image(tmp_path / "a.png", footage.scene(number, 96, 54))
            store.client.put_object(Bucket=bucket, Key=key, Body=image.read_bytes())
        credentials = (
            f"--from-literal={each}={store.environment[each]}" for each in store.environment if "KEY" in each
        )
        kubectl("create", "secret", "generic", "keys", *credentials)
        values = {
            "library": store.new_library(),
            "s3": {"endpoint": store.environment["AWS_ENDPOINT_URL"], "credentialsSecret": "keys"},
            "ingest": {"sources": {"tv": {"source": f"s3://{bucket}/$(SHARD)", "shards": 2}}},
        }
        kubernetes("helm", "install", "clipmatch", CHART, namespace, "--values=-", input=yaml.safe_dump(values))
        secrets, ended, added = held(kubernetes, namespace, "secrets"), [], []

        def is_complete():
            for name, pod in held(kubernetes, namespace, "pods").items():
                if name not in ended:
                    added.extend(run_pod(pod, secrets) if ended else ())
                    state = {"terminated": {"exitCode": 0 if ended else 137}}
                    status = {
                        "name": "add",
                        "state": state,
                        "image": "",
                        "imageID": "",
                        "ready": False,
                        "restartCount": 0,
                    }
                    patch = {"status": {"phase": "Succeeded" if ended else "Failed", "containerStatuses": [status]}}
                    kubectl(
                        "patch", "pod", name, "--subresource=status", "--type=merge", f"--patch={json.dumps(patch)}"
                    )
                    ended.append(name)
            [job] = held(kubernetes, namespace, "jobs").values()
            return any(condition["type"] == "Complete" for condition in job["status"].get("conditions", ()))

        wait_until(is_complete, log, patience=600)
    assert (len(ended), sorted(added)) == (3, [f"s3://{bucket}/{key}" for key in keys])
