#!/bin/bash
# hashcat-mode.sh MODE runs hashcat's mask search on one core, for a hash that it makes up.
# hashcat-mode.sh MODE warm only compiles that mode's kernels, which takes up to a minute and must not be recorded.
set -eu

mode=$1 length=10
case $mode in
  0 | 1000) kind=(hex 32) ;;
  100 | 6000) kind=(hex 40) ;;
  200) kind=(hex 16) ;;
  11700 | 17800) kind=(hex 64) ;;
  1700 | 6100) kind=(hex 128) ;;
  600) kind=(blake2b) ;;
  3100) kind=(oracle) ;;
  8900) kind=(scrypt) ;;
  10100) kind=(siphash) ;;
  13100) kind=(kerberos) ;;
  13400) kind=(keepass) ;;
  22000) kind=(wpa) ;;
  *) echo "hashcat-mode.sh: no hash is made up for mode $mode" >&2; exit 2 ;;
esac

folder=$PWD limit=()
if [[ ${2-} == warm ]]; then
  [[ ! -e $AAD_BIN/kernels/$mode.warm ]] || exit 0
  folder=$(mktemp -d) limit=(--runtime 1)
  trap 'rm -r "$folder"' EXIT
fi
bash "$(dirname "$0")/make-up.sh" "${kind[@]}" >"$folder/made-up.hash"

export XDG_CACHE_HOME=$AAD_BIN/kernels XDG_DATA_HOME=$folder POCL_MAX_PTHREAD_COUNT=1
# Status 4 says that --runtime ended the search.
hashcat -m "$mode" -a 3 -O --quiet --session "aad$$" --potfile-disable --restore-disable --hwmon-disable \
  --self-test-disable "${limit[@]}" "$folder/made-up.hash" "$(printf '?l%.0s' $(seq "$length"))" || [[ $? == 4 ]]
touch "$AAD_BIN/kernels/$mode.warm"
