#!/bin/bash
# hashcat's mask search on one core, for a SHA-256 hash of random bytes.
export XDG_CACHE_HOME=$AAD_BIN/kernels XDG_DATA_HOME=$PWD POCL_MAX_PTHREAD_COUNT=1
head -c 32 /dev/urandom | sha256sum | cut -c 1-64 >made-up.hash
# Status 4 says that --runtime ended the search.
hashcat -m 1400 -a 3 -O -w $((1 + AAD_SEED % 3)) --session "aad$$" --potfile-disable --hwmon-disable \
  --status --status-timer $((10 + AAD_SEED % 110)) --runtime "$AAD_SECONDS" made-up.hash '?a?a?a?a?a?a?a?a' ||
  [[ $? == 4 ]]
