"""The recorded scenes of ./ladder watch, as timelines in the book and as still pictures."""

from pathlib import Path

from tools.book.expand import Html
from tools.rig.recording import model
from tools.watch import page, still


def scene(name: str) -> Html:
    """A scene is named after its chapter, and its controls begin with that chapter's server."""
    show = model.load(model.RECORDED / f"{name}.json")
    own = (index for index, one in enumerate(show.recordings) if one.title.startswith(name))
    return Html(
        page.fragment(show, first=next(own, 0)),
        "*To play this scene and step through it, run `./ladder docs`.*",
    )


def stills() -> dict[Path, str]:
    return {
        recording.with_suffix(".svg"): still.draw(model.load(recording))
        for recording in model.RECORDED.glob("*.json")
    }
