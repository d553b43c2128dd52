"""The recorded scenes of ./ladder watch, as timelines in the book and as still pictures."""

from pathlib import Path

from tools.book.expand import Html
from tools.rig.recording import model
from tools.watch import page, still


def scene(name: str) -> Html:
    show = model.load(model.RECORDED / f"{name}.json")
    return Html(
        page.fragment(show), "*To play this scene and step through it, run `./ladder docs`.*"
    )


def stills() -> dict[Path, str]:
    return {
        recording.with_suffix(".svg"): still.draw(model.load(recording))
        for recording in model.RECORDED.glob("*.json")
    }
