"""The libpq parameters for a shared store's URL."""

import ipaddress
import os
import re

import psycopg
from psycopg.conninfo import conninfo_to_dict

from isoline.errors import StoreError

_DEFAULTS = {
    "application_name": "Isoline",
    "connect_timeout": "5",
    # A connection whose peer has vanished fails within about 20 s, instead of many minutes.
    "keepalives_idle": "5",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
}


def parse_store_url(url: str) -> dict[str, str]:
    """A host other than this machine needs verified TLS, unless the URL or PGSSLMODE sets `sslmode`."""
    # The message omits the URL, and libpq's error, which quotes it: it may contain a password.
    error = StoreError(
        "The shared store's URL must have the form postgresql://user@host:port/database, "
        "with special characters percent-encoded."
    )
    try:
        parameters = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, UnicodeError):
        raise error from None
    # An unencoded "@" or "/" in a password moves part of it into another parameter.
    is_misparsed = "@" in parameters.get("host", "") + parameters.get("dbname", "")
    if not is_store_url(url) or is_misparsed or not re.fullmatch(r"[\d,]*", parameters.get("port", "")):
        raise error
    if not os.environ.get("PGSSLMODE") and not _is_local(parameters):
        parameters.setdefault("sslmode", "verify-full")
    return _DEFAULTS | parameters | {"client_encoding": "UTF8"}


def is_store_url(text: str) -> bool:
    return text.startswith(("postgresql://", "postgres://"))


def describe_location(parameters: dict[str, str]) -> str:
    address = ":".join(parameters[name] for name in ("host", "port") if name in parameters)
    return f"The shared store {address}/{parameters.get('dbname', '')}"


def _is_local(parameters: dict[str, str]) -> bool:
    if "service" in parameters or os.environ.get("PGSERVICE"):
        return False
    hosts = [
        host
        for name, variable in (("host", "PGHOST"), ("hostaddr", "PGHOSTADDR"))
        for host in parameters.get(name, os.environ.get(variable, "")).split(",")
    ]
    return all(map(_is_local_host, hosts))


def _is_local_host(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("", "localhost") or host.startswith("/")
