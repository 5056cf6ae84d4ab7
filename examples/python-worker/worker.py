"""Registers a job, and serves its handler. It needs only the stubs that README.md says how to generate."""

import asyncio
import os
import secrets
from collections import OrderedDict, deque
from collections.abc import AsyncIterator

import grpc
from tickring.v1.job_pb2 import JobSpec
from tickring.v1.job_service_pb2 import ApplyJobRequest
from tickring.v1.job_service_pb2_grpc import JobServiceStub
from tickring.v1.worker_service_pb2 import (
    ATTEMPT_VERDICT_CANCELLED,
    ATTEMPT_VERDICT_FAILED,
    ATTEMPT_VERDICT_SUCCEEDED,
    ATTEMPT_VERDICT_TIMED_OUT,
    Assignment,
    AttemptResult,
    WorkerHello,
    WorkRequest,
    WorkResponse,
)
from tickring.v1.worker_service_pb2_grpc import WorkerServiceStub

ADDRESS = os.environ.get("TICKRING_URL", "http://127.0.0.1:7420").removeprefix("http://")
TOKEN = (("authorization", f"Bearer {os.environ['TICKRING_TOKEN']}"),)
FINAL = (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.INVALID_ARGUMENT)
SLOTS = 8
REMEMBERED_MAX = 100_000


async def greet(assignment: Assignment) -> str:
    await asyncio.sleep(float(assignment.params.get("seconds", "0")))
    return f"hello, {assignment.params['who']}, from Python"


class Worker:
    def __init__(self) -> None:
        self.hello = WorkerHello(session=secrets.token_hex(16), name="python", handlers=["python-greet"], slots=SLOTS)
        self.slots = asyncio.Semaphore(SLOTS)
        self.seen: OrderedDict[bytes, None] = OrderedDict()
        self.running: dict[bytes, asyncio.Task[str]] = {}
        self.unrecorded: deque[WorkRequest] = deque()
        self.sequence = 0
        self.outbox: asyncio.Queue[WorkRequest] = asyncio.Queue()

    async def serve(self) -> None:
        while True:
            self.hello.connection += 1
            self.outbox = asyncio.Queue()
            for message in [WorkRequest(hello=self.hello), *self.unrecorded]:
                self.outbox.put_nowait(message)
            async with grpc.aio.insecure_channel(ADDRESS) as channel:
                stream = WorkerServiceStub(channel).Work(speak(self.outbox), metadata=TOKEN)
                try:
                    # A node speaks every 2 s.
                    while isinstance(response := await asyncio.wait_for(stream.read(), 5), WorkResponse):
                        self.hear(response)
                except grpc.aio.AioRpcError as error:
                    if error.code() in FINAL:
                        raise
                except (TimeoutError, asyncio.CancelledError):
                    # gRPC also cancels a read when a write fails.
                    if (task := asyncio.current_task()) and task.cancelling():
                        raise
            await asyncio.sleep(0.5)

    def hear(self, response: WorkResponse) -> None:
        for assignment in response.assignments:
            if self.is_new(assignment.ticket):
                self.start(assignment)
        for ticket in response.cancels:
            if ticket in self.running:
                self.running[ticket].cancel()
            elif self.is_new(ticket):
                self.report(AttemptResult(ticket=ticket, verdict=ATTEMPT_VERDICT_CANCELLED))
        while self.unrecorded and self.unrecorded[0].sequence <= response.recorded:
            self.unrecorded.popleft()

    def is_new(self, ticket: bytes) -> bool:
        if ticket in self.running or ticket in self.seen:
            return False
        self.seen[ticket] = None
        if len(self.seen) > REMEMBERED_MAX:
            self.seen.popitem(last=False)
        return True

    def start(self, assignment: Assignment) -> None:
        async def run() -> str:
            async with self.slots, asyncio.timeout(assignment.timeout_ms / 1000 or None):
                return await greet(assignment)

        def ended(task: asyncio.Task[str]) -> None:
            result = AttemptResult(ticket=assignment.ticket)
            if task.cancelled():
                result.verdict = ATTEMPT_VERDICT_CANCELLED
            elif error := task.exception():
                timed_out = isinstance(error, TimeoutError)
                result.verdict = ATTEMPT_VERDICT_TIMED_OUT if timed_out else ATTEMPT_VERDICT_FAILED
                result.reply = repr(error)[:4096]
            else:
                result.verdict, result.reply = ATTEMPT_VERDICT_SUCCEEDED, task.result()[:4096]
            del self.running[assignment.ticket]
            self.report(result)

        self.running[assignment.ticket] = asyncio.create_task(run())
        self.running[assignment.ticket].add_done_callback(ended)

    def report(self, result: AttemptResult) -> None:
        self.sequence += 1
        self.unrecorded.append(WorkRequest(sequence=self.sequence, results=[result]))
        self.outbox.put_nowait(self.unrecorded[-1])


async def speak(outbox: asyncio.Queue[WorkRequest]) -> AsyncIterator[WorkRequest]:
    while True:
        try:
            yield await asyncio.wait_for(outbox.get(), 2)
        except TimeoutError:
            yield WorkRequest()


async def main() -> None:
    job = JobSpec(name="python-hello", every="5s", handler="python-greet", params={"who": "world"})
    async with grpc.aio.insecure_channel(ADDRESS) as channel:
        await JobServiceStub(channel).ApplyJob(ApplyJobRequest(job=job), metadata=TOKEN)
    await Worker().serve()


if __name__ == "__main__":
    asyncio.run(main())
