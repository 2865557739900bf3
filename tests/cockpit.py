"""A generated job archive of ClusterCockpit's, after the schemas in cc-lib."""

import gzip
import json

from aadhpc.testbed.samples import T0

START = int(T0)
_METRICS = (
    ("cpu_user", {"base": ""}, "hwthread", "avg"),
    ("cpu_load", {"base": ""}, "node", "avg"),
    ("mem_used", {"base": "B", "prefix": "G"}, "node", "sum"),
    ("flops_any", {"base": "F/s", "prefix": "G"}, "hwthread", "sum"),
    ("mem_bw", {"base": "B/s", "prefix": "G"}, "socket", "sum"),
    ("acc_utilization", {"base": ""}, "accelerator", "avg"),
)


def new_archive(root, cluster="lab"):
    keys = ("name", "unit", "scope", "aggregation")
    metrics = [dict(zip(keys, metric, strict=True)) | {"timestep": 60} for metric in _METRICS]
    nodes = [{"name": "main", "nodes": "n[1-9]", "topology": {"node": [0, 1, 2, 3]}}]
    (root / cluster).mkdir(parents=True)
    (root / "version.txt").write_text("3\n")
    (root / cluster / "cluster.json").write_text(json.dumps({"metricConfig": metrics, "subClusters": nodes}))
    return root


def at_scope(name, *series, **others):
    """Each of `series` is a host, an id or None, and the values."""
    listed = [{"hostname": host, "data": values} | ({"id": part} if part else {}) for host, part, values in series]
    return {"unit": next(one[1] for one in _METRICS if one[0] == name), "timestep": 60, "series": listed} | others


def of_nodes(hosts=("n1",), **values):
    return {name: {"node": at_scope(name, *((host, None, own) for host in hosts))} for name, own in values.items()}


def add_run(root, job_id, data=None, *, hosts=("n1",), packed=True, **meta):
    meta = {
        "jobId": job_id,
        "user": "ann",
        "project": "phys",
        "cluster": "lab",
        "subCluster": "main",
        "numNodes": len(hosts),
        "shared": "none",
        "startTime": START,
        "duration": 3600,
        "jobState": "completed",
        "resources": [{"hostname": host} for host in hosts],
        "statistics": {"mem_used": {"unit": {"base": "B", "prefix": "G"}, "avg": 1, "min": 0, "max": 2.5}},
    } | meta
    folder = root / meta["cluster"] / str(job_id // 1000) / f"{job_id % 1000:03}" / str(meta["startTime"])
    folder.mkdir(parents=True)
    (folder / "meta.json").write_text(json.dumps({key: value for key, value in meta.items() if value is not None}))
    if data is not None:
        content = json.dumps(data).encode()
        (folder / f"data.json{'.gz' * packed}").write_bytes(gzip.compress(content) if packed else content)
    return folder
