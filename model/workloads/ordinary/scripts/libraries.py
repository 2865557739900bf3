"""`libraries.py NAME [ARGUMENTS...]` repeats one workload of a library until it is killed.

Each imports its own library, so that the others need not be installed and take no time to load.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

SEED = int(os.environ["AAD_SEED"])
rng = np.random.default_rng(SEED)
Step = Callable[[], object]


def eigenvalues() -> Step:
    return lambda: np.linalg.eigh(np.cov(rng.random((900, 1000))))


def products() -> Step:
    matrix = rng.random((1500, 1500), np.float32)
    return lambda: matrix @ matrix


def arrays() -> Step:
    x = rng.random(200_000)
    return lambda: np.sort(np.where(x > 0.5, np.exp(-x * x), np.log1p(x)) * np.cos(x))


def bootstrap(generator: str) -> Step:
    draw, data = np.random.Generator(getattr(np.random, generator)(SEED)), rng.random(20_000)
    return lambda: data[draw.integers(len(data), size=len(data))].mean()


def diffusion(generator: str) -> Step:
    draw = np.random.Generator(getattr(np.random, generator)(SEED))
    return lambda: (draw.random((200, 500)) - 0.5).sum(axis=0).var()


def sparse_factors() -> Step:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    matrix = sparse.diags([-1, -1, 4.1, -1, -1], [-300, -1, 0, 1, 300], (90_000, 90_000), "csc")
    return lambda: splu(matrix)


def forest() -> Step:
    from sklearn.ensemble import RandomForestClassifier

    x = rng.normal(size=(30_000, 20))
    return lambda: RandomForestClassifier().fit(x, x[:, 0] * x[:, 1] > x[:, 2])


def frames(path: str) -> Step:
    import pandas as pd

    return lambda: pd.read_csv(path).groupby(["site", "kind"]).agg({"x": "median", "y": "std"}).sort_values("x")


def polars_frames(path: str) -> Step:
    import polars as pl

    table = pl.read_csv(path)
    return lambda: table.join(table.group_by("site").agg(pl.col("x").median()), on="site").sort("y")


def duckdb_query(path: str) -> Step:
    import duckdb

    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    database.read_csv(path).create("readings")
    query = "select site, kind, median(x), count(distinct y) from readings group by all order by 3 limit 5"
    return lambda: database.sql(query).fetchall()


def betweenness() -> Step:
    import igraph

    return lambda: igraph.Graph.Barabasi(8000, 4).betweenness()


def communities() -> Step:
    import networkx as nx

    return lambda: nx.community.louvain_communities(nx.barabasi_albert_graph(5000, 4))


def conformers() -> Step:
    from rdkit import Chem
    from rdkit.Chem import AllChem

    molecule = Chem.AddHs(Chem.MolFromSmiles("CC(C)Cc1ccc(cc1)C(C)C(=O)NCCOc1ccccc1"))
    return lambda: (AllChem.EmbedMolecule(molecule), AllChem.MMFFOptimizeMolecule(molecule))


def waveguide() -> Step:
    import meep

    source = meep.Source(meep.ContinuousSource(0.15), meep.Ez, meep.Vector3())
    run = meep.Simulation(meep.Vector3(16, 8), 30, sources=[source], boundary_layers=[meep.PML(1)])
    return lambda: run.run(until=100)


def orbits() -> Step:
    import numba

    @numba.njit
    def standard_map(angle: float, momentum: float) -> float:
        for _ in range(10**7):
            momentum += 0.97 * np.sin(angle)
            angle = (angle + momentum) % (2 * np.pi)
        return momentum

    return lambda: standard_map(rng.random(), rng.random())


def train_network() -> Step:
    import torch
    from torch import nn

    network = nn.Sequential(nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(32, 8, 3))
    optimiser, images = torch.optim.Adam(network.parameters()), torch.rand(32, 3, 48, 48)
    return lambda: (optimiser.zero_grad(), (network(images) - 1).square().mean().backward(), optimiser.step())


def quantised_network() -> Step:
    import torch

    torch.backends.quantized.engine = "qnnpack"
    layers = torch.nn.Sequential(*(torch.nn.Linear(768, 768) for _ in range(4)))
    network, tokens = torch.quantization.quantize_dynamic(layers), torch.rand(128, 768)
    return lambda: network(tokens)


def erasure_code(path: str) -> Step:
    from zfec.easyfec import Encoder

    return lambda: Encoder(10, 16).encode(Path(path).read_bytes())


WORKLOADS = (
    *(eigenvalues, products, arrays, bootstrap, diffusion, sparse_factors, forest, frames, polars_frames, duckdb_query),
    *(betweenness, communities, conformers, waveguide, orbits, train_network, quantised_network, erasure_code),
)
step = {work.__name__: work for work in WORKLOADS}[sys.argv[1]](*sys.argv[2:])
while True:
    step()
