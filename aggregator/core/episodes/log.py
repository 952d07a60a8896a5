"""The task's episodes: each is published as it ends, with the time left of a cycle and a reminder when one waits."""

from msgspec import Struct, convert, to_builtins

from aggregator.core.context import Context
from aggregator.core.session.notices import Notices
from protocol import public
from protocol.durations import spoken
from protocol.votes import CycleProgress, Votes

KEPT = 40  # episodes of the last class, on which the record rests


class Announced(Struct, array_like=True):
    """An episode of the last class, on which automations act. Times are wall times."""

    start: float
    end: float | None
    late: float | None  # seconds from the last event or the end of the work, until the state showed it


class Stored(Struct):
    """What is stored. Classes are under their first names."""

    class_: str | None = None
    start: float = 0.0
    reminded: bool = False
    announced: list[Announced] = []
    count: int = 0  # of all that were announced
    cycle: public.Cycle = public.Cycle()


class EpisodeLog:
    """Follows the published state. A spell of `unknown` ends no episode."""

    def __init__(self, context: Context, notices: Notices) -> None:
        self._context, self._notices = context, notices
        self.stored = convert(context.store.get("episodes") or {}, Stored)

    def follow(self, state: str | None, votes: Votes) -> None:
        settings, stored, wall = self._context.settings, self.stored, self._context.wall()
        progress, cycle = next((vote.progress for vote in votes.values() if vote.progress), None), stored.cycle
        if state and settings.first_name(state) != stored.class_:
            self._change(state, progress)
        left = progress.minutes_left if progress and state else None
        stored.cycle = public.Cycle(left, stored.cycle.count, stored.cycle.last)
        if stored.cycle != cycle:
            self.announce()
        after = settings.remind_after
        if after and state == settings.classes[-1] and not stored.reminded and wall - stored.start >= after:
            stored.reminded, text = True, f"{self._context.name} has been {state} for {spoken(after)}"
            self._context.send(self._context.topics["reminder"], public.encode(public.Reminder(text)), qos=1)
            self._notices.add(text)
            self._save()

    @property
    def cycle(self) -> public.Cycle | None:
        return self.stored.cycle if self._context.settings.learner == "appliance" else None

    def announce(self) -> None:
        if self.cycle:
            self._context.send(self._context.topics["cycle"], public.encode(self.cycle), retain=True)

    def _change(self, state: str, progress: CycleProgress | None) -> None:
        context, stored, wall = self._context, self.stored, self._context.wall()
        names = dict(zip(context.settings.spec.classes, context.settings.classes, strict=True))
        running = context.settings.classes[1 : max(2, len(names) - 1)] if progress else ()
        ends_run = names.get(stored.class_ or "") in running and state not in running
        edge = max(stored.start, wall - progress.rest) if progress and ends_run else wall  # the rest was waited out
        if stored.class_ in names:
            energy = progress.energy if progress and ends_run else None
            times = public.timestamp(stored.start), public.timestamp(edge), round(edge - stored.start)
            episode = public.Episode(names[stored.class_], *times, energy)
            context.send(context.topics["episode"], public.encode(episode), qos=1)
            if ends_run and edge - stored.start >= 300 and (len(names) == 2 or state == context.settings.classes[-1]):
                stored.cycle = public.Cycle(None, stored.cycle.count + 1, episode)
        if stored.announced and stored.announced[-1].end is None:
            stored.announced[-1].end = wall
        if state == context.settings.classes[-1] and stored.class_:
            event = max(context.changes.events.values(), default=None)
            late = wall - edge if progress else None if event is None else context.now - event
            stored.announced, stored.count = (
                [*stored.announced[1 - KEPT :], Announced(wall, None, late)],
                stored.count + 1,
            )
        stored.class_, stored.start, stored.reminded = context.settings.first_name(state), edge, False
        self._save()

    def _save(self) -> None:
        self._context.store.put("episodes", to_builtins(self.stored))
