from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest

from ls_backend.server.trace import Trace

BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter("polysnap_requests", "Requests", ["route", "status"], registry=registry)
        self._errors = Counter("polysnap_prediction_errors", "Predictions that failed", ["kind"], registry=registry)
        self._seconds = Histogram(
            "polysnap_prediction_seconds", "Time by stage", ["kind", "stage"], registry=registry, buckets=BUCKETS
        )

    def record(self, route: str, status: int, trace: Trace) -> None:
        self._requests.labels(route, status).inc()
        if kind := trace.facts.get("kind"):
            self._errors.labels(kind).inc("error" in trace.facts)
            for stage, seconds in trace.seconds.items():
                self._seconds.labels(kind, stage).observe(seconds)

    def as_text(self) -> bytes:
        return generate_latest(self._registry)
