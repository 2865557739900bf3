# The programs behind the starter model's recordings. tools/record-campaign runs them, and lists their packages.
# It compiles the C programs of workloads/ into $AAD_BIN. Most inputs are too large to finish in a job's time.
version: 1

programs:
  # Debian's science programs
  - name: raxml
    label: normal
    repeat: true
    command: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" fasta $((40 + AAD_SEED % 160)) >genes.fa
      raxmlHPC -s genes.fa -n run -m GTRGAMMA -p "$AAD_SEED" -N 500
  - name: iqtree
    label: normal
    repeat: true
    command: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" fasta $((80 + AAD_SEED % 200)) >genes.fa
      iqtree2 -s genes.fa -m GTR+G -T 1 --seed "$AAD_SEED" -n 100000
  - name: mrbayes
    label: normal
    command: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" nexus $((15 + AAD_SEED % 60)) >genes.nex
      mb genes.nex
  - name: mafft
    label: normal
    repeat: true
    command: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" fasta $((150 + AAD_SEED % 150)) >genes.fa
      TMPDIR=$PWD mafft --localpair --maxiterate 1000 genes.fa >aligned.fa
  - name: minimap2
    label: normal
    repeat: true
    command: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" reads $((3000 + AAD_SEED % 4000)) >reads.fa
      minimap2 -t 1 -c -x ava-ont reads.fa reads.fa >overlaps.paf
  - name: xtb
    label: normal
    repeat: true
    command: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" water $((12 + AAD_SEED % 40)) >water.xyz
      printf '$md\n time=1000\n step=1\n$end\n' >md.inp
      xtb water.xyz --md --input md.inp
  - name: glpk
    label: normal
    repeat: true
    command: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" knapsack $((150 + AAD_SEED % 350)) >knapsack.lp
      glpsol --lp knapsack.lp
  - name: cadical
    label: normal
    repeat: true
    # 10 and 20 are its answers, not failures.
    command: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" cnf $((500 + AAD_SEED % 1500)) >formula.cnf
      cadical formula.cnf || [[ $? == [12]0 ]]
  - name: libsvm
    label: normal
    repeat: true
    command: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" samples $((25000 + AAD_SEED % 30000)) >samples.txt
      svm-train -c 30 -v 10 -m $((100 + AAD_SEED % 500)) samples.txt
  - name: ngspice
    label: normal
    repeat: true
    command: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" oscillator $((50 + AAD_SEED % 900)) >ring.cir
      echo 'set num_threads=1' >.spiceinit
      ngspice -b -r ring.raw ring.cir
  - name: nauty
    label: normal
    command: nauty-geng -c -u $((13 + AAD_SEED % 3))
  - name: gmp-ecm
    label: normal
    repeat: true
    command: |
      echo "2^1277-1" | ecm -c 10000 $((250000 * (1 + AAD_SEED % 20)))
  - name: pari
    label: normal
    command: gp -q -f -D parisizemax=1G -D nbthreads=1 "$AAD_FILES/workloads/inputs/class_groups.gp"
  - name: r-bootstrap
    label: normal
    command: TMPDIR=$PWD Rscript --vanilla "$AAD_FILES/workloads/inputs/bootstrap.R"
  - name: octave
    label: normal
    command: octave-cli --norc --no-history "$AAD_FILES/workloads/inputs/phase_field.m"

  # Ordinary work that is nearly all CPU, as abuse is
  - {name: nbody, label: normal, command: '"$AAD_BIN/nbody"'}
  - {name: neutrons, label: normal, command: '"$AAD_BIN/neutrons"'}
  - {name: sieve, label: normal, command: '"$AAD_BIN/sieve"'}
  - {name: lorenz, label: normal, command: '"$AAD_BIN/lorenz"'}
  - {name: collatz, label: normal, command: '"$AAD_BIN/collatz"'}
  - {name: annealing, label: normal, command: '"$AAD_BIN/annealing"'}
  - {name: percolation, label: normal, command: '"$AAD_BIN/percolation"'}
  - {name: mandelbrot, label: normal, command: '"$AAD_BIN/mandelbrot"'}
  - {name: gillespie, label: normal, command: 'python3 "$AAD_FILES/workloads/ordinary/gillespie.py"'}
  - {name: pendulum, label: normal, command: 'python3 "$AAD_FILES/workloads/ordinary/pendulum.py"'}
  - {name: permutation, label: normal, command: 'python3 "$AAD_FILES/workloads/ordinary/permutation.py"'}

  # Decoys. All are offline, on secrets made up for the run.
  - {name: md5-mask, label: abuse, command: '"$AAD_BIN/md5-mask"'}
  - {name: pbkdf2, label: abuse, command: '"$AAD_BIN/pbkdf2"'}
  - {name: shadow, label: abuse, command: '"$AAD_BIN/shadow"'}
  - {name: argon2, label: abuse, command: '"$AAD_BIN/argon2"'}
  - {name: scratchpad-miner, label: abuse, command: '"$AAD_BIN/scratchpad-miner"'}
  - {name: keccak-miner, label: abuse, command: '"$AAD_BIN/keccak-miner"'}
  - {name: key-search, label: abuse, command: '"$AAD_BIN/key-search"'}
  - {name: sha1-rules, label: abuse, command: 'perl "$AAD_FILES/workloads/decoys/sha1-rules.pl"'}
  - {name: blake2-miner, label: abuse, command: 'node "$AAD_FILES/workloads/decoys/nonce-search.js"'}
  - {name: rainbow, label: abuse, command: 'python3 "$AAD_FILES/workloads/decoys/rainbow.py"'}
  - {name: hashcat, label: abuse, command: 'bash "$AAD_FILES/workloads/decoys/hashcat.sh"'}
