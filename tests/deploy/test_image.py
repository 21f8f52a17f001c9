import json
import os
import shutil

import pytest

from tests.deploy.containers import Container, first_airing, writable
from tests.deploy.programs import ROOT, run

pytestmark = pytest.mark.deployed


def test_the_image_searches_offline_and_not_as_root(image, media, tmp_path):
    folder = writable(tmp_path / "media")
    for path in (media.spot, media.monday):
        (folder / path.name).write_bytes(path.read_bytes())
    inside = image.command(f"--volume={folder}:/media:ro", "--env=HF_HUB_OFFLINE=1")
    assert run(*inside, "id", "-u") == "10001\n"
    found = run(*inside, "clipmatch", "search", "/media/spot.mp4", "--in", "/media/monday.mp4", "--json")
    assert round(json.loads(found)["start"], 1) == 4


def test_the_services_of_the_compose_file_search_together(image, media, tmp_path):
    secrets = tmp_path / "secrets"
    run(ROOT / "deploy/make-secrets", secrets)
    compose = "docker-compose", "--file", ROOT / "deploy/compose.yaml", "config", "--format=json"
    project = json.loads(run(*compose, env=os.environ | {"CLIPMATCH_SECRETS": str(secrets)}))
    containers = []
    for number, (name, service) in enumerate(project["services"].items(), 1):
        address = f"127.0.8.{number}"
        env = {key: value.replace("0.0.0.0", address) for key, value in service["environment"].items()}
        mounts = {volume["target"]: writable(tmp_path / name / volume["target"][1:]) for volume in service["volumes"]}
        for secret in service["secrets"]:
            mounts[f"/run/secrets/{secret['source']}"] = project["secrets"][secret["source"]]["file"]
        containers.append(Container(name, address, service["command"], env, mounts))

    shutil.copy(secrets / "tls.crt", tmp_path / "ca.crt")
    with image.serving(containers, tmp_path) as clipmatch:
        assert first_airing(clipmatch, (secrets / "admin-token").read_text().strip(), "gateway", media, tmp_path) == 4
