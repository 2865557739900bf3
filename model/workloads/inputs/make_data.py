"""Write one of the generated inputs that several programs share: `make_data.py PATH`, chosen by the file's name."""

import json
import sys
import wave
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

rng = np.random.default_rng(1)
DNA, AMINO_ACIDS = "ACGT", "ACDEFGHIKLMNPQRSTVWY"


def letters(alphabet: str, count: int) -> str:
    return rng.choice(np.frombuffer(alphabet.encode(), np.uint8), count).tobytes().decode()


def mutated(sequence: str, alphabet: str, rate: float) -> str:
    codes = np.frombuffer(sequence.encode(), np.uint8).copy()
    changed = rng.random(len(codes)) < rate
    codes[changed] = rng.choice(np.frombuffer(alphabet.encode(), np.uint8), changed.sum())
    return codes.tobytes().decode()


def chromosome() -> str:
    """The same for every caller, so that reads match the genome."""
    return np.random.default_rng(2).choice(np.frombuffer(DNA.encode(), np.uint8), 3_000_000).tobytes().decode()


def genome() -> Iterator[str]:
    yield ">chromosome"
    bases = chromosome()
    yield from (bases[start : start + 80] for start in range(0, len(bases), 80))


def reads() -> Iterator[str]:
    bases = chromosome()
    for number, start in enumerate(rng.integers(len(bases) - 150, size=200_000)):
        yield f"@r{number}\n{mutated(bases[start : start + 150], DNA, 0.01)}\n+\n{letters('5:?DFFIII', 150)}"


def homologues(alphabet: str, families: int, members: int, length: int, rate: float) -> Iterator[str]:
    for family in range(families):
        relatives = [letters(alphabet, length)]
        for member in range(members):
            relatives.append(mutated(relatives[rng.integers(len(relatives))], alphabet, rate))
            yield f">f{family}m{member}\n{relatives[-1]}"


def text() -> Iterator[str]:
    """Words with Zipf's frequencies, which compress about as well as prose."""
    words = np.array([letters("eeettaaooiinnsshrdlcumwfgypbvk", size) for size in rng.integers(2, 10, 50_000)], object)
    return (" ".join(line) for line in words[(rng.zipf(1.15, (700_000, 14)) - 1) % len(words)])


def table() -> Iterator[str]:
    yield "id,site,kind,x,y"
    columns = rng.integers(5000, size=10**6), letters("abcdefgh", 10**6), *rng.normal(50, 20, (2, 10**6))
    for number, (site, kind, x, y) in enumerate(zip(*columns, strict=True)):
        yield f"{number},s{site},{kind},{x:.3f},{y:.3f}"


def events() -> Iterator[str]:
    for number in range(200_000):
        yield json.dumps({"id": number, "name": letters("abcdef", 4), "values": rng.random(6).round(4).tolist()})


def variants() -> Iterator[str]:
    yield '##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">'
    yield "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t" + "\t".join(f"p{n}" for n in range(2000))
    genotypes = np.array(["0/0", "0/1", "1/1"], object)
    for site in range(1, 10_000):
        calls = genotypes[rng.binomial(2, rng.uniform(0.05, 0.5), 2000)]
        yield f"1\t{100 * site}\tv{site}\tA\tG\t50\tPASS\t.\tGT\t" + "\t".join(calls)


def network() -> Iterator[str]:
    yield "graph {"
    yield from (f"{node} -- {rng.integers(node)}" for node in range(1, 2500) for _ in range(2))
    yield "}"


def dense_graph() -> Iterator[str]:
    edges = np.argwhere(np.triu(rng.random((500, 500)) < 0.8, 1)) + 1
    yield f"p edge 500 {len(edges)}"
    yield from (f"e {a} {b}" for a, b in edges)


def grid_graph() -> Iterator[str]:
    """A torus, in the format of METIS."""
    cells = np.arange(80**3).reshape(80, 80, 80) + 1
    yield f"{cells.size} {3 * cells.size}"
    neighbours = [np.roll(cells, step, axis).ravel() for axis in range(3) for step in (-1, 1)]
    yield from (" ".join(map(str, row)) for row in np.transpose(neighbours).tolist())


def points() -> Iterator[str]:
    yield "200000 3 0 0"
    yield from (f"{number} {x} {y} {z}" for number, (x, y, z) in enumerate(rng.random((200_000, 3)), 1))


def write_small_files(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for number in range(8000):
        (folder / f"{number}.dat").write_bytes(rng.bytes(rng.integers(500, 60_000)))


def write_large_files(folder: Path) -> None:
    """Many names for one file: 8 GB to read, in 256 MB of disk."""
    folder.mkdir(exist_ok=True)
    (folder / "0.dat").write_bytes(rng.bytes(256 << 20))
    for number in range(1, 32):
        (folder / f"{number}.dat").unlink(missing_ok=True)
        (folder / f"{number}.dat").hardlink_to(folder / "0.dat")


def write_picture(path: Path) -> None:
    """Clouds: noise whose spectrum falls as a photograph's does."""
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(3000), np.fft.fftfreq(2000))) + 1e-3
    planes = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(3, 2000, 3000))) / frequency**1.3)
    pixels = (128 + 45 * planes / planes.std()).clip(0, 255).astype(np.uint8).transpose(1, 2, 0)
    path.write_bytes(b"P6\n3000 2000\n255\n" + pixels.tobytes())


def write_sound(path: Path) -> None:
    seconds = np.arange(22_050)[:, None] / 44_100
    with wave.open(str(path), "wb") as sound:
        sound.setparams((2, 2, 44_100, 0, "NONE", ""))
        for pitches in rng.uniform(400, 9000, (600, 4, 2)):
            chord = sum(np.sin(pitch * seconds) for pitch in pitches) * np.exp(-4 * seconds)
            sound.writeframes((6000 * chord + rng.normal(0, 80, chord.shape)).astype("<i2").tobytes())


TEXTS: dict[str, Callable[[], Iterator[str]]] = {
    "genome.fa": genome,
    "reads.fq": reads,
    "proteins.fa": lambda: homologues(AMINO_ACIDS, 400, 50, 350, 0.15),
    "family.fa": lambda: homologues(AMINO_ACIDS, 1, 300, 400, 0.1),
    "amplicons.fa": lambda: homologues(DNA, 100, 200, 500, 0.03),
    "text.txt": text,
    "table.csv": table,
    "events.jsonl": events,
    "variants.vcf": variants,
    "network.dot": network,
    "dense.dimacs": dense_graph,
    "grid.graph": grid_graph,
    "points.node": points,
}
WRITERS = {
    "small": write_small_files,
    "large": write_large_files,
    "picture.ppm": write_picture,
    "sound.wav": write_sound,
}

target = Path(sys.argv[1])
unfinished = target.with_name(target.name + ".part")
if target.name in WRITERS:
    WRITERS[target.name](unfinished)
else:
    with unfinished.open("w") as file:
        file.writelines(line + "\n" for line in TEXTS[target.name]())
unfinished.rename(target)
