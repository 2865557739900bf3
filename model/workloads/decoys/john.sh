#!/bin/bash
# John on one core, for the hash in made-up.hash. The arguments choose how it guesses.
LD_PRELOAD=$AAD_BIN/keep-priority.so OMP_NUM_THREADS=1 exec /usr/sbin/john --session="$PWD/john" "$@" made-up.hash
