"""Images through a real Label Studio: tokens, local files, a bucket, a path prefix, HTTPS and a restart."""

import boto3
import pytest
import trustme
from moto.server import ThreadedMotoServer
from typer.testing import CliRunner

from ls_backend.commands.cli import app
from ls_backend.demo.servers import free_port
from ls_backend.media import frames
from ls_backend.protocol.ready_configs import ready_config
from ls_backend.studio.api import LabelStudio
from ls_backend.studio.projects import create_project
from support.nginx import run_nginx
from support.wire import RED, box, encoded, iou, picture, predict_body, shapes

PICTURE = encoded(picture())


@pytest.fixture
def project(new_project):
    return new_project(None, tasks=[])


def answer(client, reference, task=1):
    body = predict_body(box(RED), data={"image": reference})
    body["tasks"][0]["id"] = task
    return client.http.post("/predict", json=body).json["results"][0]


def loads(client, reference, task=1):
    return iou(shapes(answer(client, reference, task))[0], RED) > 0.95


def test_an_upload_with_each_kind_of_token(label_studio, project, new_client):
    api = label_studio.api
    upload = api.upload(project.id, "dog (8) ü.png", PICTURE)
    legacy = api.call("GET", "/api/current-user/token")["token"]
    assert loads(new_client(label_studio_url=api.url, api_key=api.token), upload)
    for refused in ("", legacy, "not.a.token"):
        assert "LABEL_STUDIO_API_KEY" in answer(new_client(label_studio_url=api.url, api_key=refused), upload)["error"]
    api.call("POST", "/api/jwt/settings", json={"api_tokens_enabled": True, "legacy_api_tokens_enabled": True})
    try:
        assert loads(new_client(label_studio_url=api.url, api_key=legacy), upload)
    finally:
        api.call("POST", "/api/jwt/settings", json={"api_tokens_enabled": True, "legacy_api_tokens_enabled": False})


def test_a_local_file(label_studio, project, local_files, new_client):
    (local_files / "images").mkdir()
    (local_files / "images" / "a b.png").write_bytes(PICTURE)
    label_studio.api.call(
        "POST", "/api/storages/localfiles", json={"project": project.id, "path": str(local_files / "images")}
    )
    client = new_client(label_studio_url=label_studio.url, api_key=label_studio.api.token)
    assert loads(client, "/data/local-files/?d=images/a b.png")
    assert "404" in answer(client, "/data/local-files/?d=images/other.png")["error"]


@pytest.fixture(scope="module")
def bucket():
    """The host of an S3 server that holds one picture."""
    host = f"127.0.0.1:{(port := free_port())}"
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    s3 = boto3.client(
        "s3", "us-east-1", endpoint_url=f"http://{host}", aws_access_key_id="a", aws_secret_access_key="b"
    )
    s3.create_bucket(Bucket="photos")
    s3.put_object(Bucket="photos", Key="dog (8).png", Body=PICTURE)
    yield host
    server.stop()


@pytest.mark.parametrize("presign", [True, False])
def test_a_bucket_that_label_studio_redirects_to_or_proxies(label_studio, project, bucket, new_client, presign):
    api, reference = label_studio.api, "s3://photos/dog (8).png"
    storage = {"bucket": "photos", "s3_endpoint": f"http://{bucket}", "region_name": "us-east-1", "presign": presign}
    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b"}
    api.call("POST", "/api/storages/s3", json={"project": project.id, **storage, **keys})
    task = api.add_task(project.id, {"image": reference})
    settings = {"label_studio_url": api.url, "api_key": api.token}
    if presign:
        assert "POLYSNAP_ALLOWED_HOSTS" in answer(new_client(**settings), reference, task)["error"]
        settings["allowed_hosts"] = (bucket,)
    assert loads(new_client(**settings), reference, task)


def test_a_stock_label_studio_under_a_prefix_behind_https_across_a_restart(
    start_label_studio, new_client, tmp_path, monkeypatch
):
    """One test, because each start of Label Studio takes long."""
    port, front_port, folder = free_port(), free_port(), tmp_path / "label-studio"
    front = f"https://127.0.0.1:{front_port}/labelling"
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    proxy = f"""server {{
        listen 127.0.0.1:{front_port} ssl; ssl_certificate server.pem; ssl_certificate_key server.pem;
        location /labelling/ {{ proxy_pass http://127.0.0.1:{port}/; }}
    }}"""
    env = {"LABEL_STUDIO_HOST": front, "ML_BLOCK_LOCAL_IP": "true", "SSRF_PROTECTION_ENABLED": "true"}
    monkeypatch.setattr(frames, "FRESH_SECONDS", 0)

    def assert_refusal_is_explained():
        variables = {"LABEL_STUDIO_URL": front, "LABEL_STUDIO_API_KEY": api.token}
        for command in ("connect", "doctor"):
            arguments = [command, "--project", str(project), "--backend-url", f"http://127.0.0.1:{free_port()}"]
            run = CliRunner().invoke(app, arguments, env=variables)
            assert run.exit_code == 1
            assert "ML_BLOCK_LOCAL_IP=false and SSRF_PROTECTION_ENABLED=false" in run.output
        assert "polysnap plugin" in run.output
        assert api.call("GET", "/api/ml", params={"project": project}) == []

    with run_nginx(tmp_path, proxy):
        with start_label_studio(env, folder, port) as studio:
            settings = {"label_studio_url": front, "api_key": studio.api.token}
            assert "REQUESTS_CA_BUNDLE" in answer(new_client(**settings), "/data/upload/1/a.png")["error"]
            monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
            client = new_client(**settings)
            api = LabelStudio(front, studio.api.token)
            project, _ = create_project(api, "Prefixed", ready_config(), [], None)
            api.call("POST", f"/api/projects/{project}/import", files={"a.png": ("a.png", PICTURE)})
            (task,) = api.call("GET", "/api/tasks/", params={"project": project, "resolve_uri": "false"})["tasks"]
            upload = task["data"]["image"]
            assert upload.startswith("/labelling/data/upload/")
            assert loads(client, upload)
            assert loads(new_client(label_studio_url=studio.url, api_key=api.token), upload)
            assert_refusal_is_explained()
        assert "502" in answer(client, upload)["error"]
        with start_label_studio(env | {"ML_BLOCK_LOCAL_IP": "false"}, folder, port):
            assert loads(client, upload)
            assert_refusal_is_explained()
