"""What can go wrong, each fault with its end."""

from collections.abc import Callable
from functools import partial
from typing import get_args

from .disk import Point
from .network import Host, Network

YEAR = 365 * 86_400.0
LONGEST = 1500.0  # seconds that a fault may last; longer than the scenario's agents keep any reading unasked


class Faults:
    """Starts faults in the simulated network, and ends them again."""

    def __init__(self, network: Network) -> None:
        self._network, self._random = network, network.random
        self._copies: dict[Host, tuple[bytes, bool]] = {}
        self.active = True
        self.kinds: dict[str, tuple[Callable[[Host], None], int]] = {  # with how often each comes
            "crash": (self._crash, 12),
            "stop": (network.stop, 2),
            "partition": (self._partition, 3),
            "suspension": (self._suspend, 3),
            "stall": (self._stall, 3),
            "hanging rule": (self._hang_rule, 2),
            "broker restart": (self._restart_broker, 1),
            "clock jump": (self._set_clock, 2),
            "full disk": (self._fill_disk, 1),
            "backup": (self._back_up, 3),
            "restore": (self._restore, 2),
            "wipe": (self._wipe, 1),
            "damage": (self._damage, 2),
        }

    def strike(self, kind: str, host: Host) -> None:
        if self.active:
            self.kinds[kind][0](host)

    def revive(self, host: Host) -> None:
        """Start it again after a while: mostly at once, as a service manager does."""
        self._after_a_while(partial(self._network.start, host))

    def mend_all(self) -> None:
        self.active = False
        self._network.start_broker()
        for host in self._network.hosts:
            host.disk.fuse = None
            host.stalls_for = 0.0
            self._release_rule(host)
            self._free_disk(host)
            self._network.resume(host)
            self._heal(host)
            self._network.start(host)

    def _after_a_while(self, action: Callable[[], None]) -> None:
        longest = LONGEST if self._random.random() < 0.15 else 40.0
        self._network.later(longest ** self._random.random() - 0.9, lambda: action() if self.active else None)

    def _begin(self, host: Host | None, event: str, counted_as: str) -> None:
        self._network.tally[counted_as] += 1
        self._network.note(host, event)

    def _crash(self, host: Host) -> None:
        if host.node and self._random.random() < 0.15:
            self._network.crash(host)
        else:
            point = self._random.choice(get_args(Point))
            host.disk.fuse = point, self._random.randrange(2 if "sync" in point else 12)

    def _partition(self, host: Host) -> None:
        """It takes a while for either end to notice."""
        if not host.cut_off:
            host.cut_off = True
            self._begin(host, "is cut off", "partitions")
            self._network.later(
                self._random.uniform(0, 23), lambda: self._network.disconnect(host) if host.cut_off else None
            )
            self._after_a_while(partial(self._heal, host))

    def _heal(self, host: Host) -> None:
        if host.cut_off:
            self._network.disconnect(host)  # TCP leaves no gap in a connection that lives on
            host.cut_off = False
            self._network.connect(host)

    def _suspend(self, host: Host) -> None:
        self._network.tally["suspensions"] += 1
        self._network.suspend(host)
        self._after_a_while(partial(self._network.resume, host))

    def _stall(self, _host: Host) -> None:
        """The gateway is held up while the votes of its next round come in."""
        self._network.tally["stalls"] += 1
        self._network.hosts[0].stalls_for = self._random.uniform(0.5, 5)

    def _hang_rule(self, host: Host) -> None:
        if host.hung_rules is None and host is not self._network.hosts[0]:
            host.hung_rules = []
            self._begin(host, "has a rule that hangs", "hanging rules")
            self._after_a_while(partial(self._release_rule, host))

    def _release_rule(self, host: Host) -> None:
        calls, host.hung_rules = host.hung_rules, None
        for call in calls or ():
            call()

    def _restart_broker(self, _host: Host) -> None:
        if self._network.broker_up:
            self._network.tally["broker restarts"] += 1
            self._network.kill_broker()
            self._after_a_while(self._network.start_broker)

    def _set_clock(self, host: Host) -> None:
        host.skew += self._random.choice((-YEAR, YEAR))
        self._begin(host, "has its clock set", "clock jumps")

    def _fill_disk(self, host: Host) -> None:
        host.disk.full = True
        self._begin(host, "has a full disk", "full disks")
        self._after_a_while(partial(self._free_disk, host))

    def _free_disk(self, host: Host) -> None:
        if host.disk.full:
            host.disk.full = False
            self._network.note(host, "has room on its disk")

    def _back_up(self, host: Host) -> None:
        marked = self._random.random() < 0.5
        self._copies[host] = host.disk.marked(host.disk.written) if marked else host.disk.written, marked
        self._network.note(host, "is backed up")

    def _restore(self, host: Host) -> None:
        if host in self._copies:
            image, marked = self._copies.pop(host)
            self._replace(host, image, "is restored from " + ("a backup" if marked else "a plain copy"), "restores")

    def _wipe(self, host: Host) -> None:
        self._copies.pop(host, None)
        self._replace(host, b"", "is wiped", "wipes")

    def _damage(self, host: Host) -> None:
        """What the check at a start misses stays in the file, and must do no harm."""
        if host.node:
            self._network.crash(host)
        if not host.disk.flip_a_bit(self._random):
            self._begin(host, "has a bit flipped that no check finds", "flipped bits that did no harm")
        elif good := host.disk.good:
            self._replace(host, host.disk.marked(good), "is restored from its good copy", "damaged files")
        else:
            self._replace(host, b"", "is wiped by damage", "damaged files")

    def _replace(self, host: Host, image: bytes, event: str, counted_as: str) -> None:
        if host.node:
            self._network.crash(host)
        host.disk.written = host.disk.synced = image
        host.disk.good = None
        self._begin(host, event, counted_as)
