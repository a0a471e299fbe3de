"""How the service was asked to run."""

from ipaddress import ip_address

from pydantic import BaseModel

from model_store.folders import Location


class Config(BaseModel):
    """`serve`'s options, which its `--help` explains, and the keys."""

    models: Location
    state: str | None = None
    host: str = "127.0.0.1"
    port: int = 8000
    root_path: str = ""
    workers: int = 1
    api_key: str | None = None
    read_key: str | None = None
    request_timeout: float = 30
    allow_keyless: bool = False
    allow_data_loss: bool = False
    allowed_hosts: tuple[str, ...] = ()
    wait_for_model: bool = False
    access_log: bool = True

    @property
    def on_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"
