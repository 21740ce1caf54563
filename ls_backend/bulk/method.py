"""Which provider draws the outlines, and with which options."""

from dataclasses import dataclass, replace

from ls_backend.protocol.config import Tag
from polysnap import Options, PolysnapError
from polysnap.providers.registry import PROVIDERS


@dataclass(frozen=True)
class Method:
    provider: str
    options: Options

    @classmethod
    def chosen(cls, provider: str | None, detail: float | None) -> "Method":
        """From a command's options."""
        if provider and provider not in PROVIDERS:
            raise PolysnapError(f"Unknown provider {provider!r}. Choose from {', '.join(PROVIDERS)}.")
        return cls(provider or "auto", Options() if detail is None else Options(detail=detail))

    @classmethod
    def of_tag(cls, tag: Tag, provider: str | None = None, detail: float | None = None) -> "Method":
        """`provider` and `detail` override the tag's `model_*` options."""
        options = tag.options if detail is None else replace(tag.options, detail=detail)
        return cls(provider or tag.routing.provider, options)
