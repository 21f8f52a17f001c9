"""Installed outside the checkout."""

import json
import subprocess
import sys
import sysconfig

import pytest

from tests.deploy.programs import ROOT, run

pytestmark = pytest.mark.deployed


def installed(folder, *arguments):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--quiet", *arguments)
    return folder / "bin"


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", [wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_the_whole_product_searches(source, media, tmp_path):
    # The dependencies are borrowed from this environment; the image's test installs them afresh.
    programs = installed(tmp_path / "venv", "--no-deps", source(tmp_path))
    [packages] = (tmp_path / "venv").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    origin = run(programs / "python", "-c", "import clipmatch_services as s; print(s.__file__)", cwd=tmp_path)
    assert origin.startswith(str(packages))
    found = run(programs / "clipmatch", "search", media.spot, "--in", media.monday, "--json", cwd=tmp_path)
    assert round(json.loads(found)["start"], 1) == 4


def test_the_client_alone_searches_a_server(server, media, tmp_path):
    programs = installed(tmp_path / "venv", ROOT / "clients")
    assert not list(tmp_path.glob("venv/lib/*/site-packages/numpy"))
    found = run(programs / "clipmatch", "search", media.spot, "--server", server.address, "--json", cwd=tmp_path)
    assert sorted(round(json.loads(line)["start"], 1) for line in found.splitlines()) == [2, 4]
    embedded = subprocess.run([programs / "clipmatch", "shots", media.spot], capture_output=True, text=True)
    assert embedded.returncode == 1
    assert "Only the client is installed" in embedded.stderr
