"""What the page of user profiles shows."""

from collections import Counter
from typing import Any

import numpy as np

from aadhpc.report.charts import step_curve
from aadhpc.usage.profiles.change import RECENT_JOBS, ChangeDetector
from aadhpc.usage.profiles.grading import GRADES, grade_users, user_record
from aadhpc.usage.profiles.series import FEWEST_JOBS, SiteSeries
from aadhpc.usage.profiles.topology import SCALES, scales_in_use

_TICKS = 5


def users_context(site: SiteSeries, detector: ChangeDetector) -> dict[str, Any]:
    grading = grade_users(site)
    changes = {user: change for user in site.users if (change := detector.check(user))}
    rows = [user_record(profile, changes.get(profile.user)) for profile in grading.profiles]
    curves, ticks = [], []
    if grading.reference is not None:
        shown = scales_in_use(grading.reference[None])
        for name, unit, curve in zip(("β₀", "β₁"), ("components", "loops"), grading.reference, strict=True):
            curves.append(step_curve(name, unit, curve[:shown]))
        ticks = [f"{scale:.1f}" for scale in np.linspace(0, shown * SCALES[1], _TICKS)]
    grades = Counter(row["grade"] for row in rows)
    return {
        "rows": rows,
        "changed": sorted((row for row in rows if row["changed"]), key=lambda row: row["recent_to"] or "")[::-1],
        "checked": len(changes),
        "is_calibrated": all(change.is_calibrated for change in changes.values()),
        "grades": {grade: grades[grade] for grade in GRADES[::-1]},
        "notes": grading.notes,
        "reference_users": grading.reference_users,
        "curves": curves,
        "ticks": ticks,
        "span": (site.first_end, site.last_end),
        "recent_jobs": RECENT_JOBS,
        "fewest_jobs": FEWEST_JOBS,
    }
