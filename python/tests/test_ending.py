import json

import pytest
from streamd_client._ending import Ending
from streamd_client._event import parse_event
from streamd_client._positions import Histories


@pytest.mark.parametrize(("run", "has_ended"), [("first", True), ("second", False)])
def test_an_end_that_overtakes_its_start_still_ends(run, has_ended):
    ending = Ending(["streamd.frames.>"], "streamd", Histories())
    ending.note(parse_event("streamd.events.s", json.dumps({"event": "ended", "stream": "s", "run": "first"}).encode()))
    ending.note_start("s", run)
    assert (ending.time_left() is not None) == has_ended
