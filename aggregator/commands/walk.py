"""Going through the open questions at a terminal."""

import click

from aggregator import queries
from aggregator.client.answering import give
from aggregator.config import Config
from aggregator.core.settings import TaskSettings
from hb_runtime.terminal import count, local_time, printable
from protocol.public import Answer, Question

from . import user
from .output import print_json


def walk(config: Config, as_json: bool) -> None:
    """With `as_json`, only list them."""
    questions = {task: queries.open_questions(config, task) for task in config.tasks}
    if as_json:
        print_json({"questions": questions})
    elif not any(questions.values()):
        click.echo("No question is open. To say what is true now: hb-aggregator label CLASS")
    else:
        all(_walk_task(config, task, each) for task, each in questions.items() if each)


def _walk_task(config: Config, task: str, questions: list[Question]) -> bool:
    """False once the person has had enough."""
    settings = config.tasks[task]
    choices = "  ".join(f"[{at}] {name}" for at, name in _numbered(settings).items())
    click.echo(f"{task}: {count(len(questions), 'open question')}, the newest first")
    click.echo(f"  {choices or ', '.join(settings.classes)}  [?] don't know  [Enter] later  [q] quit")
    for question in questions:
        about = f"{local_time(question.time)}" + ("" if question.key is None else f", {question.key}")
        if question.start and question.end:
            about = f"{local_time(question.start)} to {local_time(question.end)}"
        elif question.answers == "now":
            about = "right now"
        try:
            answer = _ask(settings, question.round, printable(f"{about} (the guess was {question.guess or 'none'})"))
        except click.Abort:
            return False
        if answer:
            receipt = give(config, task, answer, user())
            click.echo(f"  {printable(receipt.error or receipt.status)}")
            if receipt.warning:
                click.echo(f"  Warning: {printable(receipt.warning)}")
    return True


def _ask(settings: TaskSettings, round: int, prompt: str) -> Answer | None:
    while said := click.prompt(prompt, default="", show_default=False).strip():
        if name := settings.class_named(said) or _numbered(settings).get(said):
            return Answer(name, round)
        if said == "?":
            return Answer(None, round, skip=True)
        if said == "q":
            raise click.Abort
        click.echo(f"  Choose from {', '.join(settings.classes)}.")
    return None


def _numbered(settings: TaskSettings) -> dict[str, str]:
    """No numbers where they could be taken for classes."""
    if any(name.isdecimal() for name in settings.classes):
        return {}
    return {str(at): name for at, name in enumerate(settings.classes, 1)}
