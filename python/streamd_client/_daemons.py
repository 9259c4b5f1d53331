"""Finds the daemons that serve a dataset, and asks another when one fails."""

import asyncio
import contextlib
import json
import re
import socket
import time
from typing import Any

import nats.errors
from nats.aio.msg import Msg

from ._connection import BODY, ERROR, Connection, header, parse_reference
from ._device_array import Body, DeviceBody
from ._device_rings import DeviceBatches, WorkerBatches
from ._safetensors import parse_object
from ._shared import BatchFiles, ExpiredError
from ._trainer import Trainer

Json = dict[str, Any]

CODE = "Streamd-Code"
POLL_MS = 1000  # after which a daemon that is still at work says so
SILENCE = 3.0  # after which one counts as gone
STRAGGLERS = 0.1  # how long other daemons have to answer after the first
RETRY = 0.2
REBALANCE = 60.0  # after which an epoch looks for daemons again
PRIVATE_ENDED = "the private daemon has ended; see its log"


class DatasetError(RuntimeError):
    """A dataset cannot be served, or one of its batches cannot be made."""


def differences(one: Json, other: Json) -> str:
    """Names the parts in which two fingerprints differ."""
    names = [name for name, value in one["parts"].items() if other["parts"].get(name) != value]
    return ", ".join(f"{name} ({one['parts'][name]} and {other['parts'].get(name)})" for name in names)


