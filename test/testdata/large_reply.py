"""large_reply.py URL OPTIONS: serves the model m, whose reply has 2 MiB. OPTIONS are those of serve, as JSON."""

import json
import sys

import numpy as np
import streamd_client as streamd

streamd.serve("m", lambda _: np.ones((1, 1 << 19), np.float32), url=sys.argv[1], **json.loads(sys.argv[2]))
