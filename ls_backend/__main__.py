from ls_backend.commands.cli import app

app(prog_name="polysnap")
