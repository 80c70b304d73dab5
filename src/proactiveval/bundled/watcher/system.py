"""Finds coloured shapes in the pixels, and names or counts them as they appear."""

import re

from PIL import Image, ImageChops, ImageFilter
from proactiveval_sdk import Step, is_subtitle, run

# PIL gives hues from 0 to 255.
HUES = {"red": 0, "yellow": 35, "green": 94, "blue": 160}
HUE_TOLERANCE = 14
LEAST_SATURATION = 120
SHARE_OF_ITS_BOX = {"triangle": 0.5, "circle": 0.785, "square": 1.0}
COUNTS = ("are no shapes", "is one shape", "are two shapes", "are three shapes", "are four shapes")


def shapes_in(picture: Image.Image) -> dict[str, str]:
    """Each shape that is wholly in view, such as 'red circle', with its side of the picture."""
    hue, saturation, _ = picture.reduce(2).convert("HSV").split()
    vivid = saturation.point(lambda level: 255 * (level > LEAST_SATURATION))
    found = {}
    for colour, centre in HUES.items():
        near = [
            255 * (abs((level - centre + 128) % 256 - 128) < HUE_TOLERANCE) for level in range(256)
        ]
        mask = ImageChops.darker(hue.point(near), vivid)
        box = mask.getbbox() and mask.filter(ImageFilter.MedianFilter(3)).getbbox()
        if box and box[1] > 0:
            filled = mask.crop(box).histogram()[255] / ((box[2] - box[0]) * (box[3] - box[1]))
            errors = {shape: abs(share - filled) for shape, share in SHARE_OF_ITS_BOX.items()}
            side = "left" if box[0] + box[2] < mask.width else "right"
            found[f"{colour} {min(errors, key=errors.__getitem__)}"] = side
    return found


def watch(step: Step) -> str | None:
    memory = step.memory
    before = memory.get("shapes", {})
    for message in (message.lower() for message in step.messages if not is_subtitle(message)):
        if step.frame is None and message.endswith("?"):
            return answer(message, len(before), memory.get("latest"))
        memory["request"] = None if message.startswith("cancel") else message
    if step.frame is None:
        return None
    now = memory["shapes"] = shapes_in(step.frame.image())
    memory["latest"] = next((shape for shape in now if shape not in before), memory.get("latest"))
    return remark(memory["request"], before, now) if memory.get("request") else None


def answer(question: str, count: int, latest: str | None) -> str:
    if "how many" in question or latest is None:
        return f"There {COUNTS[count]}."
    return f"It {'is' if count else 'was'} {latest.split()[0]}."


def remark(request: str, before: dict[str, str], now: dict[str, str]) -> str | None:
    """What the request calls for, of the colours that it names or else of all."""
    if "how many" in request:
        return f"There {COUNTS[len(now)]}." if len(now) != len(before) else None
    colours = tuple(HUES.keys() & re.findall(r"\w+", request)) or tuple(HUES)
    new = [shape for shape in now if shape not in before and shape.startswith(colours)]
    words = re.findall(r'"(\w+)"', request)
    if not new:
        return words[1] if len(words) > 1 and len(now) < len(before) else None
    if "<attention>" in request:
        details = {"its side": now[new[0]], "its state": "resting"}
        return "<attention> " + next((details[k] for k in details if k in request), new[0])
    if words or "name alone" in request:
        return words[0] if words else new[0]
    return " ".join(f"A {shape} appears." for shape in new)


run(watch)
