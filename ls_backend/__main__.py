from ls_backend.cli import app

app(prog_name="polysnap")
