"""Where files come from, where they must not, and where the token goes. Every server here is the test's own."""

import base64
import json
import ssl
import time

import pytest
import trustme

from ls_backend import limits
from ls_backend.media import frames
from ls_backend.media.addresses import is_public
from support.file_server import file_server, redirect_to
from support.wire import GREEN, RED, UPLOAD, box, data_uri, encoded, iou, picture, predict_body, shapes

PICTURE = encoded(picture())
PERSONAL_TOKEN = "head.secret-claims.signature"


@pytest.fixture
def elsewhere():
    with file_server() as server:
        server.files["/a.png"] = server.files[UPLOAD] = PICTURE
        yield server


def fetch(client, reference):
    return client.ask(box(RED), data={"image": reference})


def loads(client, reference):
    return iou(shapes(fetch(client, reference))[0], RED) > 0.95


def tokens(server):
    return [headers["Authorization"] for _, headers in server.seen]


def test_a_data_uri_loads_with_no_label_studio(new_client):
    assert loads(new_client(label_studio_url="", api_key=""), data_uri(PICTURE))


def test_an_upload_without_label_studios_url_names_the_variable(new_client):
    assert "LABEL_STUDIO_URL" in fetch(new_client(label_studio_url=""), UPLOAD)["error"]


def test_the_token_goes_to_label_studio_only(new_client, uploads, elsewhere):
    client = new_client(allowed_hosts=(elsewhere.host,))
    uploads.files["/data/upload/1/moved.png"] = redirect_to(f"{elsewhere.url}/a.png")
    client.http.post("/setup", json={"hostname": elsewhere.url, "access_token": "other"})
    for reference in (UPLOAD, elsewhere.url + UPLOAD, f"{uploads.url}/data/upload/1/moved.png"):
        assert loads(client, reference)
    assert tokens(uploads) == [f"Token {client.settings.api_key}"] * 2
    assert tokens(elsewhere) == [None, None]


def test_a_host_that_only_looks_like_label_studio_gets_no_token(new_client, uploads, elsewhere):
    client = new_client(allowed_hosts=(elsewhere.host,))
    fetch(client, f"{uploads.url}@{elsewhere.host}{UPLOAD}")
    fetch(client, f"//{elsewhere.host}{UPLOAD}")
    assert all(client.settings.api_key not in str(token) for token in tokens(elsewhere))


def test_a_personal_token_is_exchanged_again_when_the_access_token_expires(new_client, uploads, monkeypatch, caplog):
    issued = iter(["first", "second", "third"])
    valid = {"Bearer first"}
    uploads.files["/api/token/refresh/"] = lambda h: h.reply(200, json.dumps({"access": next(issued)}).encode())
    uploads.files[UPLOAD] = lambda h: h.reply(200, PICTURE) if h.headers["Authorization"] in valid else h.reply(401)
    monkeypatch.setattr(frames, "FRESH_SECONDS", 0)
    client = new_client(api_key=PERSONAL_TOKEN)
    with caplog.at_level("DEBUG"):
        assert loads(client, UPLOAD) and loads(client, UPLOAD)
        valid = {"Bearer second"}
        assert loads(client, UPLOAD)
        valid = set()
        error = fetch(client, UPLOAD)["error"]
    assert "LABEL_STUDIO_API_KEY" in error
    assert PERSONAL_TOKEN not in error + caplog.text + str(tokens(uploads))


@pytest.mark.parametrize(
    "reference",
    [
        "/api/current-user/token",
        "{studio}/api/projects",
        "/data/upload/../../api/projects",
        "/data/upload/%2e%2e/%2e%2e/api/projects",
        "/data/upload/..%2f..%2fapi/projects",
        "/data/upload/%252e%252e/%252e%252e/api/projects",
        "/data/upload/..\\..\\api/projects",
        "/projects/1/data",
        "{file}",
        "file://{file}",
        "ftp://{host}/a.png",
    ],
)
def test_task_data_reaches_no_other_endpoint_and_no_file(client, uploads, tmp_path, reference):
    (tmp_path / "a.png").write_bytes(PICTURE)
    entry = fetch(client, reference.format(studio=uploads.url, host=uploads.host, file=tmp_path / "a.png"))
    assert entry["error"].startswith("Cannot load the image.")
    assert uploads.seen == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"])
