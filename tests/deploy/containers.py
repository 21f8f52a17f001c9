"""Stands in for a container runtime: runs the image with given arguments, variables, files and DNS names."""

import json
import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from tests.deploy.programs import run, running, wait_until


@dataclass
class Container:
    name: str  # in DNS
    address: str  # all share this machine's network, so each has a loopback address of its own
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)
    mounts: dict[str, object] = field(default_factory=dict)


class Image:
    def __init__(self, buildah, tag):
        self._buildah = buildah
        self.config = json.loads(run(*buildah, "inspect", "--type=image", tag))["OCIv1"]["config"]
        self._container = run(*buildah, "from", "--pull-never", tag).strip()

    def command(self, *options):
        return [*self._buildah, "run", "--isolation=chroot", *options, self._container, "--"]

    @contextmanager
    def serving(self, containers, folder):
        """Yields a function that runs a clipmatch command beside them, where `folder` is /mnt."""
        hosts = folder / "hosts"
        hosts.write_text("".join(f"{each.address} {each.name}\n" for each in containers))
        with ExitStack() as cleanup:
            for each in containers:
                mounts = {**each.mounts, "/etc/hosts": hosts}
                options = [f"--volume={source}:{target}" for target, source in mounts.items()]
                options += [f"--env={name}={value}" for name, value in each.env.items()]
                command = [*self.command("--no-hosts", *options), *self.config["Entrypoint"], *each.arguments]
                log = folder / f"{each.name}.log"
                process = cleanup.enter_context(running(log, *command))
                cleanup.callback(process.wait, 60)
                cleanup.callback(process.terminate)
                wait_until(lambda log=log, process=process: '"serving"' in log.read_text() or process.poll(), log)
                assert process.poll() is None, log.read_text()
            beside = self.command("--no-hosts", f"--volume={hosts}:/etc/hosts", f"--volume={folder}:/mnt:ro")
            yield lambda token, *arguments: run(*beside, "env", f"CLIPMATCH_TOKEN={token}", "clipmatch", *arguments)


def first_airing(clipmatch, token, gateway, media, folder):
    """Adds monday and searches it for the spot, trusting the certificate `ca.crt` in the folder."""
    folder.chmod(0o755)
    for path in (media.monday, media.spot):
        shutil.copy(path, folder)
    target = f"--server={gateway}:50051", "--tls-ca=/mnt/ca.crt", "--json"
    clipmatch(token, "add", "/mnt/monday.mp4", *target)
    return round(json.loads(clipmatch(token, "search", "/mnt/spot.mp4", *target))["start"], 1)


def writable(folder):
    folder.mkdir(parents=True)
    folder.chmod(0o777)
    return folder
