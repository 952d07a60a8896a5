"""The keys at the top of both programs' config files."""

from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from .config_file import SettingError
from .mqtt.broker import Broker, Login, Tls, locate


class ProgramFile(Struct, kw_only=True, forbid_unknown_fields=True):
    """The settings that both programs' config files have: the broker, and the state folder."""

    broker: str = "mqtt://localhost"
    client_id: str | None = None
    state_dir: str = "state"
    login: Login | None = None
    tls: Tls | None = None

    def find_broker(self, folder: Path) -> Broker:
        if self.client_id is not None and not (
            0 < len(self.client_id.encode()) <= 100 and self.client_id.isprintable()
        ):
            raise SettingError("client_id", 'must be 1 to 100 bytes of printable text, such as "line-3-gateway"')
        return replace(locate(self.broker, self.login, self.tls, folder), client_id=self.client_id)

    def refuse_inside(self, table: object) -> None:
        """In TOML, a line added at the end of a file belongs to the last table."""
        for key in table if isinstance(table, dict) else ():
            if key in self.__struct_fields__ and key not in ("task", "agent"):
                raise ValueError(f'"{key}" is a setting of the whole file; move it to the top, above the first table')

    def find_state(self, folder: Path) -> Path:
        try:
            return folder / Path(self.state_dir).expanduser()
        except RuntimeError:
            raise SettingError("state_dir", 'is in an unknown home folder; write a path like "~/state"') from None
