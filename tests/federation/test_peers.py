import json
import threading
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

import grpc
import pytest
from benchmarks.cluster import Server
from benchmarks.federation_servers import Federation, behind, token

import clipmatch
from clipmatch.errors import InvalidInputError, PreconditionError, UnauthenticatedError
from clipmatch.rpc.dialling import dial
from clipmatch.v1 import peers_pb2 as pb
from clipmatch.v1.peers_pb2_grpc import PeerServiceStub
from clipmatch_services.gateway.federation.local_shard import LocalShard
from clipmatch_services.hosting.host import Host
from tests import footage
from tests.sounds import for_video, part, tune, write


@pytest.fixture(scope="module")
def archive(tmp_path_factory, media):
    """A collection for each peer: b has monday, c has tuesday, and d has monday's fingerprint."""
    folder = tmp_path_factory.mktemp("archive")
    with clipmatch.open(folder / "library") as library:
        library.export(media.spot, folder / "spot.clipmatch")
        library.export(media.monday, folder / "monday.clipmatch")
    for name, file in {"b": media.monday, "c": media.tuesday, "d": folder / "monday.clipmatch"}.items():
        with clipmatch.open(folder / "library", collection=name) as library:
            library.add(file, labels={"price": "confidential"})
    return folder


@pytest.fixture(scope="module")
def services(archive):
    with Host(str(archive / "library"), None) as host:
        yield behind(host)


@pytest.fixture
def spot(archive):
    return archive / "spot.clipmatch"


@pytest.fixture
def peers(tmp_path, services):
    with Federation(tmp_path, services, "abcd") as federation:
        for name in "bcd":
            federation.settings[name]["share"] = {"collection": name}
        yield federation


def asking(peers, *layers):
    peers.start(layers=layers)
    return peers.connect("a")


def holders(results):
    return sorted("".join(holder.peer for holder in result.holders) for result in results)


class Tap:
    """Keeps what peers send each other."""

    def __init__(self):
        self.requests, self.responses = [], []

    @contextmanager
    def __call__(self, call):
        if call.service == "peer":
            self.requests.append(type(call.request).FromString(call.request.SerializeToString()))
            call.on_response.append(self.responses.append)
        yield


def test_each_peer_of_a_cycle_answers_once(peers, spot):
    peers.link(["ab", "bc", "cd", "da", "bd"])
    found = asking(peers, tap := Tap()).search_peers(spot, ttl=8)
    places = {(match.holders[0].peer, match.video, match.start, match.end) for match in found}
    assert places == {("b", "monday.mp4", 4, 10), ("c", "tuesday.mp4", 2, 8), ("d", "monday.clipmatch", 4, 10)}
    assert (found.report.answered, found.report.problems) == (("b", "c", "d"), {})
    assert found.report.traffic.messages == len(tap.requests) > 3
    assert found.report.traffic.size_bytes > sum(request.ByteSize() for request in tap.requests)


def test_a_query_is_answered_once_but_goes_as_far_as_its_shortest_way_allows(peers, spot):
    peers.link(["ab", "bc"])
    asking(peers, tap := Tap()).search_peers(spot, ttl=1).report  # noqa: B018
    [request] = tap.requests
    request.ttl = 1
    with dial(peers.addresses["b"]) as channel:
        news = PeerServiceStub(channel).Ask(request, metadata=[("authorization", f"Bearer {token('a', 'b')}")])
        assert [each.answer.peer for each in news if each.HasField("answer")] == ["c"]


def test_a_query_stops_at_its_time_to_live(peers, spot):
    peers.link(["ab", "bc", "cd"])
    library = asking(peers)
    assert [library.search_peers(spot, ttl=ttl).report.answered for ttl in (1, 2)] == [("b",), ("b", "c")]


def test_a_part_of_a_clip_is_found(peers, media):
    peers.link(["ac"])
    [match] = asking(peers).search_peers(media.monday, start=6, end=10)
    assert (match.start, match.end, match.query_start) == (4, 8, 6)


def test_peers_are_searched_by_sound_and_are_sent_nothing_of_the_pictures(peers, archive, tmp_path):
    peers.link(["ab"])
    peers.settings["b"]["share"] = {"collection": "radio"}
    with clipmatch.open(archive / "library", collection="radio") as radio:
        radio.add(write(tmp_path / "song.wav", tune(3, 20)))
    library, excerpt = asking(peers, tap := Tap()), part(tune(3, 20), 12, 16)
    video = footage.write(tmp_path / "video.mp4", footage.clip([1, 2]), sound=for_video(excerpt))
    sound = write(tmp_path / "excerpt.wav", excerpt)
    for found in (library.search_peers(video, by="sound"), library.search_peers(sound)):
        [match] = found
        assert (match.video, match.start, match.differences.by_sound) == ("song.wav", pytest.approx(12, abs=0.1), True)
        assert found.report.incomplete == ()
    sent = {field.name for each in tap.requests[0].clip.parts for field, _ in each.chunk.ListFields()}
    assert sent == {"end", "sound_track"}
    assert not library.search_peers(sound, by="picture")


