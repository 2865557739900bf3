"""Closing a case, and taking that back. Each job gets a person's verdict, which is published and trained on."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aadhpc.core.errors import AadError, InputError, listing
from aadhpc.core.job import Job
from aadhpc.core.verdict import Judgement, judgement
from aadhpc.jobs.outside import with_its_node
from aadhpc.scoring.subjects import can_be_allowed
from aadhpc.service.publisher import Publisher
from aadhpc.site import Site
from aadhpc.store.cases import Case, Cases
from aadhpc.store.judgements import before_judgement, run_of
from aadhpc.store.ledger import save_rules
from aadhpc.store.programs import StoredRule, add_rule, rules, withdraw_rules
from aadhpc.store.search import Search
from aadhpc.store.verdicts import Stored, VerdictStore

log = logging.getLogger(__name__)


class Desk:
    """Whatever is cut short can be run again, and goes on from where it was."""

    def __init__(self, site: Site, store: VerdictStore, reviewer: str) -> None:
        self._site, self._store, self._cases, self._reviewer = site, store, Cases(store), reviewer

    def allow(self, case: Case, why: str, expires: float, *, for_account: bool) -> list[StoredRule]:
        """For a case that was allowed before, it renews the rule. There is none if the program cannot be told."""
        _refuse_if(case, "confirmed")
        accounts = sorted({lead.account for lead in self._cases.leads(case.id)}) if for_account else [None]
        if "" in accounts:
            raise InputError(f"not all the work of case {case.id} has an account; leave out --account")
        subject, added = case.subject, []
        if can_be_allowed(subject):
            # First, so that no more leads come in while the present ones are judged.
            self._withdraw_rules_of(case)
            for account in accounts:
                said = subject.known_by, subject.key, subject.name, time.time(), self._reviewer, why, expires
                added.append(add_rule(self._store, StoredRule(0, case.id, case.user, account, *said, case.signature)))
            self._save_rules()
        self._judge(case, Judgement("normal", self._reviewer, why))
        return added

    def confirm(self, case: Case, why: str) -> None:
        _refuse_if(case, "allowed")
        _refuse_if(case, "confirmed")
        self._judge(case, Judgement("abuse", self._reviewer, why))

    def reopen(self, case: Case) -> None:
        self._withdraw_rules_of(case)
        self._save_rules()
        judged = (self._store.current(lead.run) for lead in self._cases.leads(case.id) if lead.label)
        self._withdraw_labels([stored for stored in judged if stored])

    def withdraw_rule(self, rule_id: int) -> StoredRule:
        withdraw_rules(self._store, [rule_id], self._reviewer)
        self._save_rules()
        if not (rule := next((one for one in rules(self._store) if one.id == rule_id), None)):
            raise InputError(f"there is no rule {rule_id}; `aad cases rules` lists them")
        return rule

    def withdraw_label(self, job_id: str) -> list[dict[str, Any]]:
        """An array's id stands for all its tasks. Returns the verdicts that they now have."""
        if not (judged := list(self._store.find(Search(job_ids=(job_id,), reasons=("reviewed",))))):
            raise InputError(f"nobody has judged job {job_id}; `aad cases labels` lists the judgements")
        self._withdraw_labels(judged)
        return [now.record for stored in judged if (now := self._store.current(stored.run))]

    def _judge(self, case: Case, its: Judgement) -> None:
        runs = []
        while waiting := [lead.run for lead in self._cases.leads(case.id) if not lead.label]:
            if not (found := [run_of(stored) for run in waiting if (stored := self._store.current(run))]):
                raise AadError(f"the store has no verdict for the run {listing(waiting)} of case {case.id}")
            for run in found:
                self._store.supersede(with_its_node(judgement(run, *its)))
            runs += found
        self._publish(runs)

    def _withdraw_rules_of(self, case: Case) -> None:
        its = [rule.id for rule in rules(self._store, case.id) if rule.state == "active"]
        withdraw_rules(self._store, its, self._reviewer)

    def _save_rules(self) -> None:
        save_rules(self._store, Path(self._site.config.verdicts.log))

    def _withdraw_labels(self, judged: Sequence[Stored]) -> None:
        """A run gets back the verdict that it had. One that had none is scored now."""
        runs = list(map(run_of, judged))
        for stored, run in zip(judged, runs, strict=True):
            if earlier := before_judgement(self._store, stored):
                self._store.reinstate(run, earlier.record)
                continue
            records = self._site.job_records()
            if not (same := [job for job in records.runs_of([run.raw_id]) if job.key == run.key]):
                raise InputError(f"job {run.job_id} has no other verdict, and is no longer in the job records")
            (verdict,) = self._site.scorer().verdicts(same, records)
            self._store.supersede(verdict, over_judgement=True)
        self._publish(runs)

    def _publish(self, runs: Sequence[Job]) -> None:
        try:
            Publisher(self._store, self._site.accounting, self._site.config).publish(runs, quietly=True)
        except AadError as error:
            log.warning("that is stored, and the next sweep will write the comments: %s", error)


def _refuse_if(case: Case, state: str) -> None:
    if case.state == state:
        raise InputError(f"{case.closed_by} has {state} case {case.id}; run `aad cases reopen {case.id}` first")
