"""One job's advice as a record, as a few lines, and as one."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from aadhpc.cli.output import Record
from aadhpc.core.times import iso
from aadhpc.slurm.batch_script import slurm_duration

if TYPE_CHECKING:
    from aadhpc.usage.advice.advisor import Advice, MemoryAdvice
    from aadhpc.usage.advice.planned import Plan


def as_record(
    plan: "Plan", advice: "Advice", method: str, has_page_cache: bool | None, prepared_at: float | None
) -> Record:
    memory = advice.memory_limit
    return {
        "user": plan.user,
        "method": method,
        "time": slurm_duration(advice.walltime),
        "walltime_s": whole(advice.walltime),
        "risk": None if advice.risk is None else round(advice.risk, 4),
        "risk_at_most": advice.risk_at_most,
        "request_s": whole(plan.request.time_limit),
        "runtime_s": whole(advice.runtime),
        "runtime_at_least": advice.runtime_at_least,
        "wait_s": whole(advice.wait),
        "wait_p90_s": whole(advice.long_wait),
        "queue_known": plan.queue_known,
        "typical_nodes": whole(advice.nodes),
        "typical_cpus": whole(advice.cpus),
        "typical_memory_bytes": whole(advice.memory),
        "memory_p90_bytes": whole(advice.high_memory),
        "typical_of": advice.peers,
        "basis": advice.basis,
        "similar_jobs": advice.similar_jobs,
        "memory_includes_page_cache": has_page_cache,
        "typical_gpus": whole(advice.gpus),
        "mem": _as_slurm_takes(memory.advised) if memory.advised else None,
        "mem_bytes": whole(memory.advised),
        "mem_per": "cpu" if memory.per_cpu else "node",
        "mem_risk": None if memory.risk is None else round(memory.risk, 4),
        "mem_basis": memory.basis,
        "prepared_at": None if prepared_at is None else iso(prepared_at),
    }


def in_words(plan: "Plan", advice: "Advice", has_page_cache: bool | None) -> Iterator[tuple[str, str]]:
    from aadhpc.usage.memory import page_cache_caveat

    yield "advice", f"--time={slurm_duration(advice.walltime)}"
    if advice.risk is None:
        yield "risk", "unknown"
    elif advice.risk_at_most:
        yield "risk", f"at most {math.ceil(100 * advice.risk)}% that the job is killed at that limit"
    else:
        yield "risk", f"{_chance(advice.risk)} that the job is killed at that limit"
    if advice.runtime is not None:
        yield "runtime", f"{'at least' if advice.runtime_at_least else 'about'} {slurm_duration(advice.runtime)}"
    if advice.wait is not None:
        long = "" if advice.long_wait is None else f", and one time in ten over {slurm_duration(advice.long_wait)}"
        stale = "" if plan.queue_known else " (not from today's queue)"
        yield "wait", f"about {slurm_duration(advice.wait)}{long}{stale}"
    counts = {"node": advice.nodes, "CPU": advice.cpus, "GPU": advice.gpus}
    typical = [f"{count:.0f} {what}{'s' * (count != 1)}" for what, count in counts.items() if count]
    if advice.memory and advice.high_memory:
        typical.append(f"{_size(advice.memory)} of memory in all (nine in ten up to {_size(advice.high_memory)})")
    if typical:
        yield "typical", f"{', '.join(typical)}, in {advice.peers}"
    yield from _memory_in_words(advice.memory_limit)
    if advice.memory and (caveat := page_cache_caveat(has_page_cache)):
        yield "note", caveat
    yield "basis", advice.basis
    if advice.similar_jobs:
        yield "such as", ", ".join(advice.similar_jobs)


def in_one_line(job_id: int, plan: "Plan", advice: "Advice", staleness: str | None) -> str:
    """The warnings of the longer forms are not seen beside this one, so it says itself what it does not know."""
    request, memory = plan.request.time_limit, advice.memory_limit
    limit = f"--time={slurm_duration(advice.walltime)}"
    if advice.risk is None or not advice.rests_on_like_size:
        parts = ["too few like jobs to advise on --time"]
    else:
        risk = f"at most {math.ceil(100 * advice.risk)}%" if advice.risk_at_most else _chance(advice.risk)
        kept = advice.walltime == request
        parts = [f"its {limit} has a risk of {risk}" if kept else f"next time try {limit} (risk {risk})"]
    if memory.advised and memory.risk is not None and memory.advised != memory.asked:
        parts.append(f"try {_memory_flag(memory)} (risk {_chance(memory.risk)})")
    return f"aad: job {job_id}: {'; '.join(filter(None, [*parts, staleness]))}"


def _memory_in_words(memory: "MemoryAdvice") -> Iterator[tuple[str, str]]:
    if not memory.advised or not memory.typical:
        yield "memory", f"no advice: {memory.basis}"
        return
    risk = "an unknown risk" if memory.risk is None else f"a risk of {_chance(memory.risk)}"
    yield "memory", f"{_memory_flag(memory)}, with {risk} that the job runs out"
    asked = f"it asks for {_size(memory.asked)}, and " if memory.asked else ""
    each = "CPU" if memory.per_cpu else "node"
    yield "", f"{asked}like jobs typically used {_size(memory.typical)} a {each}, in {memory.basis}"


def _memory_flag(memory: "MemoryAdvice") -> str:
    return f"--mem{'-per-cpu' * memory.per_cpu}={_as_slurm_takes(memory.advised or 0)}"


def _chance(risk: float) -> str:
    return "1% or less" if risk <= 0.01 else f"about {min(risk, 0.99):.0%}"


def _as_slurm_takes(size: float) -> str:
    mebibytes = math.ceil(size / 2**20)
    return f"{mebibytes}M" if mebibytes % 1024 else f"{mebibytes // 1024}G"


def _size(size: float) -> str:
    return f"{size / 2**30:.1f}G" if size >= 2**30 else f"{math.ceil(size / 2**20)}M"


def whole(value: float | None) -> int | None:
    return None if value is None or math.isnan(value) else round(value)
