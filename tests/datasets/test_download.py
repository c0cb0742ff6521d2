import hashlib
import http.server
import socket
import threading

import pytest

from fairadj_jax.datasets import download
from fairadj_jax.datasets.download import Origin, fetch
from fairadj_jax.errors import InputError

CONTENT = b"hello\n"
SHA256 = "sha256:" + hashlib.sha256(CONTENT).hexdigest()
GIT_BLOB = "git-blob:ce013625030ba8dba906f756967f9e9ca394464a"  # echo hello | git hash-object --stdin


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(404 if self.path == "/absent" else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write({"/cut": CONTENT[:2], "/altered": CONTENT.upper()}.get(self.path, CONTENT))

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def server():
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def offline(monkeypatch):
    """Moves every source to a port that we hold and do not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}"
        for name, source in list(download.sources().items()):
            monkeypatch.setitem(download.sources(), name, source._replace(url=f"{url}/{name}"))
        yield url


@pytest.mark.parametrize("checksum", [SHA256, GIT_BLOB])
def test_a_file_is_downloaded_once(server, tmp_path, checksum):
    for _ in range(2):
        path = fetch("set/file", tmp_path, Origin(f"{server.url}/file", checksum))
    assert path.read_bytes() == CONTENT
    assert server.requests == ["/file"]
    assert list((tmp_path / "set").iterdir()) == [path]


@pytest.mark.parametrize(
    ("route", "checksum", "cause"),
    [
        ("altered", SHA256, "checksum"),
        ("altered", GIT_BLOB, "checksum"),
        ("cut", SHA256, "connection failed"),
        ("cut", None, "connection failed"),
        ("absent", None, "status 404"),
    ],
)
def test_a_bad_download_is_refused_and_leaves_nothing(server, tmp_path, route, checksum, cause):
    with pytest.raises(InputError, match=cause):
        fetch("set/file", tmp_path / "cache", Origin(f"{server.url}/{route}", checksum))
    assert not list(tmp_path.iterdir())


def test_a_damaged_cached_file_is_refused_and_kept(server, tmp_path):
    (tmp_path / "file").write_bytes(b"other")
    with pytest.raises(InputError, match="checksum"):
        fetch("file", tmp_path, Origin(f"{server.url}/file", SHA256))
    assert (tmp_path / "file").read_bytes() == b"other"


def test_a_read_only_cache_serves_what_it_has_and_names_what_it_lacks(server, tmp_path):
    source = Origin(f"{server.url}/file", SHA256)
    (tmp_path / "file").write_bytes(CONTENT)
    tmp_path.chmod(0o555)
    try:
        assert fetch("file", tmp_path, source).read_bytes() == CONTENT
        with pytest.raises(InputError, match=r"data\.root") as error:
            fetch("set/other", tmp_path, source)
    finally:
        tmp_path.chmod(0o755)
    assert source.url in str(error.value)
    assert not server.requests


def test_without_a_network_the_message_names_the_file_its_url_and_its_place(fairadj, offline, tmp_path):
    result = fairadj("inspect", "--config=cora", f"--config.data.root={tmp_path}")
    assert result.status == 2
    assert f"{offline}/cora/cora.content and put it at {tmp_path / 'cora' / 'cora.content'}" in result.err


def test_a_slip_in_a_schools_name_gets_a_suggestion(fairadj, offline, tmp_path):
    result = fairadj(
        "inspect", "--config=custom", "--config.data.name=unc29", f"--config.data.root={tmp_path}"
    )
    assert f"{offline}/facebook100/Unc29.mat" in result.err
    assert "Did you mean unc28?" in result.err


def test_the_setting_outranks_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("FAIRADJ_DATA_DIR", str(tmp_path / "environment"))
    assert download.cache_root(None) == tmp_path / "environment"
    assert download.cache_root(tmp_path / "setting") == tmp_path / "setting"