class Daemons:
    """Those with one fingerprint: the given one, or else that of the first that are found."""

    def __init__(
        self,
        url: str | None,
        subject: str,
        pinned: Json | None,
        timeout: float,
        is_private: bool,
        options: Json,
        is_worker: bool = False,
    ) -> None:
        self._connection = Connection(url, options, BatchFiles(), WorkerBatches() if is_worker else DeviceBatches())
        self._subject, self._pinned, self._timeout, self._is_private = subject, pinned, timeout, is_private
        self._direct, self._chosen_at, self._failed = "", 0.0, ""
        self.trainer = Trainer(is_worker)

    async def open(self) -> None:
        try:
            await asyncio.wait_for(self._connection.open(), self._timeout)
        except asyncio.TimeoutError:
            cause = self._connection.trouble or "no answer"
            advice = "check url=, or give config= to start a daemon"
            raise ConnectionError(f"no connection to NATS in {self._timeout:g} s ({cause}); {advice}") from None
        except nats.errors.NoServersError:
            raise ConnectionError(PRIVATE_ENDED if self._is_private else str(self._connection.trouble)) from None

    async def close(self) -> None:
        await self._connection.close()

    async def describe(self, order: Json, lane: int = 0) -> Json:
        """Chooses a daemon, on this host if there is one. Readers with different lanes spread over them."""
        deadline = time.monotonic() + self._timeout
        while True:
            answers = await self._survey(order)
            if fit := self._fitting([each for each in answers if each["state"] == "ready"]):
                host = socket.gethostname()
                fit = [each for each in fit if each["subject"] != self._failed] or fit
                fit = [each for each in fit if each["host"] == host] or fit
                chosen = sorted(fit, key=lambda each: each["subject"])[lane % len(fit)]
                self._pinned, self._direct, self._chosen_at = chosen, chosen["subject"], time.monotonic()
                return chosen
            if busy := [each for each in answers if each["state"] == "indexing"]:
                deadline = time.monotonic() + self._timeout
                self._connection.warn("waiting for a daemon that has indexed %d videos", busy[0]["indexed"])
            elif answers and all(each["state"] == "failed" for each in answers) and not self._direct:
                raise DatasetError(answers[0]["error"])
            elif time.monotonic() > deadline:
                raise self._none_fits(answers)
            await asyncio.sleep(RETRY)

    def _fitting(self, ready: list[Json]) -> list[Json]:
        wanted = self._pinned or next(iter(ready), {})
        others = [each for each in ready if each["fingerprint"] != wanted["fingerprint"]]
        if others and not self._pinned:
            raise DatasetError(
                f"daemons serve {self._subject} with two fingerprints, {self._versus(others[0], wanted)}; "
                "stop one, or choose with fingerprint="
            )
        if others:
            self._connection.warn("refusing a daemon with another fingerprint: %s", self._versus(others[0], wanted))
        return [each for each in ready if each not in others]

    @staticmethod
    def _versus(found: Json, wanted: Json) -> str:
        text = f"{found['fingerprint']} on {found['host']} and {wanted['fingerprint']}"
        return f"{text}, which differ in {differences(found, wanted)}" if "parts" in wanted else text

    def _none_fits(self, answers: list[Json]) -> Exception:
        for each in answers:
            if each["state"] == "failed":
                return DatasetError(each["error"])
            if self._pinned:
                return DatasetError(f"no daemon has the dataset's fingerprint: {self._versus(each, self._pinned)}")
        return ConnectionError(f"no daemon has answered on {self._subject} for {self._timeout:g} s")

    async def _survey(self, order: Json) -> list[Json]:
        self._check()
        client, answers = self._connection.nats, list[Json]()
        with contextlib.suppress(nats.errors.Error, ExpiredError):
            inbox = await client.subscribe(client.new_inbox())
            try:
                await client.publish(f"{self._subject}.info", json.dumps(order).encode(), reply=inbox.subject)
                while not (answers and self._is_private):
                    reply = await inbox.next_msg(STRAGGLERS if answers else SILENCE)
                    if header(reply, "Status"):  # nobody listens
                        break
                    if cause := header(reply, ERROR):
                        raise DatasetError(cause)
                    answer = parse_object((await self._connection.body(reply)).tobytes(), "a daemon's answer")
                    if re.fullmatch(re.escape(self._subject) + r"\.\w{1,64}", str(answer.get("subject"))):
                        answers.append(answer)  # requests go to that subject, so it must be one of the dataset's
            finally:
                await inbox.unsubscribe()
        return answers

    def _check(self) -> None:
        if self._is_private and self._connection.nats.is_closed:
            raise ConnectionError(PRIVATE_ENDED)
        self._connection.check()

    async def batch(self, order: Json, lane: int) -> Body:
        """Returns a batch's body from whichever daemon can make it."""
        deadline = None
        is_first = order.get("batch", 0) < order.get("every", 1)  # so nothing that was made ahead is lost
        is_stale = is_first and time.monotonic() > self._chosen_at + REBALANCE
        if is_stale:
            self._failed = ""
        while True:
            if is_stale or not self._direct:
                await self.describe(order, lane)
            try:
                return await self._read(await self._ask(order))
            except (nats.errors.Error, ExpiredError, ConnectionError) as error:
                self._check()
                deadline = deadline or time.monotonic() + self._timeout
                if time.monotonic() > deadline:
                    what = f"batch {order['batch']}" if "batch" in order else "an answer"
                    raise ConnectionError(f"no daemon has delivered {what}: {error!r}") from None
                self._connection.warn("a daemon has failed, so looking for another: %r", error)
                self._failed, is_stale = self._direct, True
                await asyncio.sleep(RETRY)

    async def batches(self, orders: list[Json], lane: int) -> list[Body]:
        """Asks for several at once."""
        return await asyncio.gather(*(self.batch(order, lane) for order in orders))

    async def _ask(self, order: Json) -> Msg:
        assert self._pinned
        request = json.dumps(order | {"fingerprint": self._pinned["fingerprint"], "wait_ms": POLL_MS}).encode()
        while True:
            reply = await self._connection.nats.request(self._direct, request, SILENCE, headers=self.trainer.headers())
            code, cause = header(reply, CODE), header(reply, ERROR)
            if not cause:
                return reply
            if code != "pending":
                raise ConnectionError(cause) if code in ("unavailable", "fingerprint") else DatasetError(cause)

    async def _read(self, reply: Msg) -> Body:
        body = await self._connection.body(reply)
        if kind := header(reply, BODY):
            await self._tell(parse_reference(kind, reply.data)["fetch"], b"")
        return body if isinstance(body, DeviceBody) or body.flags.writeable else body.copy()

    async def stop(self, order: Json) -> None:
        """Says that a batch, which the daemon expects to be asked for next, will not be."""
        if self._direct:
            await self._tell(f"{self._direct}.stop", json.dumps(order).encode())
            with contextlib.suppress(nats.errors.Error):
                await self._connection.confirm()

    async def _tell(self, subject: str, text: bytes) -> None:
        with contextlib.suppress(nats.errors.Error):  # the daemon has timeouts
            await self._connection.nats.publish(subject, text)
