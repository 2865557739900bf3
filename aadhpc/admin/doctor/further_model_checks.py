"""The models that a site may add to the first. The worker does not start while one of them cannot be loaded."""

from aadhpc.admin.doctor.facts import Facts, Finding
from aadhpc.core.errors import listing
from aadhpc.diagnosis.model import load_diagnosis_model
from aadhpc.scoring.model import load_model
from aadhpc.scoring.scorer import check_detector, check_source
from aadhpc.scoring.second_opinion import check_pair
from aadhpc.telemetry.sources import open_source


def second_model(facts: Facts) -> Finding:
    if not facts.config.second_model:
        return Finding("ok", "not used: second_model is not set")
    second = load_model(facts.config.second_model)
    check_detector(second)
    check_source(facts.source(), second)
    check_pair(facts.model(), second, facts.source())
    if second.id == facts.model().id:
        return Finding("warn", f"model {second.id} is also the first, so cannot disagree", "name another model")
    return Finding("ok", f"model {second.id} loads, and the source has its metrics")


def diagnosis_model(facts: Facts) -> Finding:
    diagnosis = facts.config.diagnosis
    if not diagnosis.model:
        return Finding("ok", "not used: diagnosis.model is not set")
    model, own = load_diagnosis_model(diagnosis.model), diagnosis.source
    source = open_source(own.location, facts.config.timezone, own) if own.location else facts.source()
    model.check_source(source)
    labels = listing(model.settings.labels)
    return Finding("ok", f"model {model.id} tells {labels} apart, and {source.location} has its metrics")
