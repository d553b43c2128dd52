"""What no recording may say, whatever the server does. The tests ask this of every recording."""

from collections import defaultdict
from itertools import pairwise

from tools.rig.recording.meanings import family
from tools.rig.recording.model import unnumbered
from tools.watch.moments import moments

SENDING = ("starts", "asks", "finishes", "sends", "replies", "says hello")
ENDING = ("has the reply", "closes", "half-closes", "resets", "fails")


def untruths(recording):
    """In the order in which the page tells the events, and on the lanes."""
    told = defaultdict(list)
    for place, moment in enumerate(moments(recording.events)):
        told[id(moment.event)].append(place)
    found = [
        f"{effect.who}: {effect.with_result} at {effect.end} is before its cause,"
        f" {cause.who}: {cause.text} at {cause.start}"
        for cause, effect in _causes(recording)
        if effect.end < cause.start or told[id(effect)][-1] < told[id(cause)][0]
    ]
    return [
        *found,
        *_after_a_close(recording),
        *_on_the_lanes(recording),
        *_in_the_words(recording),
    ]


def _after_a_close(recording):
    """One name for two connections would show bytes on a connection that is closed."""
    lone = {one.name for one in recording.clients if one.copies == 1}
    events = [one for one in recording.events if unnumbered(one.subject) in lone]
    starts = [one for one in recording.events if family(one.name) == "clone"]
    if any("CLONE_THREAD" not in one.detail for one in starts):
        return  # Parent and child each close their own descriptor.
    for close in (one for one in events if one.name == "close"):
        for one in events:
            if one.subject == close.subject and one.start > close.end and "byte" in one.result:
                yield f"{one.with_result} at {one.start} is after {close.text} at {close.end}"


def _causes(recording):
    """Pairs of a cause and an effect. Of several possible causes, the first is taken."""
    events = sorted(recording.events, key=lambda event: event.start)
    for client in recording.clients:
        if client.start >= 0 and client.copies == 1:
            yield from _of_a_client(client.name, events, is_whole=not recording.gap)
    for event in events:
        if family(event.name) == "clone":
            yield from ((event, one) for one in events if one.who == event.result)
        if event.submitted_in is not None and not event.unfinished:
            yield recording.events[event.submitted_in], event
    signals = [one for one in events if one.subject == "eventfd" and family(one.name) == "write"]
    for one in events:
        if signals and one.result.startswith("ready") and "eventfd" in one.with_result:
            yield signals[0], one


def _of_a_client(name, events, is_whole):
    steps = [one for one in events if one.kind == "step" and one.who == name]
    done = [one for one in events if one.kind != "step" and not one.unfinished]
    own = [one for one in done if unnumbered(one.subject) == name]
    accepts = [one for one in done if family(one.name) == "accept" and one.result == name]
    reads = [one for one in own if family(one.name) == "read"]
    inputs = [one for one in reads if "byte" in one.result]
    sends = [one for one in steps if unnumbered(one.name) in SENDING]
    for cause in steps[:1]:
        yield from ((cause, one) for one in [*accepts, *own])
        yield from ((cause, one) for one in done if f" {name} (" in one.result)
    yield from ((accept, one) for accept in accepts for one in own)
    yield from ((send, one) for send in sends[:1] for one in inputs)
    if [one.name for one in sends] == ["starts", "finishes"]:
        yield from ((sends[1], one) for one in inputs[1:])
    ends = [one for one in steps if unnumbered(one.name) in ENDING]
    for one in reads:
        if one.result == "end of input" and "other side" in one.meaning:
            yield from ((end, one) for end in ends[:1])
    writes = [one for one in events if one.subject == name and family(one.name) == "write"]
    if is_whole:
        replies = [one for one in steps if one.name == "has the reply"]
        yield from ((write, one) for write in writes[:1] for one in replies)


def _on_the_lanes(recording):
    for client in recording.clients:
        own = [one for one in recording.events if client.name in (one.subject, one.result)]
        if client.copies == 1 and any(one.end < client.start for one in own):
            yield f"the server works for {client.name} before its line begins"
        if client.answered is not None and client.answered < (client.asked or client.start):
            yield f"{client.name} is answered before it asks"
        writes = [one for one in own if family(one.name) == "write" and one.kind != "step"]
        is_usual = client.role == "client" and client.outcome == "status 200" and client.asked
        if is_usual and writes and not recording.is_sample and writes[-1].end < client.asked:
            yield f"the last reply to {client.name} is sent before its wait begins"
    for thread in recording.threads:
        calls = [one for one in recording.events if one.kind == "call" and one.who == thread.name]
        for first, second in pairwise(calls):
            if second.start < first.end:
                yield f"{thread.name} is in {first.text} and {second.text} at {second.start}"


def _in_the_words(recording):
    for event in recording.events:
        if event.kind == "call" and bool(event.sleep) != any(
            words in event.meaning for words in ("sleeps here", "slept here", "asleep here")
        ):
            yield f"{event.text} has sleep={event.sleep!r}, and says: {event.meaning}"
        if event.kind == "operation" and event.submitted_in is not None:
            call = recording.events[event.submitted_in]
            is_blocked = call.name == "io_submit" and call.sleep != ""
            if is_blocked != ("is blocked" in event.meaning):
                yield f"{event.text} goes in with sleep={call.sleep!r}, and says: {event.meaning}"
