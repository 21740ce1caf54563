"""Writes the plugin into a folder that Label Studio or nginx can serve it from."""

import json
import re
import shutil
from pathlib import Path, PurePath

from ls_backend import limits

_HERE = Path(__file__).parent
_SCRIPTS_FOLDER = "polysnap_scripts"
_CONSTANTS = {
    "BOX_REACH": limits.BOX_REACH,
    "NEIGHBOURS": limits.NEIGHBOURS,
    "OLDEST_LABEL_STUDIO": ".".join(map(str, limits.OLDEST_LABEL_STUDIO)),
}
"""What scripts/constants.d.ts declares."""

_NGINX_INCLUDE = """\
# Written by `polysnap plugin`. Include it in the location block that proxies to Label Studio.

# sub_filter cannot read compressed pages.
proxy_set_header Accept-Encoding "";
sub_filter '<script id="app-settings"'
           '<script type="module" src="{prefix}/polysnap/main.js"></script><script id="app-settings"';

location ^~ {prefix}/polysnap/ {{
    alias "{scripts}/";
    types {{ text/javascript js; }}
    expires epoch;
}}
"""


def write_plugin(folder: Path) -> dict[str, str]:
    """Returns the environment variables with which `label-studio start` serves the plugin."""
    _copy_files(_HERE / "scripts", "*.js", folder / _SCRIPTS_FOLDER)
    constants = "".join(f"export const {name} = {json.dumps(value)};\n" for name, value in _CONSTANTS.items())
    (folder / _SCRIPTS_FOLDER / "constants.js").write_text(constants, encoding="utf-8")
    _copy_files(_HERE / "site", "polysnap_*.py", folder)
    return environment_for(folder.resolve())


def environment_for(folder: PurePath) -> dict[str, str]:
    return {"PYTHONPATH": str(folder), "DJANGO_SETTINGS_MODULE": "polysnap_settings"}


def write_nginx_include(folder: Path, prefix: str = "") -> Path:
    """`prefix` is the path under which Label Studio is served, such as `/labelling`."""
    prefix = prefix.rstrip("/")
    if not re.fullmatch(r"(/[\w.~-]+)*", prefix, flags=re.ASCII):
        raise ValueError("The prefix must be a URL path such as /labelling.")
    scripts = (folder.resolve() / _SCRIPTS_FOLDER).as_posix()
    # nginx has no way to escape a dollar sign.
    if re.search(r'[$"\\]', scripts):
        raise ValueError('nginx cannot serve a folder with $, " or \\ in its path. Choose another folder.')
    write_plugin(folder)
    include = folder.resolve() / "polysnap.nginx.conf"
    include.write_text(_NGINX_INCLUDE.format(prefix=prefix, scripts=scripts), encoding="utf-8")
    return include


def _copy_files(source: Path, pattern: str, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for file in source.glob(pattern):
        shutil.copyfile(file, target / file.name)