def test_nothing_is_shared_until_the_owner_says_so(peers, spot):
    peers.link(["ab", "bc", "ad"])
    del peers.settings["b"]["share"]
    peers.settings["d"]["share"]["labels"] = {"public": "yes"}
    library = asking(peers)
    assert holders(library.search_peers(spot)) == ["c"]
    assert set(holders(library.similar_at_peers(spot, by="neural", agent=True))) == {"c"}


def test_no_picture_path_or_label_leaves(peers, media):
    peers.link(["ab"])
    library = asking(peers, tap := Tap())
    assert library.search_peers(media.spot)
    assert library.similar_at_peers(media.spot)
    sent = b"".join(message.SerializeToString() for message in tap.requests + tap.responses)
    assert b"monday.mp4" in sent
    assert not [text for text in (b"JFIF", b"confidential", b"spot", bytes(media.spot.parent), b"h264") if text in sent]
    assert not any(held.vectors for news in tap.responses for held in news.answer.results)


@pytest.mark.parametrize("allowed", [False, True])
def test_a_still_is_proved_only_if_its_owner_sends_keyframes(peers, media, allowed):
    peers.link(["ab"])
    peers.settings["a"]["send_keyframes"] = allowed
    found = asking(peers).search_peers(media.still)
    assert (len(found), "not sent" in found.report.notice) == (allowed, not allowed)
    assert bool(found.report.incomplete) != allowed


def test_a_motionless_clip_makes_the_answer_incomplete_and_a_moving_one_does_not(peers, spot, tmp_path):
    peers.link(["ab"])
    library = asking(peers)
    frozen = footage.write(tmp_path / "frozen.mp4", footage.clip([4, 5])[::50].repeat(50, axis=0))
    [cause] = library.search_peers(frozen).report.incomplete
    assert "send_keyframes" in cause
    assert library.search_peers(spot).report.incomplete == ()


def test_a_peer_says_that_its_own_answer_is_incomplete_but_not_why(peers, spot, monkeypatch):
    matches = LocalShard.matches

    def giving_up(shard, options, parts):
        found, report = matches(shard, options, parts)
        report.incomplete.extend(["A private cause."] * (options.collection == "b"))
        return found, report

    monkeypatch.setattr(LocalShard, "matches", giving_up)
    peers.link(["ab", "ac"])
    assert asking(peers).search_peers(spot).report.incomplete == ("The peer b gave an incomplete answer.",)


def test_no_result_and_a_dead_peer_is_not_taken_for_no_occurrence(peers, spot, cli):
    peers.link(["ab"])
    peers.start("a")
    done = cli("search", spot, "--peers", "--server", peers.addresses["a"], "--json")
    assert (done.returncode, done.rows) == (3, [])
    assert json.loads(done.stderr)["incomplete"] == ["The peer b did not answer (unreachable)."]


def test_a_wrong_token_is_refused_at_any_hop(peers, spot):
    peers.link(["ab", "bc", "ad"])
    peers.settings["b"]["peers"]["c"]["token"] = "not-the-token-of-c"
    peers.settings["d"]["peers"]["b"] = {"accept": token("b", "d")}
    peers.settings["a"]["peers"]["d"]["token"] = token("b", "d")  # a real one, but another peer's
    found = asking(peers).search_peers(spot)
    assert (holders(found), found.report.problems) == (["b"], {"c": "refused", "d": "refused"})
    with dial(peers.addresses["b"]) as channel, pytest.raises(grpc.RpcError) as refusal:
        PeerServiceStub(channel).Visit(pb.VisitRequest(envelope=pb.Envelope(protocol=1, route=["a"], to="b")))
    assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_a_peer_that_dies_mid_query_is_named(peers, spot):
    @contextmanager
    def dying(call):
        peers.servers["c"].stop(None)
        yield

    peers.link(["ab", "bc", "ad"])
    peers.start("c", layers=[dying])
    found = asking(peers).search_peers(spot)
    assert (holders(found), found.report.problems) == (["b", "d"], {"c": "unreachable"})


def test_a_slow_peer_is_named_and_not_waited_for(peers, spot):
    released = threading.Event()

    @contextmanager
    def stalling(call):
        released.wait()
        yield

    peers.link(["ab", "bc"])
    peers.settings["a"]["patience"] = 4
    peers.start("c", layers=[stalling])
    peers.callback(released.set)
    found = asking(peers).similar_at_peers(spot, by="colour")
    assert (set(holders(found)), found.report.problems) == ({"b"}, {"c": "slow"})


def test_an_incompatible_peer_is_named(peers, spot):
    @contextmanager
    def of_another_version(call):
        call.request.look.facet.kind.version += 1
        yield

    @contextmanager
    def talking_nonsense(call):
        call.on_response.append(lambda news: setattr(news.answer.results[0].look_alike, "score", float("nan")))
        yield

    peers.link(["ab", "ac", "ad"])
    peers.start("c", layers=[of_another_version])
    peers.start("d", layers=[talking_nonsense])
    found = asking(peers).similar_at_peers(spot)
    assert (set(holders(found)), found.report.problems) == ({"b"}, {"c": "incompatible", "d": "incompatible"})


