import json
from pathlib import Path
from typing import Any

from polysnap.errors import PolysnapError


def load_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())  # Given bytes, it allows a byte-order mark and UTF-16.
    except OSError as error:
        raise PolysnapError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise PolysnapError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise PolysnapError(f"{file} is not valid JSON: {error}.") from None
