import json

import pytest
from streamd_client import MessageError, ZoneEvent
from streamd_client._event import parse_event


def ended(zones):
    return parse_event("streamd.events.s", json.dumps({"event": "ended", "stream": "s", "zones": zones}).encode())


def test_the_end_of_a_run_has_those_who_leave_with_it():
    left = {"event": "left", "zone": "till", "id": 3, "seconds": 1.5}
    assert ended([left]).zones == [ZoneEvent("left", "till", 3, None, 1.5)]
    for malformed in (7, [7], [{}]):
        with pytest.raises(MessageError, match="zones are malformed"):
            ended(malformed)
