"""Save a photo of each new visitor, and say who passes the door and how long each stays at the till."""

from pathlib import Path

import streamd_client as streamd

photos = Path("photos")
photos.mkdir(exist_ok=True)

for found in streamd.subscribe("detections.shop", until_end=True):
    for person in found.detections:
        photo = person.crops.get("photo")
        if photo and photo.jpeg:
            path = photos / f"{found.run}-{person.id}.jpg"  # ids start again with each run
            path.write_bytes(photo.jpeg)
            print(f"visitor {person.id} is new: {path}", flush=True)
    for event in found.zones:
        if event.event == "crossed":
            print(f"visitor {event.id} {'came in' if event.direction == 'right' else 'went out'}", flush=True)
        elif event.event == "left":
            print(f"visitor {event.id} was at the {event.zone} for {event.seconds:.0f} s", flush=True)