def test_what_several_hold_ranks_higher(peers, spot):
    peers.link(["ab", "ac", "ad"])
    first, second = asking(peers).similar_at_peers(spot, top=2)
    assert [(each.peer, each.video) for each in first.holders] == [("b", "monday.mp4"), ("d", "monday.clipmatch")]
    [alone] = peers.connect("b", "b").similar(spot, top=1)
    assert first.score == pytest.approx(0.9 * alone.score + 0.05)
    assert (holders([second]), second.score <= 0.9) == (["c"], True)


@pytest.mark.parametrize("configured", [True, False])
def test_a_peer_that_answered_well_is_asked_directly_but_only_if_configured(peers, spot, configured):
    peers.link(["ad", "db", "bc"])
    peers.link(["ac"] if configured else [], flood=False)
    del peers.settings["b"]["share"], peers.settings["d"]["share"]
    library = asking(peers)
    first, second = (list(found := library.similar_at_peers(spot, top=1)) and found for _ in range(2))
    assert list(first) == list(second)
    assert (first.report.traffic.messages, first.report.flooded) == (3, True)
    assert (second.report.traffic.messages, second.report.flooded) == ((1, False) if configured else (3, True))
    assert library.similar_at_peers(spot, top=1, flood=True).report.flooded


@pytest.mark.parametrize("by", ["neural", "shots"])
def test_both_modes_of_feedback_learn_the_same(peers, spot, by):
    peers.link(combinations("abcd", 2))
    library = asking(peers, tap := Tap())
    at_home = list(library.similar_at_peers(spot, by=by, auto=True, flood=True))
    assert not any(isinstance(request, pb.VisitRequest) for request in tap.requests)
    abroad = library.similar_at_peers(spot, by=by, agent=True, flood=True)
    assert list(abroad) == at_home
    visits = [request for request in tap.requests if isinstance(request, pb.VisitRequest)]
    assert [len(visit.envelope.route) for visit in visits] == [1, 2, 3]
    assert visits[-1].agent.examples
    assert 0 < abroad.report.feedback_traffic.own_bytes < abroad.report.feedback_traffic.size_bytes


def test_an_agent_comes_home_when_a_peer_does_not_know_the_next(peers, spot):
    peers.link(["ab", "ac"])
    found = asking(peers, tap := Tap()).similar_at_peers(spot, agent=True)
    assert set(holders(found)) == {"b", "c"}
    assert [list(each.envelope.route) for each in tap.requests if isinstance(each, pb.VisitRequest)] == [["a"], ["a"]]


def test_what_peers_cannot_be_asked_is_refused(peers, server, spot):
    with pytest.raises(InvalidInputError, match="one descriptor"):
        asking(peers).similar_at_peers(spot, by=["neural", "colour"])
    with clipmatch.connect(server.address) as library, pytest.raises(PreconditionError, match="--peers"):
        list(library.search_peers(spot))


def test_the_commands_against_a_guarded_server(peers, archive, spot, cli, tmp_path, monkeypatch):
    peers.link(["ab", "ac", "ad"])
    peers.settings["a"]["share"] = {"collection": "b"}
    peers.start("b", "c")
    tokens = tmp_path / "tokens.toml"
    tokens.write_text('[user]\ntoken = "a-token-for-a-user"\naccess = "read"\ncollections = ["*"]\n')
    options = "--library", archive / "library", "--peers", peers.write("a"), "--tokens", tokens
    with Server(tmp_path / "log", *options, address=peers.addresses["a"]) as running:
        assert holders(peers.connect("c").search_peers(spot, ttl=1)) == ["a"]
        with clipmatch.connect(running.address, token=token("c", "a")) as peer, pytest.raises(UnauthenticatedError):
            list(peer.videos())
        monkeypatch.setenv("CLIPMATCH_TOKEN", "a-token-for-a-user")
        done = cli("search", spot, "--peers", "--server", running.address, "--json")
        table = cli("similar", spot, "--peers", "--agent", "--server", running.address)
    assert (done.returncode, table.returncode) == (3, 3), done.stderr
    assert {(Path(row["video"]).stem, row["holders"][0]["peer"]) for row in done.rows} == {
        ("monday", "b"),
        ("tuesday", "c"),
    }
    causes = ["The peer d did not answer (unreachable)."]
    assert [row["incomplete"] for row in done.rows] == [causes] * 2
    assert json.loads(done.stderr) == {"query": str(spot), "incomplete": causes}
    assert table.stdout.endswith(f"Incomplete: {causes[0]}\n")
    assert "held by b" in table.stdout


def test_no_community_stands_in_for_a_flood_whose_results_were_scattered(peers, spot):
    peers.link(["ab", "ac"])
    peers.settings["a"]["community"] = 1
    library = asking(peers)
    for _ in range(2):
        found = library.similar_at_peers(spot, top=2)
        assert (holders(found), found.report.flooded) == (["b", "c"], True)
