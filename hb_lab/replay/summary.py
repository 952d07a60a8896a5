"""A replay's result on the terminal."""

from typing import Any

import click

from hb_lab.score import DAY
from hb_runtime.terminal import count, percent, print_table
from protocol.durations import spoken


def print_summary(result: dict[str, Any]) -> None:
    rounds, labels, timed = count(result["rounds"], "round"), count(result["labels_used"], "label"), "days" in result
    if timed:
        asked = f"{count(result['questions'], 'question')} ({result['questions_a_day']:.1f} a day)"
        click.echo(f"{spoken(result['days'] * DAY)} of history in {rounds}, with {asked} and {labels}.")
    else:
        click.echo(
            f"{rounds}, {labels} used ({percent(result['labels_used'] / result['rounds'])}). "
            f"An agent was exploring in {percent(result['exploring_share'], 0)} of the rounds."
        )
    if unscored := result["rounds"] - result["scored"]:
        click.echo(f"Not scored, for want of a label: {count(unscored, 'round')}.")
    errors = [
        ("published state" if timed else "fused decision", result),
        *((f"agent {name} alone", agent) for name, agent in result["agents"].items()),
        (f'always "{result["commonest"]["class"]}"', result["commonest"]),
        ("repeating the last answer", result["last_answer"]),
    ]
    click.echo()
    print_table(["", "error"], [[who, percent(score["error"])] for who, score in errors], right=(1,))
    click.echo()
    if timed:
        _print_entries(result)
    else:
        recalls = [[name, f"{each['rows']:,}", percent(each["recall"])] for name, each in result["classes"].items()]
        print_table(["class", "rows", "recall"], recalls, right=(1, 2))


def _print_entries(result: dict[str, Any]) -> None:
    def figures(score: dict[str, Any], error: str = "error") -> list[str]:
        entries = score["false_entries_a_week"]
        return [percent(score[error]), "-" if entries is None else f"{entries:.1f}"]

    later = result["second_half"]
    rows = [
        [name, f"{each['rows']:,}", *figures(each), *figures(later["classes"][name])]
        for name, each in result["classes"].items()
    ]
    balanced = [*figures(result, "balanced_error"), *figures(later, "balanced_error")]
    header = ["class", "rounds", "error", "false entries a week", "second half: error", "false entries a week"]
    print_table(header, [*rows, ["all, balanced", f"{result['scored']:,}", *balanced]], right=(1, 2, 3, 4, 5))