def test_a_private_address_is_refused_however_it_is_spelt(client, elsewhere, host):
    assert "POLYSNAP_ALLOWED_HOSTS" in fetch(client, f"http://{host}:{elsewhere.server_port}/a.png")["error"]
    assert elsewhere.seen == []


@pytest.mark.parametrize("entry", ["localhost", "localhost:{port}", "127.0.0.0/8 ::1"])
def test_the_admin_can_list_a_name_a_port_or_a_network(new_client, elsewhere, entry):
    client = new_client(allowed_hosts=tuple(entry.format(port=elsewhere.server_port).split()))
    assert loads(client, f"http://localhost:{elsewhere.server_port}/a.png")
    assert elsewhere.seen[0][1]["Host"] == f"localhost:{elsewhere.server_port}"


def test_every_redirect_is_checked(new_client, uploads, elsewhere):
    client = new_client(allowed_hosts=(elsewhere.host,))
    with file_server() as unlisted:
        targets = {
            f"{unlisted.url}/a.png": "private address",
            f"{uploads.url}/api/projects": "does not serve media",
            "file:///nothing.png": "not http or https",
            "/hop": "redirects more than",
        }
        for target, message in targets.items():
            elsewhere.files["/hop"] = redirect_to(target)
            assert message in fetch(client, f"{elsewhere.url}/hop")["error"]
        assert unlisted.seen == uploads.seen == []


def test_which_addresses_are_public():
    """Classified only: nothing is contacted."""
    assert is_public("93.184.216.34") and is_public("2606:4700::1") and is_public("64:ff9b::5db8:d822")
    private = "10.0.0.1 100.64.0.1 169.254.1.1 224.0.0.1 0.0.0.0 fd00::1 fe80::1 64:ff9b::a00:1 2002:a00:1:: ::a00:1"
    assert not any(map(is_public, private.split()))


