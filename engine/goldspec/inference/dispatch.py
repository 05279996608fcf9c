"""Send requests concurrently, with a circuit breaker for fatal or repeated failures."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from multiprocessing.pool import ThreadPool
from queue import Empty, SimpleQueue
from typing import Literal, NamedTuple

from goldspec.errors import GoldspecError, get_first_line
from goldspec.evaluation.status import FinishReason
from goldspec.inference.requests import ModelRequest
from goldspec.table.row_table import State

_MAX_CONSECUTIVE_FAILURES = 10
_MAX_INITIAL_FAILURES = 3


class ModelResponse(NamedTuple):
    """A model's reply. `answer` is its text, or the object that the schema describes.

    The token counts are None if the server reports none. `latency` is the successful attempt's, in seconds.
    `text` is the text that `answer` was parsed from.
    """

    answer: object
    finish_reason: FinishReason = "stop"
    served_model: str | None = None
    raw_reply: Mapping[str, object] | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    latency: float = 0
    text: str = ""


class RequestFailure(NamedTuple):
    """A request that failed without a usable response.

    Attributes:
        scope: What the failure affects. `row`: only this request. `transient`: any request, temporarily.
            `fatal`: every request.
        is_fatal_if_first: Whether it is fatal before the endpoint's first reply, such as a connection error.
    """

    cause: str
    remedy: str = ""
    scope: Literal["row", "transient", "fatal"] = "transient"
    is_fatal_if_first: bool = False


Outcome = ModelResponse | RequestFailure
Sender = Callable[[ModelRequest], Outcome]


def call_function(function: Callable[[State], object], request: ModelRequest) -> Outcome:
    """Call a user's `function` with the request's state."""
    start_time = time.perf_counter()
    try:
        answer = function(request.state)
    except Exception as error:  # the user's function may raise anything
        return RequestFailure(
            f"The function raised {type(error).__name__}: {get_first_line(error)}.", scope="row"
        )
    if answer is None or (isinstance(answer, float) and math.isnan(answer)):
        return RequestFailure(f"The function returned {answer}.", scope="row")
    return ModelResponse(answer, latency=time.perf_counter() - start_time)


@dataclass
class _CircuitBreaker:
    """Opens on a fatal failure or too many consecutive ones. `error` is set if the run must raise.

    A row's repeats count as one failure, as do a cluster's `row` failures. They are adjacent in a fixed
    order, so they would otherwise block every later request.
    """

    has_answers: bool
    has_replied: bool = False
    failed_keys: set[object] = field(default_factory=set)
    is_open: bool = False
    error: GoldspecError | None = None

    def record_outcome(self, request: ModelRequest, outcome: Outcome) -> None:
        if isinstance(outcome, ModelResponse) or (self.has_answers and outcome.scope == "row"):
            self.has_answers, self.has_replied, self.failed_keys = True, True, set()
            return
        self.failed_keys.add(request.cluster if outcome.scope == "row" else request.id)
        is_tolerant = self.has_answers or outcome.scope == "row"
        max_failures = _MAX_CONSECUTIVE_FAILURES if is_tolerant else _MAX_INITIAL_FAILURES
        is_fatal = outcome.scope == "fatal" or (outcome.is_fatal_if_first and not self.has_replied)
        self.is_open |= is_fatal or len(self.failed_keys) >= max_failures
        if is_fatal or (self.is_open and not self.has_answers):
            cause = outcome.cause.rstrip(".")
            self.error = self.error or GoldspecError(f"{cause}. {outcome.remedy}".strip(), verbatim=cause)


def send_requests(
    send: Sender, requests: Iterator[ModelRequest], concurrency: int, has_answers: bool
) -> Iterator[tuple[ModelRequest, Outcome]]:
    """Yield each request with its outcome, in order of completion.

    Until the run `has_answers`, one request is in flight at a time. After a fatal failure no request is
    sent, but those in flight are yielded before the error is raised.
    """
    breaker, in_flight_count = _CircuitBreaker(has_answers), 0
    completed = SimpleQueue[tuple[ModelRequest, Outcome] | BaseException]()

    def send_and_enqueue(request: ModelRequest) -> None:
        completed.put((request, send(request)))

    # Unlike ThreadPoolExecutor, ThreadPool has daemon threads, so Ctrl-C does not wait for requests.
    with ThreadPool(concurrency) as pool:
        while True:
            max_in_flight = 0 if breaker.is_open else concurrency if breaker.has_answers else 1
            for request in islice(requests, max(max_in_flight - in_flight_count, 0)):
                in_flight_count += 1
                if concurrency == 1:  # a user's function may need the calling thread
                    send_and_enqueue(request)
                else:
                    pool.apply_async(send_and_enqueue, [request], error_callback=completed.put)
            if not in_flight_count:
                break
            # Once Polars is imported, Ctrl-C does not interrupt a wait without a timeout.
            with suppress(Empty):
                if isinstance(result := completed.get(timeout=0.1), BaseException):
                    raise result
                in_flight_count -= 1
                breaker.record_outcome(*result)
                yield result
    if breaker.error:
        raise breaker.error
