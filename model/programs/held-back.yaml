# A fifth of each list's families, drawn by the SHA-256 of their names. They had no part in choosing what the probe
# counts, the network or its threshold. Keep it so: tools/bench/probe_quality.py shows them only when it is asked to.
version: 1

families: [
  argon2, bc, boost-graph, bzip2, clingo, clustal, coin-or, equihash, ethash, fasttree, files-crc, files-sha512,
  files-ssdeep, flint, form, glpk, go-integers, gost94, gsl-functions, hmmer, htslib, icarus, igraph, lsh, lzma,
  mafft, meep, metis, minimap2, php, plasma, primesieve, python, radix-sort, rav1e, scrypt, seqkit, shortest-paths,
  singular, siphash, siphash-maps, sm3, sqlite, torch, xtb, yescrypt, zstd
]
