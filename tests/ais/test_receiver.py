import socket
import time
from itertools import islice

import pytest

from producers.ais.source import Source
from producers.base.errors import BluewatchError
from tests.ais.support import WINDOWING, as_nmea, contents, fleet, report, serving


def free_port(kind):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_a_dropped_connection_loses_only_the_sentence_that_it_cut(tmp_path):
    log = as_nmea(fleet(fixes=50))
    cut = log.index(b"\n", len(log) // 2) + 1
    (tmp_path / "log").write_bytes(log)
    expected = contents(Source(str(tmp_path / "log")).windows(WINDOWING))[:60]
    notes = []
    with serving(log[: cut + 40], log[cut:]) as url:
        source = Source(url, notify=notes.append)
        found = (window for group in source.windows(WINDOWING) for window in contents([group]))
        assert list(islice(found, 60)) == expected  # all while the connection is still open
        source.stop.set()
        assert len(list(found)) == 20
    assert source.skipped == {"malformed": 1}
    assert [note.split()[0] for note in notes] == ["Connected", "Lost", "Connected"]


def test_udp_listens_on_loopback_and_stamps_sentences_as_they_arrive():
    port, notes = free_port(socket.SOCK_DGRAM), []
    halves = report(219000002)[:20], report(219000002)[20:] + "\r\n"

    def send(note):
        notes.append(note)
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for datagram in (report(219000001), *halves):
                sender.sendto(datagram.encode(), ("127.0.0.1", port))

    heard = []

    def stop_after_both(count):
        heard.append(count)
        if sum(heard) == 2:
            source.stop.set()

    source = Source(f"udp://:{port}", notify=send, on_progress=stop_after_both)
    before = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 1))
    survey = source.survey()
    assert notes == [f"Listening on 127.0.0.1:{port}."]
    assert (survey.positions, survey.vessels, survey.untimed, survey.skipped) == (2, 2, 0, {})
    assert survey.first >= before


def test_a_server_that_is_not_there_is_an_error_at_once():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(BluewatchError, match=r"cannot connect to 127\.0\.0\.1:"):
            Source(f"tcp://127.0.0.1:{closed.getsockname()[1]}").survey()


def test_a_port_in_use_is_an_error():
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        with pytest.raises(BluewatchError, match="cannot listen on"):
            Source(f"udp://:{taken.getsockname()[1]}").survey()


@pytest.mark.parametrize("url", ["tcp://127.0.0.1", "udp://:port", "tcp://127.0.0.1:99999"])
def test_a_bad_address_shows_the_right_form(url):
    with pytest.raises(BluewatchError, match="tcp://HOST:PORT"):
        Source(url).survey()
