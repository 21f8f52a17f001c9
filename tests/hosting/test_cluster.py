"""Each service in a process of its own."""

from urllib.request import ProxyHandler, build_opener

import pytest
from benchmarks.cluster import Cluster
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from prometheus_client.parser import text_string_to_metric_families

import clipmatch
from clipmatch.rpc.dialling import dial


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, media):
    folder = tmp_path_factory.mktemp("cluster")
    with Cluster(folder, folder / "library", {"gateway": 2, "segmentation": 2}) as running:
        with clipmatch.connect(running.address) as library:
            library.add(media.monday)
        yield running


def calls(server, method):
    return [line for line in server.lines() if line.get("method") == method]


def starts(library, media):
    return [round(match.start, 1) for match in library.search(media.spot)]


def test_one_request_id_runs_through_all_five_services(cluster, media):
    with clipmatch.connect(cluster.address) as library:
        assert starts(library, media) == [4]
    request_id = calls(cluster.servers["matching"][0], "FindMatches")[-1]["request_id"]
    logged = [line for server in cluster.all() for line in server.lines() if line.get("request_id") == request_id]
    assert {line["service"] for line in logged} == cluster.servers.keys()


def test_each_service_describes_itself(cluster):
    for name, (server, *_) in cluster.servers.items():
        with dial(server.address) as channel:
            services = set(ProtoReflectionDescriptorDatabase(channel).get_services())
        ours = {each for each in services if each.startswith("clipmatch.")}
        assert {f"clipmatch.v1.{name.title()}Service", "grpc.health.v1.Health"} <= services
        others = {"clipmatch.v1.PeerService": "gateway", "clipmatch.v1.ModelService": "features"}
        assert all(each.endswith(f"{name.title()}Service") or others[each] == name for each in ours)


def test_calls_spread_over_replicas_and_move_off_a_dead_one(cluster, media):
    replicas = cluster.servers["gateway"] + cluster.servers["segmentation"]
    with clipmatch.connect(cluster.address) as library:
        for _ in range(8):
            assert len(library.shots(media.spot)) == 3
        assert all(calls(server, "FindShots") or calls(server, "Segment") for server in replicas)
        for victim in replicas[::2]:
            victim.kill()
            assert [starts(library, media) for _ in range(2)] == [[4], [4]]
    for victim in replicas[::2]:
        victim.start().ready()


def test_status_names_the_service_that_is_down(cluster, cli):
    [healthy] = cli("status", "--server", cluster.address, "--json").rows
    assert (healthy["healthy"], healthy["videos"], healthy["duration"], healthy["shots"]) == (True, 1, 12, 6)
    [features] = cluster.servers["features"]
    features.kill()
    done = cli("status", "--server", cluster.address, "--json")
    features.start().ready()
    assert done.returncode == 1
    assert [name for name, state in done.rows[0]["services"].items() if state != "serving"] == ["features"]


def test_a_second_server_cannot_share_a_port(cluster, cli):
    done = cli("serve", "segmentation", "--listen", cluster.servers["index"][0].address)
    assert done.returncode == 1
    assert "Cannot listen" in done.stderr


def test_metrics_count_calls_and_candidates(server, media):
    [address] = [line["metrics_listen"] for line in server.lines() if line["message"] == "serving"]

    def read(name, **labels):
        text = build_opener(ProxyHandler({})).open(f"http://{address}/metrics").read().decode()
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    def counts():
        return (
            read("clipmatch_call_seconds_count", service="matching", code="OK"),
            read("clipmatch_candidates_entered_total", stage="mm"),
            read("clipmatch_candidates_pruned_total", stage="mm"),
        )

    before = counts()
    with clipmatch.connect(server.address) as library:
        [mm] = [stage for stage in library.search(media.spot).report.stages if stage.stage == "mm"]
    assert [after - earlier for after, earlier in zip(counts(), before, strict=True)] == [
        1,
        mm.entered,
        mm.entered - mm.left,
    ]


def test_look_alikes_concepts_and_duplicates_work_across_processes(cluster, media, collection):
    with clipmatch.connect(cluster.address, collection=collection) as library:
        library.add(media.monday, name="monday")
        library.add(media.tuesday, name="tuesday")
        assert {result.video for result in library.similar(media.spot, top=2)} == {"monday", "tuesday"}
        assert {result.video for result in library.find("cut")} == {"monday", "tuesday"}
        [repeat] = library.duplicates(clips=True)
        assert repeat.end - repeat.start == pytest.approx(6, abs=0.05)
