"""Checks the rules, opens and resolves alerts, and has each change posted.

The store holds every alert and the messages that it still owes, so a restart repeats none and
loses none.
"""

import logging
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches

from filelock import Timeout

from otel_agent_eval.background import Repeating
from otel_agent_eval.diagnosis.causes import CAUSES
from otel_agent_eval.model import InputError
from otel_agent_eval.monitoring.alerts.alert import Alert
from otel_agent_eval.monitoring.alerts.measurements import LEAST_RECORDS, Measurement, Subject, read
from otel_agent_eval.monitoring.alerts.messages import explanation, message, without_personal_values
from otel_agent_eval.monitoring.alerts.rules import OF_RECORDS, Rule
from otel_agent_eval.monitoring.alerts.webhook import Webhook
from otel_agent_eval.monitoring.changes.change import Change
from otel_agent_eval.store import Store
from otel_agent_eval.store.queries import Queries, RecordFilter
from otel_agent_eval.store.store import storage_of
from otel_agent_eval.tabular.terminal import one_line

logger = logging.getLogger("otel_agent_eval")

_CHECK_SECONDS = 2.0
_NEWS_LASTS = timedelta(days=1)  # an alert that was resolved longer ago is no longer posted
_WORST_RECORDS = 3
_HANDOVER_SECONDS = 20  # for a server that is stopping


