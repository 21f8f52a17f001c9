"""Real processes on one library, some of them killed."""

import multiprocessing
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from benchmarks import kills
from benchmarks.cluster import SERVICES

import clipmatch
from clipmatch_services.index.maintenance import upkeep
from clipmatch_services.index.maintenance.upkeep import maintain
from tests.index.fingerprints import Index, fingerprint


def write_until_killed(location, first, acknowledge):
    upkeep.FIRST_INDEX_ROWS, upkeep.TAIL_ROWS, upkeep.MERGE_FILES = 150, 60, 2
    upkeep.ABANDONED_SECONDS = 2
    index = Index(location)
    for seed in range(first, first + 1000):
        index.store(str(seed), fingerprint(seed))
        acknowledge.send(seed)
        maintain(index.collection)


def test_killed_writers_and_maintainers_lose_nothing(location):
    context = multiprocessing.get_context("spawn")

    def kill_writers(lane):
        pauses, acknowledged = random.Random(lane), []
        for life in range(4):
            receiver, sender = context.Pipe(duplex=False)
            writer = context.Process(target=write_until_killed, args=(location, 10_000 * lane + 1000 * life, sender))
            writer.start()
            sender.close()
            acknowledged.append(receiver.recv())
            time.sleep(pauses.uniform(0, 0.4))
            assert writer.is_alive()
            writer.kill()
            writer.join()
            with pytest.raises(EOFError):  # noqa: PT012
                while True:
                    acknowledged.append(receiver.recv())
        return acknowledged

    with ThreadPoolExecutor(2) as pool:
        acknowledged = {str(seed) for lane in pool.map(kill_writers, (1, 2)) for seed in lane}
    index = Index(location)
    assert acknowledged <= set(index.names())
    for name in index.names():
        index.assert_whole(name, int(name))


@pytest.mark.slow
def test_callers_see_no_failure_while_a_replica_lives(location, tmp_path):
    victims = [*SERVICES, "index"] if location.startswith("s3://") else ["index", "index"]
    report = kills.run(tmp_path, location, victims, films=3)
    assert report["faults"] == []
    assert report["videos"] > 0


@pytest.mark.slow
def test_two_commands_add_to_one_folder_while_a_search_runs(tmp_path, cli, media):
    film = media.monday.read_bytes()
    for number in range(16):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        (tmp_path / "ab"[number % 2] / f"{number}.mp4").write_bytes(film + b"\0\0\0\x10free" + number.to_bytes(8))
    (tmp_path / "library").mkdir()  # the first search may come before the first add
    with clipmatch.open(tmp_path / "library") as library, ThreadPoolExecutor(2) as pool:
        adds = [pool.submit(cli, "add", tmp_path / half, "--library", tmp_path / "library", "--json") for half in "ab"]
        found = []
        while not all(add.done() for add in adds):
            found.append(len(list(library.search(media.spot))))
        assert [(add.result().returncode, len(add.result().rows)) for add in adds] == [(0, 8), (0, 8)]
        assert found
        assert found == sorted(found)
        assert len({match.video for match in library.search(media.spot)}) == 16
