"""The site and the token that `proactiveval login` keeps."""

from pathlib import Path

import httpx
from pydantic import BaseModel, Field, ValidationError

from proactiveval.errors import InputError, NotSignedIn
from proactiveval.settings import EnvironmentSettings, Settings
from proactiveval.storage.blobs import appearing_whole

LOOPBACK = ("localhost", "127.0.0.1", "::1")


class ClientSettings(EnvironmentSettings):
    url: str | None = Field(None, description="The site to submit to, in place of `login`.")
    token: str | None = Field(None, description="An API token for that site, in place of `login`.")


class Credentials(BaseModel):
    url: str
    token: str = Field(repr=False)


def credentials_for(url: str, token: str) -> Credentials:
    token = token.strip()
    if not (token.isascii() and token.isprintable() and token):
        raise InputError(f"That is not a token. Copy one from {site_address(url)}/account.")
    return Credentials(url=site_address(url), token=token)


def site_address(typed: str) -> str:
    """From a host's name, or from the address of any of the site's pages."""
    typed = typed.strip()
    try:
        url = httpx.URL(typed if "://" in typed else f"https://{typed}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError(f"{typed!r} is not a site's address, such as https://eval.example.org.")
    scheme = "http" if "://" not in typed and url.host in LOOPBACK else url.scheme
    return f"{scheme}://{url.netloc.decode()}"


def is_exposed(credentials: Credentials) -> bool:
    url = httpx.URL(credentials.url)
    return url.scheme == "http" and url.host not in LOOPBACK


def save_credentials(credentials: Credentials) -> Path:
    with appearing_whole(_file()) as file:
        file.touch(mode=0o600)
        file.write_text(credentials.model_dump_json(), "utf-8")
    return _file()


def load_credentials() -> Credentials:
    given = ClientSettings()
    if given.url and given.token:
        return credentials_for(given.url, given.token)
    try:
        saved = Credentials.model_validate_json(_file().read_bytes())
    except (FileNotFoundError, ValidationError):
        saved = None
    # A saved token goes to no other site than its own.
    if saved is None or (given.url and site_address(given.url) != saved.url):
        raise NotSignedIn(
            "Run `proactiveval login URL` first, or set PROACTIVEVAL_URL and PROACTIVEVAL_TOKEN."
        )
    return credentials_for(saved.url, given.token or saved.token)


def _file() -> Path:
    return Settings().folder("client") / "credentials.json"
