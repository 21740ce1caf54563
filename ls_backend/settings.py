"""What the admin sets in the environment."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from polysnap import PolysnapError
from polysnap.providers.registry import PROVIDERS

URL_ADVICE = "Set LABEL_STUDIO_URL to Label Studio's address as seen from here, such as http://localhost:8080."
TRAINING_MINUTES = 4.5
TRAINING_NICE = 10  # A tenth of a core that others want. At 19, a busy machine takes minutes to import torch.

Number = TypeVar("Number", int, float)


def _default_models(environment: Mapping[str, str] = os.environ) -> Path:
    return Path(environment.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "polysnap" / "models"


@dataclass(frozen=True)
class Settings:
    label_studio_url: str = ""
    api_key: str = field(default="", repr=False)
    basic_auth: tuple[str, str] | None = field(default=None, repr=False)
    allowed_hosts: tuple[str, ...] = ()
    """Names, addresses and networks that images may come from although they are private."""
    models: Path = field(default_factory=_default_models)
    """The folder of what projects have learned."""
    training_minutes: float = TRAINING_MINUTES
    training_nice: int = TRAINING_NICE
    label_studio_host: str = ""
    """Label Studio as browsers see it. It writes that address into some of its tasks."""
    only_provider: str = ""
    """The one provider to load and serve, or empty for all."""

    def __post_init__(self) -> None:
        if self.label_studio_url and not is_server_url(self.label_studio_url):
            raise PolysnapError(f"LABEL_STUDIO_URL needs http:// or https://, a host, and no login. {URL_ADVICE}")
        if not all("!" <= character <= "~" for character in self.api_key):
            raise PolysnapError("LABEL_STUDIO_API_KEY holds spaces or odd characters. Set it to the token alone.")
        if self.basic_auth and not all(self.basic_auth):
            raise PolysnapError("Set both BASIC_AUTH_USER and BASIC_AUTH_PASS, or neither.")
        if max(map(ord, "".join(self.basic_auth or ())), default=0) > 0xFF:
            raise PolysnapError("Label Studio can send only Latin-1 characters in BASIC_AUTH_USER and BASIC_AUTH_PASS.")
        if self.only_provider not in ("", *PROVIDERS):
            raise PolysnapError(f"POLYSNAP_PROVIDER must be one of {', '.join(PROVIDERS)}.")
        if not 0 < self.training_minutes < math.inf:
            raise PolysnapError("POLYSNAP_TRAINING_MINUTES must be above 0.")
        if not 0 <= self.training_nice <= 19:
            raise PolysnapError("POLYSNAP_TRAINING_NICE must be from 0 to 19.")

    def check_encoders(self, feature: str) -> None:
        if self.only_provider == "fcm-eccl":
            raise PolysnapError(f"{feature} needs the image encoders, which POLYSNAP_PROVIDER=fcm-eccl leaves out.")

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> "Settings":
        login = environment.get("BASIC_AUTH_USER", ""), environment.get("BASIC_AUTH_PASS", "")
        return cls(
            label_studio_url=environment.get("LABEL_STUDIO_URL", "").strip().rstrip("/"),
            api_key=environment.get("LABEL_STUDIO_API_KEY", "").strip(),
            basic_auth=login if any(login) else None,
            allowed_hosts=tuple(environment.get("POLYSNAP_ALLOWED_HOSTS", "").lower().replace(",", " ").split()),
            models=Path(environment.get("POLYSNAP_MODELS") or _default_models(environment)).expanduser().absolute(),
            training_minutes=_number(environment, "POLYSNAP_TRAINING_MINUTES", TRAINING_MINUTES),
            training_nice=_number(environment, "POLYSNAP_TRAINING_NICE", TRAINING_NICE),
            label_studio_host=environment.get("LABEL_STUDIO_HOST", "").strip().rstrip("/"),
            only_provider=environment.get("POLYSNAP_PROVIDER", "").strip(),
        )


def _number(environment: Mapping[str, str], name: str, default: Number) -> Number:
    try:
        return type(default)(environment.get(name) or default)
    except ValueError:
        raise PolysnapError(f"{name} must be a number such as {default}.") from None


def is_server_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_address = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return has_address and not (parts.username or parts.query or parts.fragment)
