"""The models that a site may add to the first. The worker does not start while one of them cannot be loaded."""

from aadhpc.admin.doctor.facts import Facts, Finding
from aadhpc.core.errors import listing


def second_model(facts: Facts) -> Finding:
    if not facts.config.second_model:
        return Finding("ok", "not used: second_model is not set")
    first, examiner = facts.model(), facts.site.second_opinion
    examiner.check()
    if (second := examiner.second.model).id == first.id:
        return Finding("warn", f"model {second.id} is also the first, so cannot disagree", "name another model")
    return Finding("ok", f"model {second.id} loads, and the source has its metrics")


def diagnosis_model(facts: Facts) -> Finding:
    diagnosis = facts.config.diagnosis
    if not diagnosis.model:
        return Finding("ok", "not used: diagnosis.model is not set")
    model = facts.site.diagnosis_model
    source = facts.site.node_source if diagnosis.source.location else facts.source()
    model.check_source(source)
    labels = listing(model.settings.labels)
    return Finding("ok", f"model {model.id} tells {labels} apart, and {source.location} has its metrics")
