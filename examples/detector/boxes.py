"""Print what is found in each frame, in the frame's own pixels."""

import streamd_client as streamd

for found in streamd.subscribe("detections.>"):
    things = zip(found.names, found.scores, found.boxes.round().astype(int).tolist(), strict=True)
    described = ", ".join(f"{name} {score:.2f} at {box}" for name, score, box in things)
    print(f"{found.stream} frame {found.samples[0].index}: {described or 'nothing'}", flush=True)
