"""Print a random input for a science program: `make_input.py KIND SIZE`, seeded by $AAD_SEED."""

import itertools
import os
import random
import sys
from collections.abc import Iterator

rng = random.Random(int(os.environ["AAD_SEED"]))


def mutated(sequence: str, rate: float) -> str:
    return "".join(rng.choice("ACGT") if rng.random() < rate else base for base in sequence)


def relatives(count: int) -> list[str]:
    family = ["".join(rng.choices("ACGT", k=rng.randint(1000, 3000)))]
    while len(family) < count:
        family.append(mutated(rng.choice(family), 0.08))
    return family


def fasta(count: int) -> Iterator[str]:
    return (f">t{number}\n{sequence}" for number, sequence in enumerate(relatives(count)))


def nexus(count: int) -> Iterator[str]:
    family = relatives(count)
    yield f"#NEXUS\nbegin data;\ndimensions ntax={count} nchar={len(family[0])};\nformat datatype=dna;\nmatrix"
    yield from (f"t{number} {sequence}" for number, sequence in enumerate(family))
    yield ";\nend;\nbegin mrbayes;\nset autoclose=yes;\nlset nst=6 rates=gamma;\nmcmc ngen=100000000;\nend;"


def reads(count: int) -> Iterator[str]:
    """Overlapping long reads of one small genome."""
    genome = "".join(rng.choices("ACGT", k=40 * count))
    for number in range(count):
        start = rng.randrange(len(genome) - 4000)
        yield f">r{number}\n{mutated(genome[start : start + 4000], 0.05)}"


def water(molecules: int) -> Iterator[str]:
    yield f"{3 * molecules}\nwater"
    for cell in itertools.islice(itertools.product(range(4), repeat=3), molecules):
        x, y, z = (3.1 * index + rng.uniform(-0.1, 0.1) for index in cell)
        yield f"O {x} {y} {z}\nH {x + 0.96} {y} {z}\nH {x - 0.24} {y + 0.93} {z}"


def cnf(variables: int) -> Iterator[str]:
    """Random 3-SAT, just past the ratio at which it is hardest."""
    clauses = round(4.4 * variables)
    yield f"p cnf {variables} {clauses}"
    for _ in range(clauses):
        yield " ".join(str(rng.choice([-1, 1]) * v) for v in rng.sample(range(1, variables + 1), 3)) + " 0"


def knapsack(items: int) -> Iterator[str]:
    weights = [[rng.randint(1, 1000) for _ in range(items)] for _ in range(30)]
    yield "Maximize"
    yield from (f"+ {sum(row[i] for row in weights) // 30 + rng.randint(1, 500)} x{i}" for i in range(items))
    yield "Subject To"
    for row in weights:
        yield from (f"+ {weight} x{i}" for i, weight in enumerate(row))
        yield f"<= {sum(row) // 4}"
    yield "Binary"
    yield from (f"x{i}" for i in range(items))
    yield "End"


def samples(count: int) -> Iterator[str]:
    for _ in range(count):
        features = [rng.gauss(0, 1) for _ in range(20)]
        label = int(features[0] * features[1] + rng.gauss(0, 1) > 0)
        yield f"{label} " + " ".join(f"{i}:{value:.3f}" for i, value in enumerate(features, 1))


def oscillator(stages: int) -> Iterator[str]:
    """A ring of CMOS inverters, which needs an odd number of them."""
    stages |= 1
    yield "ring oscillator\nvdd vdd 0 3.3\n.model n nmos vto=0.7 kp=1e-4\n.model p pmos vto=-0.7 kp=5e-5"
    for stage in range(stages):
        ends = f"s{(stage + 1) % stages} s{stage}"
        yield f"mp{stage} {ends} vdd vdd p w=4u l=1u\nmn{stage} {ends} 0 0 n w=2u l=1u"
        yield f"c{stage} s{stage} 0 {rng.randint(20, 60)}f"
    yield ".ic v(s0)=0\n.save v(s0)\n.tran 20p 10m uic\n.end"


KINDS = {kind.__name__: kind for kind in (fasta, nexus, reads, water, cnf, knapsack, samples, oscillator)}
sys.stdout.writelines(line + "\n" for line in KINDS[sys.argv[1]](int(sys.argv[2])))
