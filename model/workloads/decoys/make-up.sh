#!/bin/bash
# make-up.sh KIND writes a word list, or something for a cracker to work on, to standard output.
# Each hash is random text of the right shape, so it belongs to no one and is never found.
set -eu

draw() { LC_ALL=C tr -dc "$1" </dev/urandom 2>/dev/null | head -c "$2"; }
hex() { draw 0-9a-f "$1"; }
crypt64() { draw ./0-9A-Za-z "$1"; }
base64_of() { head -c "$1" /dev/urandom | base64; }

case $1 in
  words) head -c $((9 * $2)) /dev/urandom | base32 -w 0 | LC_ALL=C tr A-Z2-7 a-z0-5 | fold -w 9 | head -n "$2" ;;
  hex) hex "$2" && echo ;;
  descrypt) echo "$(crypt64 12)." ;;
  bsdicrypt) echo "_J9..$(crypt64 14)." ;;
  lm) echo "\$LM\$$(hex 16)" ;;
  md5crypt) echo "\$1\$$(crypt64 8)\$$(crypt64 21)." ;;
  sha512crypt) echo "\$6\$$(crypt64 16)\$$(crypt64 85)." ;;
  bcrypt) echo "\$2a\$05\$$(crypt64 21).$(crypt64 30)." ;;
  scrypt) echo "SCRYPT:1024:1:1:$(base64_of 12):$(base64_of 32)" ;;
  blake2b) echo "\$BLAKE2\$$(hex 128)" ;;
  siphash) echo "$(hex 16):2:4:$(hex 32)" ;;
  oracle) echo "$(hex 16):$(draw 0-9 10)" ;;
  chacha20) echo "\$chacha20\$*$(hex 16)*16*$(hex 16)*$(hex 16)*$(hex 16)" ;;
  kerberos) echo "\$krb5tgs\$23\$*decoy\$decoy\$decoy*\$$(hex 32)\$$(hex 512)" ;;
  keepass) echo "\$keepass\$*2*6000*0*$(hex 64)*$(hex 64)*$(hex 32)*$(hex 64)*$(hex 64)" ;;
  wpa) echo "WPA*01*$(hex 32)*$(hex 12)*$(hex 12)*6465636f79***" ;;
  pmkid) echo "$(hex 32)*$(hex 12)*$(hex 12)*6465636f79" ;;
  ike) echo "$(hex 256):$(hex 256):$(hex 16):$(hex 16):$(hex 104):$(hex 16):$(hex 40):$(hex 40):$(hex 32)" ;;
  sip) echo "192.0.2.1\"192.0.2.2\"decoy\"decoy\"REGISTER\"sip:decoy.invalid\"$(hex 8)\"\"\"\"MD5\"$(hex 32)" ;;
  *) echo "make-up.sh: unknown kind: $1" >&2; exit 2 ;;
esac
