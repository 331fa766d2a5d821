from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import Option

from pricer.cli.options import AsJson, connected, run
from pricer.errors import InputError, suggest
from pricer.settings import Settings

if TYPE_CHECKING:
    from pricer.stream.dead_letters import Letter


@connected
def dead_letters(
    settings: Settings,
    reason: Annotated[str | None, Option(help="Only those refused for this reason.")] = None,
    resend: Annotated[bool, Option("--resend", help="Send them in again.")] = False,
    examples: Annotated[int, Option(min=0, help="How many to show of each reason.")] = 3,
    as_json: AsJson = False,
) -> None:
    """List the refused events by reason, or resend them once the cause is fixed."""
    from pricer.cli import views
    from pricer.events import Refusal
    from pricer.stream import dead_letters, kafka

    if reason is not None and reason not in get_args(Refusal):
        raise InputError(f"--reason: there is no {reason!r}. {suggest(reason, get_args(Refusal))}")

    async def job() -> "tuple[list[Letter], int]":
        async with kafka.reader(settings) as reader:
            found = (await dead_letters.read_letters(reader, settings.topics)).values()
        chosen = [each for each in found if not each.resent and reason in (None, each.reason)]
        whole = [each for each in chosen if not each.truncated] if resend else []
        parcels: list[Any] = []
        if any(each.source.topic not in settings.topics for each in whole):
            from pricer.stream.sources.forward import translate_again

            whole, parcels = await translate_again(settings, whole)
        if whole:
            async with kafka.producer(settings) as producer:
                await dead_letters.resend(producer, settings.topics, whole, parcels)
        return sorted(chosen, key=lambda letter: -letter.source.timestamp), len(whole)

    letters, resent = run(job())
    counts = dict(Counter(letter.reason for letter in letters).most_common())
    shown = [
        letter for name in counts for letter in [e for e in letters if e.reason == name][:examples]
    ]
    if as_json:
        views.print_json({"reasons": counts, "resent": resent, "examples": [*map(_fields, shown)]})
    elif not letters:
        print("There are no dead letters.")
    else:
        rows = [
            (
                e.reason,
                "{topic}/{partition}@{offset}".format(**_fields(e)),
                e.message,
                f"{counts[e.reason]:,}",
            )
            for e in shown
        ]
        views.out.print(views.table(("Reason", "Latest at", "Why", "In all"), rows, text_columns=3))
        print(f"{len(letters):,} dead letters." + (f" Resent {resent:,}." if resend else ""))


def _fields(letter: "Letter") -> dict[str, object]:
    source = letter.source
    return {
        "reason": letter.reason,
        "message": letter.message,
        "topic": source.topic,
        "partition": source.partition,
        "offset": source.offset,
        "value": (source.value or b"")[:1000].decode(errors="replace"),
    }
