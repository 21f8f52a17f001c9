import pytest

from clipmatch.errors import InvalidInputError
from clipmatch_services.gateway.federation.settings import read_peers

SOUTH = 'name = "north"\n[peers.south]\naddress = "localhost:1"\ntoken = "0123456789abcdef"\n'


def test_a_file_from_notepad_reads_the_same(tmp_path):
    (path := tmp_path / "peers.toml").write_text(SOUTH)
    plain = read_peers(path)
    assert (plain.share, plain.send_keyframes, plain.peers["south"].accept) == (None, False, "")
    path.write_text(SOUTH, encoding="utf-8-sig", newline="\r\n")
    assert read_peers(path) == plain


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "need a name"),
        ("name = north", "line 1"),
        (SOUTH.replace("south", "north"), "name of their own"),
        (SOUTH.replace("0123456789", ""), "16 or more"),
        (SOUTH.replace(":1", ""), "HOST:PORT"),
        (SOUTH + 'flood = "false"', "true or false"),
        (SOUTH + "[share]\n", "needs a collection"),
        (SOUTH + '[share]\ncollection = "a"\nvideos = []', "cannot be empty"),
        (SOUTH + '[share]\ncollection = "a"\nlabel = {public = "yes"}', "not 'label'"),
        (SOUTH + 'accept = "aaaaaaaaaaaaaaaa"\n[peers.east]\naccept = "aaaaaaaaaaaaaaaa"', "told apart"),
    ],
)
def test_a_slip_is_refused_and_never_shares_more(tmp_path, text, cause):
    (path := tmp_path / "peers.toml").write_text(text)
    with pytest.raises(InvalidInputError, match=f"peers.toml: .*{cause}"):
        read_peers(path)
