# Every key is set. Nothing runs these commands.
version: 1
built_in: false
programs:
  - {name: assembly, label: normal, command: '"$AAD_FILES/assemble.sh"', repeat: true}
  - {name: search, label: abuse, command: '"$AAD_FILES/decoy.sh"'}
  - name: lammps
    label: normal
    command: srun lmp -in "$AAD_FILES/melt.in"
    own_launcher: true
    sbatch: [--partition=main]
    nodes: 2
    tasks: 4
    cpus: 2