def test_https_checks_the_name_although_it_connects_to_the_checked_address(new_client, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    client = new_client(allowed_hosts=("localhost", "127.0.0.1"))
    with file_server(tls) as server:
        server.files["/a.png"] = PICTURE
        assert loads(client, f"https://localhost:{server.server_port}/a.png")
        assert "certificate is not trusted" in fetch(client, f"{server.url}/a.png")["error"]


def test_a_missing_file_is_not_remembered_as_missing(client, uploads):
    del uploads.files[UPLOAD]
    assert fetch(client, UPLOAD)["error"] == "Cannot load the image. Its server answered 404."
    uploads.files[UPLOAD] = PICTURE
    assert loads(client, UPLOAD)


def test_a_file_is_fetched_once_and_again_when_it_may_have_changed(client, uploads, provider, monkeypatch):
    assert loads(client, UPLOAD) and loads(client, UPLOAD)
    assert len(uploads.seen) == 1
    first = provider.last_call[0]

    monkeypatch.setattr(frames, "FRESH_SECONDS", 0)
    assert loads(client, UPLOAD)
    assert provider.last_call[0].rgb is first.rgb

    uploads.files[UPLOAD] = encoded(picture(objects=[(5, 5, 35, 95), GREEN]))
    assert iou(shapes(fetch(client, UPLOAD))[0], (5, 5, 35, 95)) > 0.95
    assert provider.last_call[0].key != first.key


def test_an_unchanged_file_with_an_etag_is_not_sent_again(client, uploads, monkeypatch):
    monkeypatch.setattr(frames, "FRESH_SECONDS", 0)
    uploads.files[UPLOAD] = lambda h: h.reply(304) if h.headers["If-None-Match"] else h.reply(200, PICTURE, ETag='"1"')
    assert loads(client, UPLOAD) and loads(client, UPLOAD)
    assert uploads.seen[1][1]["If-None-Match"] == '"1"'


def endless(chunk, pause, start=b"HTTP/1.0 200 OK\r\n\r\n"):
    def reply(handler):
        handler.wfile.write(start)
        while True:
            handler.wfile.write(chunk)
            time.sleep(pause)

    return reply


@pytest.mark.parametrize(
    ("reply", "seconds", "message"),
    [
        (lambda handler: handler.reply(200, **{"Content-Length": 1 << 40}), 30, "over the limit of 1 MB"),
        (endless(bytes(1 << 16), 0), 30, "over the limit of 1 MB"),
        (endless(b"x", 0.02), 0.3, "too slow"),
        (endless(b"x", 0.02, b"HTTP/1.0 200 OK\r\nServer: "), 0.3, "too slow"),
        (endless(b"HTTP/1.1 100 Continue\r\n\r\n", 0.02, b""), 0.3, "too slow"),
        (endless(b"0", 0.02, b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"), 0.3, "too slow"),
        (lambda handler: handler.reply(200, b"short", **{"Content-Length": 99}), 30, "connection"),
    ],
)
def test_downloads_are_limited_in_size_and_time(client, uploads, monkeypatch, reply, seconds, message):
    monkeypatch.setattr(limits, "DOWNLOAD_BYTES", limits.MEGABYTE)
    monkeypatch.setattr(limits, "DOWNLOAD_SECONDS", seconds)
    uploads.files[UPLOAD] = reply
    assert message in fetch(client, UPLOAD)["error"]


@pytest.mark.parametrize("has_length", [False, True])
def test_a_download_that_was_cut_short_is_not_kept_under_its_etag(client, uploads, has_length):
    def reply(handler):
        if handler.headers["If-None-Match"]:
            return handler.reply(304)
        length = f"Content-Length: {len(content)}\r\n" * has_length
        return handler.wfile.write(f'HTTP/1.0 200 OK\r\nETag: "1"\r\n{length}\r\n'.encode() + content)

    uploads.files[UPLOAD], content = reply, PICTURE[:150]
    assert "damaged" in fetch(client, UPLOAD)["error"]
    content = PICTURE
    assert loads(client, UPLOAD)


def test_the_etag_of_a_body_of_unknown_length_is_not_trusted(client, uploads, monkeypatch):
    monkeypatch.setattr(frames, "FRESH_SECONDS", 0)
    uploads.files[UPLOAD] = lambda handler: handler.wfile.write(b'HTTP/1.0 200 OK\r\nETag: "1"\r\n\r\n' + PICTURE)
    assert loads(client, UPLOAD) and loads(client, UPLOAD)
    assert uploads.seen[1][1]["If-None-Match"] is None


@pytest.mark.parametrize(
    ("path", "is_host_set"),
    [("/data/local-files/?d=a%20b.png", False), ("/storage-data/uploaded/?filepath=a.png", False), (UPLOAD, True)],
)
def test_links_with_label_studios_public_address_load_from_its_own(new_client, uploads, elsewhere, path, is_host_set):
    public, uploads.files[path] = f"{elsewhere.url}/labelling", PICTURE
    client = new_client(label_studio_host=public * is_host_set)
    assert loads(client, public + path)
    assert (tokens(uploads), elsewhere.seen) == ([f"Token {client.settings.api_key}"], [])


def test_the_projects_data_login_goes_to_the_images_host_alone(new_client, uploads, elsewhere):
    def ask(reference, login):
        body = predict_body(box(RED), data={"image": reference})
        body["params"] |= {"login": login, "password": "secret"}
        return client.http.post("/predict", json=body).json["results"][0]

    expected = "Basic " + base64.b64encode(b"team:secret").decode()
    with file_server() as host:
        client = new_client(allowed_hosts=(host.host, elsewhere.host))
        host.files["/a.png"] = lambda h: (
            h.reply(200, PICTURE) if h.headers["Authorization"] == expected else h.reply(401)
        )
        host.files |= {"/here": redirect_to("/a.png"), "/away": redirect_to(f"{elsewhere.url}/a.png")}
        assert all(shapes(ask(each, "team")) for each in (f"{host.url}/here", f"{host.url}/away", UPLOAD))
        assert "answered 401" in ask(f"{host.url}/here", None)["error"]
    assert (tokens(elsewhere), tokens(uploads)) == ([None], [f"Token {client.settings.api_key}"])