class Watcher:
    """with Watcher(store, [parse("groundedness<0.8")], Webhook(url)).running(): ..."""

    def __init__(self, store: Store, rules: Iterable[Rule], webhook: Webhook | None = None) -> None:
        self.rules = {str(rule): rule for rule in rules}
        self.readings: dict[str, dict[Subject, Measurement]] = {}  # the latest, by rule
        self.dashboard: str | None = None  # its address; nothing is posted until that is known
        self._store = store
        self._webhook = webhook
        self._within_since: dict[str, datetime] = {}  # for open alerts whose mean is back
        self._sent: set[tuple[str, str]] = set()  # and not yet stored as sent
        self._handed_over_at = time.monotonic() + _HANDOVER_SECONDS
        job = self.check if self.rules else self._wind_up
        self._checking = Repeating(job, seconds=_CHECK_SECONDS, failure="Alerts have stopped")

    @property
    def problem(self) -> str | None:
        unsent = self._webhook.problem if self._webhook else None
        return self._checking.problem or (unsent and f"An alert is not delivered yet: {unsent}")

    @contextmanager
    def running(self) -> Iterator[None]:
        """Raises InputError if another process watches the store: both would post each alert."""
        if not self.rules:
            if storage_of(self._store).reader().snapshot()["alerts"]:
                self._checking.start()
            with closing(self._checking):
                yield
            return
        try:
            held = (
                storage_of(self._store).layout.lock("alerts", seconds=_HANDOVER_SECONDS).acquire()
            )
        except Timeout:
            raise InputError(
                f"another `serve --alert` watches {self._store.path}: give all the rules to one"
            ) from None
        with held, closing(self._checking.start()):
            yield

    def warn_of_unknown_names(
        self, scored_here: Iterable[str], *, has_detectors: bool = False
    ) -> None:
        """Such a rule would never fire. It is no error, since the scores may be yet to come."""
        stored = Queries(self._store).rows("filter_choices", app=None)
        known = {*scored_here, *(row["choice"] for row in stored if row["filter"] == "feedback")}
        found = {row["choice"] for row in stored if row["filter"] == "cause"}
        for rule in {rule.name: rule for rule in self.rules.values()}.values():
            if rule.measure == "cause":
                if (needed := CAUSES[rule.name].feedbacks) and known.isdisjoint(needed):
                    logger.warning("%s waits for scores: add --feedback %s", rule.name, needed[0])
            elif rule.feedback not in {None, *known} and not (
                rule.cause and (has_detectors or rule.cause in found)
            ):
                close = get_close_matches(
                    rule.feedback or "", [*known, *CAUSES, *OF_RECORDS, "skip_rate"], n=1
                )
                hint = f"; did you mean {close[0]}?" if close else ", so its alert waits for scores"
                logger.warning("no feedback is named %r yet%s", rule.feedback, hint)

    def check(self, now: datetime | None = None) -> None:
        now, queries = now or datetime.now(UTC), Queries(self._store)
        self.readings = {text: read(queries, rule, now) for text, rule in self.rules.items()}
        rows = queries.live_alerts(resolved_since=now - _NEWS_LASTS)
        alerts = {row["alert_id"]: Alert.from_row(row) for row in rows}
        changed = list(self._changes(alerts.values(), now))
        self._save(changed)
        for alert in changed:
            said = f"resolved: {alert.resolution_summary}" if alert.resolution else alert.summary
            logger.warning("alert %s: %s", one_line(alert.title, 300), said)
            if not (alert.resolution or self._webhook):  # or its message says it
                change = self._shift_behind(alert)
                lines = explanation(change and without_personal_values(change))
                logger.warning("%s", "\n".join(lines))
            alerts[alert.alert_id] = alert
        self._deliver(alerts.values(), queries)

    def _wind_up(self) -> None:
        """With no rules, it only ends the alerts that an earlier server left open."""
        storage, has_address = storage_of(self._store), self.dashboard is not None
        try:
            with storage.layout.lock("alerts", seconds=0):
                self.check()
            is_done = not self._webhook or (has_address and not self._webhook.problem)
        except Timeout:  # another server watches them, unless it is stopping
            is_done = time.monotonic() >= self._handed_over_at
        if is_done:
            self._checking.closed.set()

    def _changes(self, alerts: Iterable[Alert], now: datetime) -> Iterator[Alert]:
        are_open = {(each.rule, each.subject): each for each in alerts if not each.resolved_at}
        for alert in are_open.values():
            if ending := self._ending(alert, now):
                unsent = [*alert.unsent, "resolved"] if self._webhook else []
                yield replace(
                    alert,
                    resolved_at=now,
                    resolution=ending[0],
                    resolution_summary=ending[1],
                    unsent=unsent,
                )
        for rule, readings in self.readings.items():
            for subject, reading in readings.items():
                if reading.interval and reading.is_breach and (rule, subject) not in are_open:
                    yield Alert(
                        alert_id=secrets.token_hex(8),
                        rule=rule,
                        **subject._asdict(),
                        fired_at=now,
                        value=reading.value,
                        ci_low=reading.interval[0],
                        ci_high=reading.interval[1],
                        n=reading.n,
                        summary=str(reading),
                        since=reading.since,
                        is_unfinished=2 * reading.n_unfinished > reading.n_bad,
                        unsent=["firing"],
                    )

    def _ending(self, alert: Alert, now: datetime) -> tuple[str, str] | None:
        """How an open alert ends, and a sentence that says so. None if it goes on."""
        if alert.rule not in self.rules:
            return "unwatched", "The rule is no longer watched. The trouble may be going on."
        reading = self.readings[alert.rule].get(alert.subject)
        if reading is None or (reading.n < LEAST_RECORDS and not reading.n_bad):
            return "no_data", "Too few records to measure. The trouble may be going on."
        since = self._within_since.pop(alert.alert_id, now)
        if reading.is_recovery(now - since):
            return "recovered", f"Now {reading}"
        if reading.is_within_bound:
            self._within_since[alert.alert_id] = since
        return None

    def _deliver(self, alerts: Iterable[Alert], queries: Queries) -> None:
        webhook, dashboard = self._webhook, self.dashboard
        if webhook is None or dashboard is None:
            return
        for alert in alerts:
            while alert.unsent and webhook.is_ready:
                status, *later = alert.unsent
                if (key := (alert.alert_id, status)) not in self._sent:
                    chosen, size = RecordFilter(**alert.worst_records), _WORST_RECORDS
                    worst = queries.records(chosen, size=size, skip=0) if status == "firing" else []
                    change = self._shift_behind(alert) if status == "firing" else None
                    said = message(
                        alert, status, dashboard, worst, change, with_text=webhook.with_text
                    )
                    if not webhook.post(said):
                        logger.warning("%s; it will be tried again", self.problem)
                        return
                    self._sent.add(key)  # a full disk must not have it posted at each check
                self._save([alert := replace(alert, unsent=later)])
                self._sent.remove(key)

    def _shift_behind(self, alert: Alert) -> Change | None:
        """It is never stored, since it may hold a user's label, which a prune must remove."""
        from otel_agent_eval.monitoring.alerts.explanations import shift_behind  # it loads scipy

        try:
            return shift_behind(self._store, alert)
        except Exception:  # the alert matters more
            logger.exception("cannot tell what changed for %s", one_line(alert.title, 300))
            return None

    def _save(self, alerts: Iterable[Alert]) -> None:
        storage_of(self._store).append("alerts", map(asdict, alerts))
