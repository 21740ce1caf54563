"""Label Studio's own exports."""

from io import BytesIO
from zipfile import ZipFile

import requests


def exported(studio, project, export_type):
    url = f"{studio.url}/api/projects/{project.id}/export?exportType={export_type}"
    archive = ZipFile(BytesIO(requests.get(url, headers=studio.api.authorization(), timeout=120).content))
    return {name: archive.read(name) for name in archive.namelist()}
