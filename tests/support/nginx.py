import shutil
from contextlib import contextmanager

from ls_backend.demo.servers import free_port, serving

FRAME = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{ listen 127.0.0.1:{probe}; return 204; }}
    {blocks}
}}
"""


@contextmanager
def run_nginx(folder, blocks):
    """`blocks` go into the `http` block."""
    probe = free_port()
    (folder / "nginx.conf").write_text(FRAME.format(probe=probe, blocks=blocks))
    command = [shutil.which("nginx") or "/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with serving(command, f"http://127.0.0.1:{probe}", folder / "nginx.log", {}):
        yield
