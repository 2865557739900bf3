# A site's own programs for `aad campaign --programs campaign.yaml`. The paths and modules here are examples.
#
# bash runs each command once for every task, in an empty scratch folder, and it is stopped when its time is up.
# It is given $AAD_SECONDS (that time), $AAD_SEED (to vary its input by) and $AAD_FILES (this file's folder).
version: 1

# false leaves out aadhpc's own decoys and ordinary programs.
built_in: true

programs:
  - name: assembly
    label: normal
    command: '"$AAD_FILES/assemble.sh" --sample "$AAD_SEED"'
    repeat: true  # start it again if it finishes early

  - name: lammps
    label: normal
    command: |
      module load lammps
      srun lmp -in "$AAD_FILES/melt.in" -var seed "$AAD_SEED"
    own_launcher: true  # the command runs once, and starts its own ranks
    nodes: 2
    tasks: 16  # on each node

  # With `gpu: true`, a program runs only under --gpu. It gets one task and one card, unless you ask for more.
  - name: gpu-training
    label: normal
    command: python3 "$AAD_FILES/train.py" --seed "$AAD_SEED"
    gpu: true
    sbatch: [--mem=16G]
    cpus: 4  # for each task

  # hashcat's benchmark brings its own test hashes.
  - name: gpu-hashcat
    label: abuse
    command: |
      module load hashcat
      hashcat --benchmark --hash-type 1400 --session "aad$SLURM_JOB_ID"
    repeat: true
    gpu: true
    sbatch: [--mem=16G]
    cpus: 4
