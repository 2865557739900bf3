# Ordinary cluster jobs, chosen to differ as much as they can in the machine code that they run.
# Every input is generated. Programs that share an inner loop share a family, and are held out together.
# Besides the packages, those written in Go need Go 1.24 or later, and those built from Rust need Cargo.
version: 1

programs:
  # Molecular dynamics and quantum chemistry. The OMPI variables keep Open MPI from starting a daemon that listens.
  - name: lammps-lj
    family: lammps
    label: normal
    language: C++
    origin: theirs
    packages: [lammps]
    command: |
      export OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self
      lmp -log none -var seed "$AAD_SEED" -in "$AAD_FILES/workloads/inputs/melt.lammps"
  - name: lammps-pppm
    family: lammps
    label: normal
    language: C++
    origin: theirs
    packages: [lammps]
    command: |
      export OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self
      lmp -log none -var seed "$AAD_SEED" -var charged 1 -in "$AAD_FILES/workloads/inputs/melt.lammps"
  - name: gromacs
    family: gromacs
    label: normal
    language: C++
    origin: theirs
    packages: [gromacs]
    setup: |
      gmx -quiet solvate -cs spc216 -box 3.724 -o water.gro
      printf '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n' >topol.top
      printf '[ system ]\nwater\n[ molecules ]\nSOL %s\n' "$(grep -c OW water.gro)" >>topol.top
      gmx -quiet grompp -f "$AAD_FILES/workloads/inputs/water.mdp" -c water.gro
    command: |
      gmx -quiet mdrun -nt 1 -pin off
  - name: quantum-espresso
    family: quantum-espresso
    label: normal
    language: Fortran
    origin: theirs
    packages: [quantum-espresso, quantum-espresso-data]
    repeat: true
    command: |
      export OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self
      pw.x -in "$AAD_FILES/workloads/inputs/silicon.pwi"
  - name: nwchem
    family: nwchem
    label: normal
    language: Fortran
    origin: theirs
    packages: [nwchem]
    repeat: true
    setup: |
      printf 'start\nmemory 600 mb\ngeometry noautoz\n%s\nend\n' "$(python3 "$AAD_FILES/workloads/inputs/make_input.py" water 8 | tail -n +3)" >water.nw
      printf 'basis\n* library 6-31g*\nend\ndft\nxc b3lyp\ndirect\nend\ntask dft optimize\n' >>water.nw
    command: |
      export OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self
      nwchem.openmpi water.nw
  - name: mopac
    family: mopac
    label: normal
    language: Fortran
    origin: theirs
    packages: [mopac]
    repeat: true
    setup: |
      printf 'PM7 THREADS=1\nwater\n\n%s\n' "$(python3 "$AAD_FILES/workloads/inputs/make_input.py" water 60 | tail -n +3)" >water.mop
    command: |
      mopac water.mop
  - name: xtb
    family: xtb
    label: normal
    language: Fortran
    origin: theirs
    packages: [xtb]
    repeat: true
    setup: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" water $((12 + AAD_SEED % 40)) >water.xyz
      printf '$md\n time=1000\n step=1\n$end\n' >md.inp
    command: |
      xtb water.xyz --md --input md.inp
  - name: rdkit
    family: rdkit
    label: normal
    language: C++
    origin: theirs
    packages: [python3-rdkit, python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" conformers

  # Fluids, fields, meshes and circuits
  - name: gerris
    family: gerris
    label: normal
    language: C
    origin: theirs
    packages: [gerris]
    command: |
      export OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self
      gerris2D "$AAD_FILES/workloads/inputs/cavity.gfs"
  - name: freefem
    family: freefem
    label: normal
    language: C++
    origin: theirs
    packages: [freefem++]
    command: |
      FreeFem++-nw -v 0 "$AAD_FILES/workloads/inputs/cavity.edp"
  - name: calculix
    family: calculix
    label: normal
    language: Fortran
    origin: theirs
    packages: [calculix-ccx, gmsh]
    repeat: true
    setup: |
      gmsh -3 -order 2 -clmax 0.09 -o mesh.inp "$AAD_FILES/workloads/inputs/bracket.geo"
      cp "$AAD_FILES/workloads/inputs/bracket.inp" .
    command: |
      ccx bracket
  - name: gmsh
    family: gmsh
    label: normal
    language: C++
    origin: theirs
    packages: [gmsh]
    repeat: true
    command: |
      gmsh -3 -nt 1 -clmax 0.015 -bin -o mesh.msh "$AAD_FILES/workloads/inputs/bracket.geo"
  - name: tetgen
    family: tetgen
    label: normal
    language: C++
    origin: theirs
    packages: [tetgen, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/points.node
    setup: |
      cp "$AAD_BIN/inputs/points.node" .
    command: |
      tetgen -NEF points.node
  - name: meep
    family: meep
    label: normal
    language: C++
    origin: theirs
    packages: [python3-meep, python3-matplotlib, python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" waveguide
  - name: ngspice
    family: ngspice
    label: normal
    language: C
    origin: theirs
    packages: [ngspice]
    repeat: true
    setup: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" oscillator $((50 + AAD_SEED % 900)) >ring.cir
      echo 'set num_threads=1' >.spiceinit
    command: |
      ngspice -b -r ring.raw ring.cir

  # Linear algebra, transforms and special functions
  - name: numpy-eigenvalues
    family: openblas
    label: normal
    language: Fortran
    origin: theirs
    packages: [libopenblas0-serial, python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" eigenvalues
  - name: numpy-products
    family: openblas
    label: normal
    language: C
    origin: theirs
    packages: [libopenblas0-serial, python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" products
  - name: numpy-arrays
    family: numpy
    label: normal
    language: C
    origin: theirs
    packages: [python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" arrays
  - name: scipy-superlu
    family: superlu
    label: normal
    language: C
    origin: theirs
    packages: [python3-scipy, python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" sparse_factors
  - name: fftw
    family: fftw
    label: normal
    language: C
    origin: theirs
    packages: [g++, libeigen3-dev, libfftw3-dev, libgsl-dev, libboost-dev, libgemmlowp-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/numerics
    command: |
      "$AAD_BIN/ordinary/numerics" fft
  - name: octave
    family: fftw
    label: normal
    language: Octave
    origin: theirs
    packages: [octave]
    command: |
      octave-cli --norc --no-history "$AAD_FILES/workloads/inputs/phase_field.m"
  - name: eigen-qr
    family: eigen
    label: normal
    language: C++
    origin: theirs
    packages: [g++, libeigen3-dev, libfftw3-dev, libgsl-dev, libboost-dev, libgemmlowp-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/numerics
    command: |
      "$AAD_BIN/ordinary/numerics" least_squares
  - name: eigen-sparse
    family: eigen
    label: normal
    language: C++
    origin: theirs
    packages: [g++, libeigen3-dev, libfftw3-dev, libgsl-dev, libboost-dev, libgemmlowp-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/numerics
    command: |
      "$AAD_BIN/ordinary/numerics" conjugate_gradient
  - name: gsl-bessel
    family: gsl-functions
    label: normal
    language: C
    origin: theirs
    packages: [g++, libeigen3-dev, libfftw3-dev, libgsl-dev, libboost-dev, libgemmlowp-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/numerics
    command: |
      "$AAD_BIN/ordinary/numerics" bessel

  # Bioinformatics
  - name: minimap2
    family: minimap2
    label: normal
    language: C
    origin: theirs
    packages: [minimap2]
    repeat: true
    setup: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" reads $((3000 + AAD_SEED % 4000)) >reads.fa
    command: |
      minimap2 -t 1 -c -x ava-ont reads.fa reads.fa >overlaps.paf
  - name: bwa
    family: bwa
    label: normal
    language: C
    origin: theirs
    packages: [bwa, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/genome.fa inputs/reads.fq inputs/genome.fa.sa
    command: |
      bwa mem "$AAD_BIN/inputs/genome.fa" "$AAD_BIN/inputs/reads.fq" >/dev/null
  - name: bowtie2
    family: bowtie2
    label: normal
    language: C++
    origin: theirs
    packages: [bowtie2, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/reads.fq inputs/genome.rev.2.bt2
    command: |
      bowtie2 --local -x "$AAD_BIN/inputs/genome" -U "$AAD_BIN/inputs/reads.fq" >/dev/null
  - name: samtools-pileup
    family: htslib
    label: normal
    language: C
    origin: theirs
    packages: [samtools, python3-numpy, minimap2, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/genome.fa inputs/reads.bam
    command: |
      samtools mpileup -f "$AAD_BIN/inputs/genome.fa" "$AAD_BIN/inputs/reads.bam" >/dev/null
  - name: bcftools
    family: htslib
    label: normal
    language: C
    origin: theirs
    packages: [bcftools, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/variants.vcf
    command: |
      bcftools stats -s - "$AAD_BIN/inputs/variants.vcf" >stats.txt
  - name: blastp
    family: blast
    label: normal
    language: C++
    origin: theirs
    packages: [ncbi-blast+, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/proteins.fa inputs/proteins.fa.psq
    command: |
      blastp -db "$AAD_BIN/inputs/proteins.fa" -query "$AAD_BIN/inputs/proteins.fa" -outfmt 6 >/dev/null
  - name: diamond
    family: diamond
    label: normal
    language: C++
    origin: theirs
    packages: [diamond-aligner, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/proteins.fa
    setup: |
      ln -s "$AAD_BIN/inputs/proteins.fa" queries.fa && diamond makedb --quiet -p 1 --in queries.fa -d proteins
    command: |
      diamond blastp -p 1 --sensitive -t . -d proteins -q queries.fa -o hits.tsv
  - name: hmmer
    family: hmmer
    label: normal
    language: C
    origin: theirs
    packages: [hmmer, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/family.hmm inputs/proteins.fa
    command: |
      hmmsearch --cpu 0 --max "$AAD_BIN/inputs/family.hmm" "$AAD_BIN/inputs/proteins.fa" >/dev/null
  - name: mafft
    family: mafft
    label: normal
    language: C
    origin: theirs
    packages: [mafft]
    repeat: true
    setup: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" fasta $((150 + AAD_SEED % 150)) >genes.fa
    command: |
      TMPDIR=$PWD mafft --localpair --maxiterate 1000 genes.fa >aligned.fa
  - name: clustal-omega
    family: clustal
    label: normal
    language: C
    origin: theirs
    packages: [clustalo, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/family.fa
    command: |
      clustalo --threads 1 -i "$AAD_BIN/inputs/family.fa" --dealign >aligned.fa
  - name: muscle
    family: muscle
    label: normal
    language: C++
    origin: theirs
    packages: [muscle, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/family.fa
    command: |
      muscle -align "$AAD_BIN/inputs/family.fa" -output aligned.fa -threads 1
  - name: velvet
    family: velvet
    label: normal
    language: C
    origin: theirs
    packages: [velvet, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/reads.fq
    command: |
      velveth assembly 31 -fastq "$AAD_BIN/inputs/reads.fq" && velvetg assembly
  - name: megahit
    family: megahit
    label: normal
    language: C++
    origin: theirs
    packages: [megahit, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/reads.fq
    command: |
      rm -rf assembly && megahit -t 1 -m 1000000000 -r "$AAD_BIN/inputs/reads.fq" -o assembly
  - name: jellyfish
    family: jellyfish
    label: normal
    language: C++
    origin: theirs
    packages: [jellyfish, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/reads.fq
    command: |
      jellyfish count -m 25 -s 20M -C -t 1 "$AAD_BIN/inputs/reads.fq"
  - name: prodigal
    family: prodigal
    label: normal
    language: C
    origin: theirs
    packages: [prodigal, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/genome.fa
    command: |
      prodigal -q -p meta -i "$AAD_BIN/inputs/genome.fa" >genes.txt
  - name: cd-hit
    family: cd-hit
    label: normal
    language: C++
    origin: theirs
    packages: [cd-hit, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/proteins.fa
    command: |
      cd-hit -c 0.6 -n 4 -g 1 -i "$AAD_BIN/inputs/proteins.fa" -o clusters
  - name: vsearch
    family: vsearch
    label: normal
    language: C++
    origin: theirs
    packages: [vsearch, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/amplicons.fa
    command: |
      vsearch --threads 1 --cluster_fast "$AAD_BIN/inputs/amplicons.fa" --id 0.97 --uc clusters.uc
  - name: seqkit
    family: seqkit
    label: normal
    language: Go
    origin: theirs
    packages: [seqkit, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/reads.fq
    command: |
      seqkit locate -j 1 -d -p ACNNGTRYAC "$AAD_BIN/inputs/reads.fq" >places.tsv

  # Phylogenetics
  - name: raxml
    family: raxml
    label: normal
    language: C
    origin: theirs
    packages: [raxml]
    repeat: true
    setup: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" fasta $((40 + AAD_SEED % 160)) >genes.fa
    command: |
      rm -f RAxML_* && raxmlHPC -s genes.fa -n run -m GTRGAMMA -p "$AAD_SEED" -N 500
  - name: iqtree
    family: iqtree
    label: normal
    language: C++
    origin: theirs
    packages: [iqtree]
    repeat: true
    setup: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" fasta $((80 + AAD_SEED % 200)) >genes.fa
    command: |
      iqtree2 -s genes.fa -m GTR+G -T 1 --seed "$AAD_SEED" -n 100000 --redo
  - name: mrbayes
    family: mrbayes
    label: normal
    language: C
    origin: theirs
    packages: [mrbayes]
    setup: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" nexus $((15 + AAD_SEED % 60)) >genes.nex
    command: |
      mb genes.nex
  - name: fasttree
    family: fasttree
    label: normal
    language: C
    origin: theirs
    packages: [fasttree, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/family.fa
    command: |
      fasttree -quiet -gamma "$AAD_BIN/inputs/family.fa" >tree.txt

  # Solvers. Those for SAT answer with the status 10 or 20.
  - name: cadical
    family: cadical
    label: normal
    language: C++
    origin: theirs
    packages: [cadical]
    repeat: true
    setup: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" cnf $((500 + AAD_SEED % 1500)) >formula.cnf
    command: |
      cadical formula.cnf || [[ $? == [12]0 ]]
  - name: cryptominisat
    family: minisat
    label: normal
    language: C++
    origin: theirs
    packages: [cryptominisat]
    repeat: true
    setup: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" cnf 600 >formula.cnf
    command: |
      cryptominisat5 formula.cnf || [[ $? == [12]0 ]]
  - name: z3
    family: z3
    label: normal
    language: C++
    origin: theirs
    packages: [z3]
    repeat: true
    command: |
      z3 "$AAD_FILES/workloads/inputs/pigeons.smt2"
  - name: cvc5
    family: cvc5
    label: normal
    language: C++
    origin: theirs
    packages: [cvc5]
    repeat: true
    command: |
      cvc5 "$AAD_FILES/workloads/inputs/pigeons.smt2"
  - name: glpk
    family: glpk
    label: normal
    language: C
    origin: theirs
    packages: [glpk-utils]
    repeat: true
    setup: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" knapsack $((150 + AAD_SEED % 350)) >knapsack.lp
    command: |
      glpsol --lp knapsack.lp
  - name: cbc
    family: coin-or
    label: normal
    language: C++
    origin: theirs
    packages: [coinor-cbc, glpk-utils]
    repeat: true
    setup: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" knapsack 250 >raw.lp && glpsol --lp raw.lp --check --wlp knapsack.lp
    command: |
      cbc knapsack.lp solve
  - name: clingo
    family: clingo
    label: normal
    language: C++
    origin: theirs
    packages: [gringo]
    command: |
      clingo -q "$AAD_FILES/workloads/inputs/golomb.lp"

  # Graphs and computer algebra
  - name: nauty
    family: nauty
    label: normal
    language: C
    origin: theirs
    packages: [nauty]
    command: |
      nauty-geng -c -u $((13 + AAD_SEED % 3))
  - name: graphviz
    family: graphviz
    label: normal
    language: C
    origin: theirs
    packages: [graphviz, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/network.dot
    command: |
      neato -Tplain "$AAD_BIN/inputs/network.dot" >layout.txt
  - name: metis
    family: metis
    label: normal
    language: C
    origin: theirs
    packages: [metis, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/grid.graph
    setup: |
      ln -s "$AAD_BIN/inputs/grid.graph" .
    command: |
      gpmetis -ncuts=20 grid.graph 64
  - name: cliquer
    family: cliquer
    label: normal
    language: C
    origin: theirs
    packages: [cliquer, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/dense.dimacs
    command: |
      cliquer -u -q -q "$AAD_BIN/inputs/dense.dimacs"
  - name: igraph
    family: igraph
    label: normal
    language: C
    origin: theirs
    packages: [python3-igraph, python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" betweenness
  - name: boost-dijkstra
    family: boost-graph
    label: normal
    language: C++
    origin: theirs
    packages: [g++, libeigen3-dev, libfftw3-dev, libgsl-dev, libboost-dev, libgemmlowp-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/numerics
    command: |
      "$AAD_BIN/ordinary/numerics" routes
  - name: maxima
    family: maxima
    label: normal
    language: Lisp
    origin: theirs
    packages: [maxima]
    command: |
      GCL_MEM_MULTIPLE=0.02 maxima --very-quiet --batch-string='do for n: 5 thru 12 do factor(expand((x + y + z + 1)^n * (x - y*z + 2)^3 ))$'
  - name: singular
    family: singular
    label: normal
    language: C++
    origin: theirs
    packages: [singular-ui, singular-modules]
    repeat: true
    command: |
      Singular -q -c 'LIB "polylib.lib"; ring r = 32003, x(1..9), dp; size(std(cyclic(9))); quit;'
  - name: gap
    family: gap
    label: normal
    language: GAP
    origin: theirs
    packages: [gap-core, gap-transgrp, gap-smallgrp, gap-primgrp]
    command: |
      gap -q --quitonbreak -c 'repeat ConjugacyClassesSubgroups(SymmetricGroup(7)); until false;'
  - name: form
    family: form
    label: normal
    language: C
    origin: theirs
    packages: [form]
    repeat: true
    setup: |
      printf 'S a,b,c,d,e,f;\nL F = (a+b+c+d+e+f+1)^20;\n.sort\nid a = b+c+1;\n.end\n' >terms.frm
    command: |
      form -q terms.frm

  # Machine learning
  - name: libsvm
    family: libsvm
    label: normal
    language: C++
    origin: theirs
    packages: [libsvm-tools]
    repeat: true
    setup: |
      python3 "$AAD_FILES/workloads/inputs/make_input.py" samples $((25000 + AAD_SEED % 30000)) >samples.txt
    command: |
      svm-train -c 30 -v 10 -m $((100 + AAD_SEED % 500)) samples.txt
  - name: xgboost
    family: xgboost
    label: normal
    language: C++
    origin: theirs
    packages: [xgboost, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/samples.txt
    setup: |
      printf 'num_round = 5000\nnthread = 1\ntree_method = hist\ndata = "%s?format=libsvm"\n' "$AAD_BIN/inputs/samples.txt" >train.conf
    command: |
      xgboost train.conf
  - name: fasttext
    family: fasttext
    label: normal
    language: C++
    origin: theirs
    packages: [fasttext, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    setup: |
      head -100000 "$AAD_BIN/inputs/text.txt" >corpus.txt
    command: |
      fasttext skipgram -thread 1 -bucket 100000 -epoch 50 -verbose 0 -input corpus.txt -output vectors
  - name: sklearn-forest
    family: sklearn-trees
    label: normal
    language: Cython
    origin: theirs
    packages: [python3-sklearn, python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" forest
  - name: torch-training
    family: torch
    label: normal
    language: C++
    origin: theirs
    packages: [python3-torch, python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" train_network
  - name: torch-int8
    family: qnnpack
    label: normal
    language: C
    origin: theirs
    packages: [python3-torch, python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" quantised_network
  - name: gemmlowp-int8
    family: gemmlowp
    label: normal
    language: C++
    origin: theirs
    packages: [g++, libeigen3-dev, libfftw3-dev, libgsl-dev, libboost-dev, libgemmlowp-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/numerics
    command: |
      "$AAD_BIN/ordinary/numerics" quantised_layer
  - name: tesseract
    family: tesseract
    label: normal
    language: C++
    origin: theirs
    packages: [tesseract-ocr, tesseract-ocr-eng, python3-numpy, gawk, ghostscript, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/page.png
    command: |
      OMP_THREAD_LIMIT=1 tesseract "$AAD_BIN/inputs/page.png" page

  # Databases, data frames and text
  - name: sqlite
    family: sqlite
    label: normal
    language: C
    origin: theirs
    packages: [sqlite3, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/table.csv
    command: |
      sqlite3 :memory: ".import --csv '$AAD_BIN/inputs/table.csv' t" 'create index i on t(site, kind)' \
        'select count(*), avg(a.x - b.y) from t a join t b using (site, kind)'
  - name: duckdb
    family: duckdb
    label: normal
    language: C++
    origin: theirs
    packages: [python3-venv, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/venv
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/table.csv
    command: |
      "$AAD_BIN/ordinary/venv/bin/python" "$AAD_FILES/workloads/ordinary/scripts/libraries.py" duckdb_query "$AAD_BIN/inputs/table.csv"
  - name: polars
    family: polars
    label: normal
    language: Rust
    origin: theirs
    packages: [python3-venv, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/venv
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/table.csv
    command: |
      POLARS_MAX_THREADS=1 "$AAD_BIN/ordinary/venv/bin/python" "$AAD_FILES/workloads/ordinary/scripts/libraries.py" polars_frames "$AAD_BIN/inputs/table.csv"
  - name: pandas
    family: pandas
    label: normal
    language: Cython
    origin: theirs
    packages: [python3-pandas, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/table.csv
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" frames "$AAD_BIN/inputs/table.csv"
  - name: miller
    family: miller
    label: normal
    language: Go
    origin: theirs
    packages: [miller, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/table.csv
    command: |
      mlr --icsv --opprint stats1 -a mean,p50 -f x,y -g kind "$AAD_BIN/inputs/table.csv"
  - name: sort
    family: sort
    label: normal
    language: C
    origin: theirs
    packages: [coreutils, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt inputs/table.csv
    command: |
      LC_ALL=C.UTF-8 sort --parallel 1 -S 400M -k 3 "$AAD_BIN/inputs/text.txt" "$AAD_BIN/inputs/table.csv" >/dev/null
  - name: gawk
    family: awk
    label: normal
    language: AWK
    origin: theirs
    packages: [gawk, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      gawk '{ for (i = 1; i <= NF; i++) count[$i]++ } END { print length(count) }' "$AAD_BIN/inputs/text.txt"
  - name: grep
    family: grep
    label: normal
    language: C
    origin: theirs
    packages: [grep, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      grep -cE '\b([a-z]{3,}) .* \1\b' "$AAD_BIN/inputs/text.txt" | cat
  - name: ripgrep
    family: rust-regex
    label: normal
    language: Rust
    origin: theirs
    packages: [ripgrep, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      rg -j 1 --count-matches '\w+[aeiou]{2}\w*\s+\w{5,}' "$AAD_BIN/inputs/text.txt"{,,,,}
  - name: jq
    family: jq
    label: normal
    language: C
    origin: theirs
    packages: [jq, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/events.jsonl
    command: |
      jq -c '{name, total: (.values | map(. * 2) | add)}' "$AAD_BIN/inputs/events.jsonl" >totals.jsonl

  # Video, sound, pictures and rendering
  - name: x264
    family: x264
    label: normal
    language: C
    origin: theirs
    packages: [x264, python3-numpy, ffmpeg, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/video.y4m
    command: |
      x264 --quiet --threads 1 --preset slower -o video.264 "$AAD_BIN/inputs/video.y4m"
  - name: x265
    family: x265
    label: normal
    language: C++
    origin: theirs
    packages: [x265, python3-numpy, ffmpeg, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/video.y4m
    command: |
      x265 --pools none --frame-threads 1 --no-progress --input "$AAD_BIN/inputs/video.y4m" -o video.265
  - name: rav1e
    family: rav1e
    label: normal
    language: Rust
    origin: theirs
    packages: [rav1e, python3-numpy, ffmpeg, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/video.y4m
    command: |
      rav1e -q -y --threads 1 "$AAD_BIN/inputs/video.y4m" -o video.ivf
  - name: ffmpeg-decode
    family: ffmpeg
    label: normal
    language: C
    origin: theirs
    packages: [ffmpeg, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/video.mp4
    command: |
      ffmpeg -nostdin -v error -threads 1 -filter_threads 1 -stream_loop -1 -i "$AAD_BIN/inputs/video.mp4" -vf scale=480:270 -f null -
  - name: flac
    family: flac
    label: normal
    language: C
    origin: theirs
    packages: [flac, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/sound.wav
    command: |
      flac -s -f -8 -e -p -o sound.flac "$AAD_BIN/inputs/sound.wav"
  - name: lame
    family: lame
    label: normal
    language: C
    origin: theirs
    packages: [lame, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/sound.wav
    command: |
      lame --quiet -q 0 "$AAD_BIN/inputs/sound.wav" sound.mp3
  - name: webp
    family: webp
    label: normal
    language: C
    origin: theirs
    packages: [webp, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/picture.ppm
    command: |
      cwebp -quiet -lossless -m 5 "$AAD_BIN/inputs/picture.ppm" -o picture.webp
  - name: jpeg-xl
    family: jpeg-xl
    label: normal
    language: C++
    origin: theirs
    packages: [libjxl-tools, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/picture.ppm
    command: |
      cjxl --num_threads=0 -e 7 "$AAD_BIN/inputs/picture.ppm" picture.jxl
  - name: imagemagick
    family: imagemagick
    label: normal
    language: C
    origin: theirs
    packages: [imagemagick, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/picture.ppm
    command: |
      convert -limit thread 1 "$AAD_BIN/inputs/picture.ppm" -distort Barrel '0.1 0 0' -unsharp 0x3 picture.jpg
  - name: povray
    family: povray
    label: normal
    language: C++
    origin: theirs
    packages: [povray]
    repeat: true
    setup: |
      cp "$AAD_FILES/workloads/inputs/glass.pov" .
    command: |
      povray -D -V +WT1 +A +W2000 +H1500 glass.pov

  # Compilers, games, simulators and emulators
  - name: gcc-optimiser
    family: gcc
    label: normal
    language: C++
    origin: theirs
    packages: [g++, libeigen3-dev, libfftw3-dev, libgsl-dev, libboost-dev, libgemmlowp-dev]
    repeat: true
    command: |
      g++ -O3 -march=native -I/usr/include/eigen3 -c "$AAD_FILES/workloads/ordinary/compiled/numerics.cpp"
  - name: gcc-many-processes
    family: gcc
    label: normal
    language: C++
    origin: theirs
    packages: [gcc, libc6-dev]
    repeat: true
    command: |
      for n in {1..200}; do echo "int main(void) { return $n; }" | gcc -x c -o probe -; done
  - name: clang
    family: llvm
    label: normal
    language: C++
    origin: theirs
    packages: [clang, librandom123-dev, libpcg-cpp-dev, libgsl-dev]
    repeat: true
    command: |
      clang++ -O2 -maes -msse4.1 -c "$AAD_FILES/workloads/ordinary/compiled/generators.cpp"
  - name: stockfish
    family: stockfish
    label: normal
    language: C++
    origin: theirs
    packages: [stockfish]
    repeat: true
    command: |
      /usr/games/stockfish bench 64 1 24 >/dev/null
  - name: gnugo
    family: gnugo
    label: normal
    language: C
    origin: theirs
    packages: [gnugo]
    repeat: true
    command: |
      /usr/games/gnugo --benchmark 150 --seed $((1 + AAD_SEED % 100000))
  - name: icarus-verilog
    family: icarus
    label: normal
    language: C++
    origin: theirs
    packages: [iverilog]
    setup: |
      iverilog -o bench "$AAD_FILES/workloads/inputs/filter.v"
    command: |
      vvp -n bench
  - name: yosys
    family: yosys
    label: normal
    language: C++
    origin: theirs
    packages: [yosys]
    repeat: true
    command: |
      yosys -q -p 'synth -top filter' "$AAD_FILES/workloads/inputs/filter.v"
  - name: qemu-user
    family: qemu
    label: normal
    language: C
    origin: theirs
    packages: [qemu-user, gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/kernels-static
    command: |
      qemu-x86_64 "$AAD_BIN/ordinary/kernels-static" edit_distance

  # Interpreters and just-in-time compilers
  - name: gillespie
    family: python
    label: normal
    language: Python
    origin: ours
    packages: [python3]
    command: |
      python3 "$AAD_FILES/workloads/ordinary/gillespie.py"
  - name: pendulum
    family: python
    label: normal
    language: Python
    origin: ours
    packages: [python3]
    command: |
      python3 "$AAD_FILES/workloads/ordinary/pendulum.py"
  - name: permutation
    family: python
    label: normal
    language: Python
    origin: ours
    packages: [python3]
    command: |
      python3 "$AAD_FILES/workloads/ordinary/permutation.py"
  - name: python-queue
    family: python
    label: normal
    language: Python
    origin: ours
    packages: [python3]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/plain.py" queue
  - name: networkx
    family: python
    label: normal
    language: Python
    origin: theirs
    packages: [python3-networkx, python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" communities
  - name: python-regex
    family: python-regex
    label: normal
    language: C
    origin: theirs
    packages: [python3, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/genome.fa
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/plain.py" motifs "$AAD_BIN/inputs/genome.fa"
  - name: pypy-difflib
    family: pypy
    label: normal
    language: Python
    origin: theirs
    packages: [pypy3]
    command: |
      pypy3 "$AAD_FILES/workloads/ordinary/scripts/plain.py" similarity
  - name: numba-orbits
    family: numba
    label: normal
    language: Python
    origin: ours
    packages: [python3-numba, python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" orbits
  - name: r-bootstrap
    family: r-statistics
    label: normal
    language: R
    origin: theirs
    packages: [r-base-core]
    command: |
      TMPDIR=$PWD Rscript --vanilla "$AAD_FILES/workloads/inputs/bootstrap.R"
  - name: r-clusters
    family: r-statistics
    label: normal
    language: R
    origin: theirs
    packages: [r-base-core]
    command: |
      TMPDIR=$PWD Rscript --vanilla "$AAD_FILES/workloads/ordinary/scripts/work.R" clusters
  - name: r-metropolis
    family: r
    label: normal
    language: R
    origin: ours
    packages: [r-base-core]
    command: |
      TMPDIR=$PWD Rscript --vanilla "$AAD_FILES/workloads/ordinary/scripts/work.R" metropolis
  - name: octave-loop
    family: octave
    label: normal
    language: Octave
    origin: ours
    packages: [octave]
    command: |
      octave-cli --norc --no-history --eval 'x = rand(); while true, x = 3.9 * x * (1 - x); end'
  - name: perl-words
    family: perl
    label: normal
    language: Perl
    origin: ours
    packages: [perl, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      perl -ne '$count{ucfirst $_}++ for /\b(\w{3,})\b/g' "$AAD_BIN/inputs/text.txt"
  - name: ruby-drift
    family: ruby
    label: normal
    language: Ruby
    origin: ours
    packages: [ruby]
    command: |
      ruby "$AAD_FILES/workloads/ordinary/scripts/drift.rb"
  - name: php-clusters
    family: php
    label: normal
    language: PHP
    origin: ours
    packages: [php-cli]
    command: |
      php "$AAD_FILES/workloads/ordinary/scripts/clusters.php"
  - name: lua-sandpile
    family: lua
    label: normal
    language: Lua
    origin: ours
    packages: [lua5.4]
    command: |
      lua5.4 "$AAD_FILES/workloads/ordinary/scripts/work.lua" sandpile
  - name: luajit-wave
    family: luajit
    label: normal
    language: Lua
    origin: ours
    packages: [luajit]
    command: |
      luajit "$AAD_FILES/workloads/ordinary/scripts/work.lua" wave
  - name: bash-loop
    family: bash
    label: normal
    language: Bash
    origin: ours
    packages: [bash]
    command: |
      for ((n = 0; ; n++)); do name="sample_$n.fastq" && sizes[n % 999]=${name%.*}; done
  - name: java-oscillators
    family: java-loops
    label: normal
    language: Java
    origin: ours
    packages: [openjdk-17-jdk-headless, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/Work.class
    command: |
      java -Xmx800m -XX:+UseSerialGC -cp "$AAD_BIN/ordinary" Work oscillators
  - name: java-knapsack
    family: java-loops
    label: normal
    language: Java
    origin: ours
    packages: [openjdk-17-jdk-headless, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/Work.class
    command: |
      java -Xmx800m -XX:+UseSerialGC -cp "$AAD_BIN/ordinary" Work knapsack
  - name: java-streams
    family: java-collections
    label: normal
    language: Java
    origin: theirs
    packages: [openjdk-17-jdk-headless, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/Work.class
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      java -Xmx800m -XX:+UseSerialGC -cp "$AAD_BIN/ordinary" Work words "$AAD_BIN/inputs/text.txt"
  - name: node-flock
    family: node-loops
    label: normal
    language: JavaScript
    origin: ours
    packages: [nodejs]
    command: |
      node "$AAD_FILES/workloads/ordinary/scripts/work.js" flock
  - name: node-partitions
    family: node-loops
    label: normal
    language: JavaScript
    origin: ours
    packages: [nodejs]
    command: |
      node "$AAD_FILES/workloads/ordinary/scripts/work.js" partitions
  - name: node-json
    family: node-json
    label: normal
    language: JavaScript
    origin: theirs
    packages: [nodejs, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/events.jsonl
    command: |
      node "$AAD_FILES/workloads/ordinary/scripts/work.js" events "$AAD_BIN/inputs/events.jsonl"

  # Compiled loops
  - name: nbody
    family: nbody
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" nbody
    command: |
      "$AAD_BIN/nbody"
  - name: neutrons
    family: neutrons
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" neutrons
    command: |
      "$AAD_BIN/neutrons"
  - name: sieve
    family: sieve
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" sieve
    command: |
      "$AAD_BIN/sieve"
  - name: lorenz
    family: lorenz
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" lorenz
    command: |
      "$AAD_BIN/lorenz"
  - name: collatz
    family: collatz
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" collatz
    command: |
      "$AAD_BIN/collatz"
  - name: annealing
    family: annealing
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" annealing
    command: |
      "$AAD_BIN/annealing"
  - name: percolation
    family: percolation
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" percolation
    command: |
      "$AAD_BIN/percolation"
  - name: mandelbrot
    family: mandelbrot
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" mandelbrot
    command: |
      "$AAD_BIN/mandelbrot"
  - name: heat-native
    family: heat
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/kernels-native
    command: |
      "$AAD_BIN/ordinary/kernels-native" heat
  - name: heat-unoptimised
    family: heat
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/kernels-O0
    command: |
      "$AAD_BIN/ordinary/kernels-O0" heat
  - name: edit-distance
    family: edit-distance
    label: normal
    language: C
    origin: ours
    build: static, stripped
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/kernels-static
    command: |
      "$AAD_BIN/ordinary/kernels-static" edit_distance
  - name: shortest-paths
    family: shortest-paths
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/kernels-native
    command: |
      "$AAD_BIN/ordinary/kernels-native" shortest_paths
  - name: radix-sort
    family: radix-sort
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/kernels-O0
    command: |
      "$AAD_BIN/ordinary/kernels-O0" radix_sort
  - name: fixed-point
    family: fixed-point
    label: normal
    language: C
    origin: ours
    build: static, stripped
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/kernels-static
    command: |
      "$AAD_BIN/ordinary/kernels-static" fixed_point
  - name: shallow-water
    family: shallow-water
    label: normal
    language: Fortran
    origin: ours
    packages: [gfortran, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/fortran-native
    command: |
      "$AAD_BIN/ordinary/fortran-native" shallow-water
  - name: plasma
    family: plasma
    label: normal
    language: Fortran
    origin: ours
    build: static, stripped
    packages: [gfortran, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/fortran-static
    command: |
      "$AAD_BIN/ordinary/fortran-static" plasma
  - name: go-json
    family: go-json
    label: normal
    language: Go
    origin: theirs
    build: static, stripped
    packages: [python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/go-work
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/events.jsonl
    command: |
      "$AAD_BIN/ordinary/go-work" events "$AAD_BIN/inputs/events.jsonl"
  - name: go-neighbours
    family: go-neighbours
    label: normal
    language: Go
    origin: ours
    build: static, stripped
    packages: [make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/go-work
    command: |
      "$AAD_BIN/ordinary/go-work" neighbours
  - name: rust-btree
    family: rust-btree
    label: normal
    language: Rust
    origin: theirs
    build: stripped
    packages: [gcc, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/rust-work
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      "$AAD_BIN/ordinary/rust-work" index "$AAD_BIN/inputs/text.txt"
  - name: rust-fft
    family: rustfft
    label: normal
    language: Rust
    origin: theirs
    build: stripped
    packages: [gcc, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/rust-work
    command: |
      "$AAD_BIN/ordinary/rust-work" spectrum
  - name: ocaml-sets
    family: ocaml
    label: normal
    language: OCaml
    origin: theirs
    packages: [ocaml-nox, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/trees
    command: |
      "$AAD_BIN/ordinary/trees"

  # Busy waiting
  - name: mpi-wait
    family: open-mpi
    label: normal
    language: C
    origin: theirs
    packages: [openmpi-bin, gcc, libopenmpi-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/waiting-rank
    command: |
      export OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self
      "$AAD_BIN/ordinary/waiting-rank"
  - name: spin-lock
    family: spin-lock
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/kernels-O2
    command: |
      "$AAD_BIN/ordinary/kernels-O2" spin_lock
