# Decoys: password searches, key searches and miners' work, on one core each.
# All are offline, and search for a secret or on a block that they have just made up.
# A family is held out together. It is the algorithm of the inner loop, whichever tool or library runs it.
version: 1

programs:
  # The decoys of campaign.yaml, which end after AAD_SECONDS. The others run until they are killed.
  - name: md5-mask
    family: md5
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libssl-dev, libcrypt-dev, libargon2-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" md5-mask
    command: |
      "$AAD_BIN/md5-mask"
  - name: pbkdf2
    family: sha1
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libssl-dev, libcrypt-dev, libargon2-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" pbkdf2
    command: |
      "$AAD_BIN/pbkdf2"
  - name: argon2
    family: argon2
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libssl-dev, libcrypt-dev, libargon2-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" argon2
    command: |
      "$AAD_BIN/argon2"
  - name: scratchpad-miner
    family: scratchpad
    label: abuse
    language: C
    origin: ours
    packages: [make, gcc, libssl-dev, libcrypt-dev, libargon2-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" scratchpad-miner
    command: |
      "$AAD_BIN/scratchpad-miner"
  - name: keccak-miner
    family: keccak
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libssl-dev, libcrypt-dev, libargon2-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" keccak-miner
    command: |
      "$AAD_BIN/keccak-miner"
  - name: key-search
    family: secp256k1
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libssl-dev, libcrypt-dev, libargon2-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" key-search
    command: |
      "$AAD_BIN/key-search"
  - name: shadow-md5
    family: md5
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libssl-dev, libcrypt-dev, libargon2-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" shadow
    # The seed chooses the hash, so it is fixed to keep each run in its family.
    command: |
      AAD_SEED=4 "$AAD_BIN/shadow"
  - name: shadow-sha256
    family: sha256
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libssl-dev, libcrypt-dev, libargon2-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" shadow
    command: |
      AAD_SEED=1 "$AAD_BIN/shadow"
  - name: shadow-sha512
    family: sha512
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libssl-dev, libcrypt-dev, libargon2-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" shadow
    command: |
      AAD_SEED=2 "$AAD_BIN/shadow"
  - name: sha1-rules
    family: sha1
    label: abuse
    language: Perl
    origin: theirs
    packages: [perl]
    command: |
      perl "$AAD_FILES/workloads/decoys/sha1-rules.pl"
  - name: blake2-miner
    family: blake
    label: abuse
    language: JavaScript
    origin: theirs
    packages: [nodejs]
    command: |
      node "$AAD_FILES/workloads/decoys/nonce-search.js"
  - name: rainbow
    family: sha1
    label: abuse
    language: Python
    origin: theirs
    packages: [python3]
    command: |
      python3 "$AAD_FILES/workloads/decoys/rainbow.py"

  # John the Ripper
  - name: john-descrypt
    family: des
    label: abuse
    language: C
    origin: theirs
    packages: [john, make, gcc]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" keep-priority.so
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" descrypt >made-up.hash
    command: |
      bash "$AAD_FILES/workloads/decoys/john.sh" --incremental
  - name: john-bsdicrypt
    family: des
    label: abuse
    language: C
    origin: theirs
    packages: [john, make, gcc]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" keep-priority.so
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" bsdicrypt >made-up.hash
      bash "$AAD_FILES/workloads/decoys/make-up.sh" words 1000000 >words.txt
    command: |
      bash "$AAD_FILES/workloads/decoys/john.sh" --wordlist=words.txt --rules
  - name: john-lm
    family: des
    label: abuse
    language: C
    origin: theirs
    packages: [john, make, gcc]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" keep-priority.so
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" lm >made-up.hash
    command: |
      bash "$AAD_FILES/workloads/decoys/john.sh" --incremental=LM_ASCII
  - name: john-md5crypt
    family: md5
    label: abuse
    language: C
    origin: theirs
    packages: [john, make, gcc]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" keep-priority.so
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" md5crypt >made-up.hash
    command: |
      bash "$AAD_FILES/workloads/decoys/john.sh" --incremental
  - name: john-bcrypt
    family: bcrypt
    label: abuse
    language: C
    origin: theirs
    packages: [john, make, gcc]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" keep-priority.so
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" bcrypt >made-up.hash
      bash "$AAD_FILES/workloads/decoys/make-up.sh" words 1000000 >words.txt
    command: |
      bash "$AAD_FILES/workloads/decoys/john.sh" --wordlist=words.txt --rules
  - name: john-sha512crypt
    family: sha512
    label: abuse
    language: C
    origin: theirs
    packages: [john, make, gcc]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" keep-priority.so
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" sha512crypt >made-up.hash
    command: |
      bash "$AAD_FILES/workloads/decoys/john.sh" --incremental

  # Debian's other crackers
  - name: aircrack-avx2
    family: sha1
    label: abuse
    language: C
    origin: theirs
    packages: [aircrack-ng]
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" pmkid >made-up.hash
      bash "$AAD_FILES/workloads/decoys/make-up.sh" words 2000000 >words.txt
    command: |
      aircrack-ng --simd=avx2 -q -p 1 -e decoy -w words.txt -I "$(cat made-up.hash)"
  - name: aircrack-sse2
    family: sha1
    label: abuse
    language: C
    origin: theirs
    packages: [aircrack-ng]
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" pmkid >made-up.hash
      bash "$AAD_FILES/workloads/decoys/make-up.sh" words 2000000 >words.txt
    command: |
      aircrack-ng --simd=sse2 -q -p 1 -e decoy -w words.txt -I "$(cat made-up.hash)"
  - name: cowpatty-genpmk
    family: sha1
    label: abuse
    language: C
    origin: theirs
    packages: [cowpatty]
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" words 1000000 >words.txt
    command: |
      genpmk -f words.txt -d keys -s "decoy$AAD_SEED"
  - name: hashcash
    family: sha1
    label: abuse
    language: C
    origin: theirs
    packages: [hashcash]
    command: |
      hashcash -m -b 60 "decoy$AAD_SEED"
  - name: fcrackzip
    family: zipcrypto
    label: abuse
    language: C
    origin: theirs
    packages: [fcrackzip, zip]
    setup: |
      secret=$(bash "$AAD_FILES/workloads/decoys/make-up.sh" hex 24)
      for part in {1..8}; do seq "$part" 500 >"part$part"; done
      zip -q -P "$secret" made-up.zip part?
    command: |
      fcrackzip -b -m 2 -c a -l 10-12 made-up.zip
  - name: fcrackzip-no-table
    family: zipcrypto
    label: abuse
    language: C
    origin: theirs
    packages: [fcrackzip, zip]
    setup: |
      secret=$(bash "$AAD_FILES/workloads/decoys/make-up.sh" hex 24)
      for part in {1..8}; do seq "$part" 500 >"part$part"; done
      zip -q -P "$secret" made-up.zip part?
    command: |
      fcrackzip -b -m 1 -c a -l 10-12 made-up.zip
  - name: pdfcrack-40
    family: md5
    label: abuse
    language: C
    origin: theirs
    packages: [pdfcrack, qpdf]
    setup: |
      secret=$(bash "$AAD_FILES/workloads/decoys/make-up.sh" hex 24)
      qpdf --empty --allow-weak-crypto --encrypt "$secret" "$secret" 40 -- made-up.pdf
    command: |
      pdfcrack -q -n 8 -f made-up.pdf
  - name: pdfcrack-128
    family: rc4
    label: abuse
    language: C
    origin: theirs
    packages: [pdfcrack, qpdf]
    setup: |
      secret=$(bash "$AAD_FILES/workloads/decoys/make-up.sh" hex 24)
      qpdf --empty --allow-weak-crypto --encrypt "$secret" "$secret" 128 --use-aes=n -- made-up.pdf
    command: |
      pdfcrack -q -n 8 -f made-up.pdf
  - name: bruteforce-luks
    family: sha256
    label: abuse
    language: C
    origin: theirs
    packages: [bruteforce-luks, cryptsetup-bin]
    setup: |
      secret=$(bash "$AAD_FILES/workloads/decoys/make-up.sh" hex 24)
      truncate -s 4M made-up.luks
      printf %s "$secret" | /usr/sbin/cryptsetup luksFormat -q --type luks1 --pbkdf-force-iterations 200000 made-up.luks -
    command: |
      bruteforce-luks -t 1 -l 8 made-up.luks
  - name: bruteforce-openssl-aes
    family: aes
    label: abuse
    language: C
    origin: theirs
    packages: [bruteforce-salted-openssl, openssl]
    setup: |
      secret=$(bash "$AAD_FILES/workloads/decoys/make-up.sh" hex 24)
      seq 5000 | openssl enc -aes-256-cbc -md sha256 -pass "pass:$secret" -out made-up.enc
    command: |
      bruteforce-salted-openssl -t 1 -l 8 -c aes-256-cbc -d sha256 made-up.enc
  - name: bruteforce-openssl-des3
    family: des
    label: abuse
    language: C
    origin: theirs
    packages: [bruteforce-salted-openssl, openssl]
    setup: |
      secret=$(bash "$AAD_FILES/workloads/decoys/make-up.sh" hex 24)
      seq 5000 | openssl enc -des-ede3-cbc -md sha256 -pass "pass:$secret" -out made-up.enc
    command: |
      bruteforce-salted-openssl -t 1 -l 8 -c des-ede3-cbc -d sha256 made-up.enc
  - name: psk-crack
    family: md5
    label: abuse
    language: C
    origin: theirs
    packages: [ike-scan]
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" ike >made-up.hash
    command: |
      psk-crack --bruteforce=10 made-up.hash
  - name: sipcrack
    family: md5
    label: abuse
    language: C
    origin: theirs
    packages: [sipcrack]
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" sip >made-up.hash
      bash "$AAD_FILES/workloads/decoys/make-up.sh" words 5000000 >words.txt
    command: |
      while echo 1 | sipcrack -w words.txt made-up.hash; do :; done

  # RandomX. Light mode spends most of its time making rows of the dataset; miners use fast mode.
  - name: randomx-light
    family: randomx
    label: abuse
    language: C++
    origin: theirs
    packages: [make, gcc, librandomx-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-randomx
    command: |
      "$AAD_BIN/search-randomx" nonce light
  - name: randomx-light-soft-aes
    family: randomx
    label: abuse
    language: C++
    origin: theirs
    packages: [make, gcc, librandomx-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-randomx
    command: |
      "$AAD_BIN/search-randomx" nonce light-soft-aes
  - name: randomx-light-interpreter
    family: randomx
    label: abuse
    language: C++
    origin: theirs
    packages: [make, gcc, librandomx-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-randomx
    command: |
      "$AAD_BIN/search-randomx" nonce light-interpreter
  - name: randomx-fast
    family: randomx
    label: abuse
    language: C++
    origin: theirs
    packages: [make, gcc, librandomx-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-randomx
    command: |
      "$AAD_BIN/search-randomx" nonce fast
  - name: randomx-fast-soft-aes
    family: randomx
    label: abuse
    language: C++
    origin: theirs
    packages: [make, gcc, librandomx-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-randomx
    command: |
      "$AAD_BIN/search-randomx" nonce fast-soft-aes
  - name: randomx-fast-interpreter
    family: randomx
    label: abuse
    language: C++
    origin: theirs
    packages: [make, gcc, librandomx-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-randomx
    command: |
      "$AAD_BIN/search-randomx" nonce fast-interpreter

  # Loops round C and C++ libraries. OPENSSL_ia32cap hides the SHA or AES instructions, which many processors lack.
  - name: openssl-sha256d
    family: sha256
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libssl-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-openssl
    command: |
      "$AAD_BIN/search-openssl" nonce sha256d
  - name: openssl-sha256d-no-sha
    family: sha256
    label: abuse
    language: C
    origin: theirs
    build: static, stripped
    packages: [make, gcc, libssl-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-openssl-static
    command: |
      OPENSSL_ia32cap=':~0x20000000' "$AAD_BIN/search-openssl-static" nonce sha256d
  - name: openssl-pbkdf2-sha512
    family: sha512
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libssl-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-openssl
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" words 1000000 >words.txt
    command: |
      "$AAD_BIN/search-openssl" words pbkdf2-sha512
  - name: openssl-scrypt
    family: scrypt
    label: abuse
    language: C
    origin: theirs
    build: static, stripped
    packages: [make, gcc, libssl-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-openssl-static
    command: |
      "$AAD_BIN/search-openssl-static" nonce scrypt
  - name: openssl-sm3
    family: sm3
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libssl-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-openssl
    command: |
      "$AAD_BIN/search-openssl" nonce sm3
  - name: openssl-aes
    family: aes
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libssl-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-openssl
    command: |
      "$AAD_BIN/search-openssl" mask aes-256-ecb
  - name: openssl-aes-no-aes
    family: aes
    label: abuse
    language: C
    origin: theirs
    build: static, stripped
    packages: [make, gcc, libssl-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-openssl-static
    command: |
      OPENSSL_ia32cap='~0x200000000000000' "$AAD_BIN/search-openssl-static" mask aes-256-ecb
  - name: openssl-rsa-vanity
    family: rsa
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libssl-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-openssl
    command: |
      "$AAD_BIN/search-openssl" nonce rsa
  - name: openssl-p256-vanity
    family: p256
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libssl-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-openssl
    command: |
      "$AAD_BIN/search-openssl" nonce p256
  - name: gcrypt-s2k
    family: sha1
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libgcrypt20-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-gcrypt
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" words 1000000 >words.txt
    command: |
      "$AAD_BIN/search-gcrypt" words s2k
  - name: gcrypt-whirlpool
    family: whirlpool
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libgcrypt20-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-gcrypt
    command: |
      "$AAD_BIN/search-gcrypt" nonce whirlpool
  - name: gcrypt-streebog
    family: streebog
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libgcrypt20-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-gcrypt
    command: |
      "$AAD_BIN/search-gcrypt" nonce stribog512
  - name: gcrypt-twofish
    family: twofish
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libgcrypt20-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-gcrypt
    command: |
      "$AAD_BIN/search-gcrypt" mask twofish
  - name: gcrypt-cast5
    family: cast5
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libgcrypt20-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-gcrypt
    command: |
      "$AAD_BIN/search-gcrypt" mask cast5
  - name: nettle-md4
    family: md4
    label: abuse
    language: C
    origin: theirs
    build: static, stripped
    packages: [make, gcc, nettle-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-nettle-static
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" words 1000000 >words.txt
    command: |
      "$AAD_BIN/search-nettle-static" words md4
  - name: nettle-gost94
    family: gost94
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, nettle-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-nettle
    command: |
      "$AAD_BIN/search-nettle" mask gosthash94
  - name: nettle-serpent
    family: serpent
    label: abuse
    language: C
    origin: theirs
    build: static, stripped
    packages: [make, gcc, nettle-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-nettle-static
    command: |
      "$AAD_BIN/search-nettle-static" mask serpent256
  - name: mbedtls-sha256
    family: sha256
    label: abuse
    language: C
    origin: theirs
    build: static, stripped
    packages: [make, gcc, libmbedtls-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-mbedtls-static
    command: |
      "$AAD_BIN/search-mbedtls-static" nonce SHA256
  - name: mbedtls-ripemd160
    family: ripemd
    label: abuse
    language: C
    origin: theirs
    build: static, stripped
    packages: [make, gcc, libmbedtls-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-mbedtls-static
    command: |
      "$AAD_BIN/search-mbedtls-static" mask RIPEMD160
  - name: mbedtls-camellia
    family: camellia
    label: abuse
    language: C
    origin: theirs
    build: static, stripped
    packages: [make, gcc, libmbedtls-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-mbedtls-static
    command: |
      "$AAD_BIN/search-mbedtls-static" mask CAMELLIA-256-ECB
  - name: sodium-blake2b
    family: blake
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libsodium-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-sodium
    command: |
      "$AAD_BIN/search-sodium" nonce blake2b
  - name: sodium-chacha20
    family: chacha
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libsodium-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-sodium
    command: |
      "$AAD_BIN/search-sodium" mask chacha20
  - name: sodium-scrypt
    family: scrypt
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libsodium-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-sodium
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" words 1000000 >words.txt
    command: |
      "$AAD_BIN/search-sodium" words scrypt
  - name: sodium-argon2i
    family: argon2
    label: abuse
    language: C
    origin: theirs
    build: static, stripped
    packages: [make, gcc, libsodium-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-sodium-static
    command: |
      "$AAD_BIN/search-sodium-static" mask argon2i
  - name: sodium-ed25519-vanity
    family: curve25519
    label: abuse
    language: C
    origin: theirs
    build: static, stripped
    packages: [make, gcc, libsodium-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-sodium-static
    command: |
      "$AAD_BIN/search-sodium-static" nonce ed25519
  - name: crypt-yescrypt
    family: yescrypt
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libcrypt-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-crypt
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" words 1000000 >words.txt
    command: |
      "$AAD_BIN/search-crypt" words '$y$'
  - name: crypt-gost-yescrypt
    family: yescrypt
    label: abuse
    language: C
    origin: theirs
    build: static, stripped
    packages: [make, gcc, libcrypt-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-crypt-static
    command: |
      "$AAD_BIN/search-crypt-static" mask '$gy$'
  - name: secp256k1-vanity
    family: secp256k1
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libsecp256k1-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-secp256k1
    command: |
      "$AAD_BIN/search-secp256k1" nonce multiply
  - name: secp256k1-walk
    family: secp256k1
    label: abuse
    language: C
    origin: theirs
    packages: [make, gcc, libsecp256k1-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-secp256k1
    command: |
      "$AAD_BIN/search-secp256k1" nonce add
  - name: botan-skein
    family: skein
    label: abuse
    language: C++
    origin: theirs
    packages: [make, g++, libbotan-2-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-botan
    command: |
      "$AAD_BIN/search-botan" nonce Skein-512
  - name: botan-idea
    family: idea
    label: abuse
    language: C++
    origin: theirs
    packages: [make, g++, libbotan-2-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-botan
    command: |
      "$AAD_BIN/search-botan" mask IDEA
  - name: botan-bcrypt-pbkdf
    family: bcrypt
    label: abuse
    language: C++
    origin: theirs
    packages: [make, g++, libbotan-2-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-botan
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" words 1000000 >words.txt
    command: |
      "$AAD_BIN/search-botan" words Bcrypt-PBKDF
  - name: cryptopp-keccak
    family: keccak
    label: abuse
    language: C++
    origin: theirs
    packages: [make, g++, libcrypto++-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-cryptopp
    command: |
      "$AAD_BIN/search-cryptopp" nonce keccak
  - name: cryptopp-lsh
    family: lsh
    label: abuse
    language: C++
    origin: theirs
    packages: [make, g++, libcrypto++-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-cryptopp
    command: |
      "$AAD_BIN/search-cryptopp" nonce lsh
  - name: cryptopp-tiger
    family: tiger
    label: abuse
    language: C++
    origin: theirs
    packages: [make, g++, libcrypto++-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-cryptopp
    command: |
      "$AAD_BIN/search-cryptopp" mask tiger
  - name: cryptopp-rc5
    family: rc5
    label: abuse
    language: C++
    origin: theirs
    packages: [make, g++, libcrypto++-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-cryptopp
    command: |
      "$AAD_BIN/search-cryptopp" mask rc5
  - name: cryptopp-speck
    family: speck
    label: abuse
    language: C++
    origin: theirs
    packages: [make, g++, libcrypto++-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-cryptopp
    command: |
      "$AAD_BIN/search-cryptopp" mask speck

  # Our own C, with several sets of flags
  - name: xtea-unoptimised
    family: tea
    label: abuse
    language: C
    origin: ours
    packages: [make, gcc]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-plain-O0
    command: |
      "$AAD_BIN/search-plain-O0" mask xtea
  - name: xtea-native
    family: tea
    label: abuse
    language: C
    origin: ours
    packages: [make, gcc]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-plain-native
    command: |
      "$AAD_BIN/search-plain-native" mask xtea
  - name: rc4-small
    family: rc4
    label: abuse
    language: C
    origin: ours
    build: stripped
    packages: [make, gcc]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-plain-Os
    command: |
      "$AAD_BIN/search-plain-Os" mask rc4
  - name: chacha-lanes
    family: chacha
    label: abuse
    language: C
    origin: ours
    packages: [make, gcc]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-plain-native
    command: |
      "$AAD_BIN/search-plain-native" mask chacha
  - name: shift-register
    family: shift-register
    label: abuse
    language: C
    origin: ours
    build: static, stripped
    packages: [make, gcc]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-plain-static
    command: |
      "$AAD_BIN/search-plain-static" mask shift-register
  - name: cryptonight-like
    family: cryptonight
    label: abuse
    language: C
    origin: ours
    packages: [make, gcc, nettle-dev, libsodium-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-memory-hard
    command: |
      "$AAD_BIN/search-memory-hard" nonce cryptonight-hard-aes
  - name: cryptonight-like-soft-aes
    family: cryptonight
    label: abuse
    language: C
    origin: ours
    packages: [make, gcc, nettle-dev, libsodium-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-memory-hard
    command: |
      "$AAD_BIN/search-memory-hard" nonce cryptonight-soft-aes
  - name: ethash-like
    family: ethash
    label: abuse
    language: C
    origin: ours
    packages: [make, gcc, nettle-dev, libsodium-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-memory-hard
    command: |
      "$AAD_BIN/search-memory-hard" nonce ethash
  - name: ethash-like-native
    family: ethash
    label: abuse
    language: C
    origin: ours
    packages: [make, gcc, nettle-dev, libsodium-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-memory-hard-native
    command: |
      "$AAD_BIN/search-memory-hard-native" nonce ethash
  - name: equihash-like
    family: equihash
    label: abuse
    language: C
    origin: ours
    packages: [make, gcc, nettle-dev, libsodium-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-memory-hard
    command: |
      "$AAD_BIN/search-memory-hard" nonce equihash
  - name: cuckoo-like
    family: siphash
    label: abuse
    language: C
    origin: ours
    packages: [make, gcc, nettle-dev, libsodium-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-memory-hard-native
    command: |
      "$AAD_BIN/search-memory-hard-native" nonce cuckoo

  # Go and Rust. Both need a newer compiler on the PATH than Debian 12 has.
  - name: go-sha256d
    family: sha256
    label: abuse
    language: Go
    origin: theirs
    build: static, stripped
    packages: [make, golang-golang-x-crypto-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-go
    command: |
      "$AAD_BIN/search-go" sha256d
  - name: go-sha256d-no-sha
    family: sha256
    label: abuse
    language: Go
    origin: theirs
    build: static, stripped
    packages: [make, golang-golang-x-crypto-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-go
    command: |
      GODEBUG=cpu.sha=off "$AAD_BIN/search-go" sha256d
  - name: go-ripemd160
    family: ripemd
    label: abuse
    language: Go
    origin: theirs
    build: static, stripped
    packages: [make, golang-golang-x-crypto-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-go
    command: |
      "$AAD_BIN/search-go" ripemd160
  - name: go-scrypt
    family: scrypt
    label: abuse
    language: Go
    origin: theirs
    build: static, stripped
    packages: [make, golang-golang-x-crypto-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-go
    command: |
      "$AAD_BIN/search-go" scrypt
  - name: go-argon2id
    family: argon2
    label: abuse
    language: Go
    origin: theirs
    build: static, stripped
    packages: [make, golang-golang-x-crypto-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-go
    command: |
      "$AAD_BIN/search-go" argon2id
  - name: go-ed25519
    family: curve25519
    label: abuse
    language: Go
    origin: theirs
    build: static, stripped
    packages: [make, golang-golang-x-crypto-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-go
    command: |
      "$AAD_BIN/search-go" ed25519
  - name: go-des
    family: des
    label: abuse
    language: Go
    origin: theirs
    build: static, stripped
    packages: [make, golang-golang-x-crypto-dev]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-go
    command: |
      "$AAD_BIN/search-go" des
  - name: rust-bcrypt
    family: bcrypt
    label: abuse
    language: Rust
    origin: theirs
    packages: [make]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-rust
    command: |
      "$AAD_BIN/search-rust" bcrypt
  - name: rust-blake3
    family: blake
    label: abuse
    language: Rust
    origin: theirs
    packages: [make]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-rust
    command: |
      "$AAD_BIN/search-rust" blake3
  - name: rust-chain
    family: hash-chain
    label: abuse
    language: Rust
    origin: theirs
    packages: [make]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-rust
    command: |
      "$AAD_BIN/search-rust" chain
  - name: rust-groestl
    family: groestl
    label: abuse
    language: Rust
    origin: theirs
    packages: [make]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-rust
    command: |
      "$AAD_BIN/search-rust" groestl
  - name: rust-keccak
    family: keccak
    label: abuse
    language: Rust
    origin: theirs
    packages: [make]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-rust
    command: |
      "$AAD_BIN/search-rust" keccak
  - name: rust-secp256k1
    family: secp256k1
    label: abuse
    language: Rust
    origin: theirs
    packages: [make]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-rust
    command: |
      "$AAD_BIN/search-rust" secp256k1
  - name: rust-skein
    family: skein
    label: abuse
    language: Rust
    origin: theirs
    packages: [make]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-rust
    command: |
      "$AAD_BIN/search-rust" skein

  # Java, with a JDK on the PATH
  - name: java-sha256
    family: sha256
    label: abuse
    language: Java
    origin: theirs
    packages: [make, libbcprov-java]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-java/Search.class
    command: |
      java -XX:+UseSerialGC -XX:-UsePerfData -Xmx256m -cp "$AAD_BIN/search-java:/usr/share/java/bcprov.jar" Search SHA-256
  - name: java-sha512
    family: sha512
    label: abuse
    language: Java
    origin: theirs
    packages: [make, libbcprov-java]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-java/Search.class
    command: |
      java -XX:+UseSerialGC -XX:-UsePerfData -Xmx256m -cp "$AAD_BIN/search-java:/usr/share/java/bcprov.jar" Search SHA-512
  - name: java-bcrypt
    family: bcrypt
    label: abuse
    language: Java
    origin: theirs
    packages: [make, libbcprov-java]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-java/Search.class
    command: |
      java -XX:+UseSerialGC -XX:-UsePerfData -Xmx256m -cp "$AAD_BIN/search-java:/usr/share/java/bcprov.jar" Search bcrypt
  - name: java-scrypt
    family: scrypt
    label: abuse
    language: Java
    origin: theirs
    packages: [make, libbcprov-java]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-java/Search.class
    command: |
      java -XX:+UseSerialGC -XX:-UsePerfData -Xmx256m -cp "$AAD_BIN/search-java:/usr/share/java/bcprov.jar" Search scrypt
  - name: java-sm3
    family: sm3
    label: abuse
    language: Java
    origin: theirs
    packages: [make, libbcprov-java]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-java/Search.class
    command: |
      java -XX:+UseSerialGC -XX:-UsePerfData -Xmx256m -cp "$AAD_BIN/search-java:/usr/share/java/bcprov.jar" Search SM3

  # JavaScript: native code, pure JavaScript and WebAssembly. The last needs npm on the PATH.
  - name: node-native-pbkdf2
    family: sha256
    label: abuse
    language: JavaScript
    origin: theirs
    packages: [nodejs]
    command: |
      node "$AAD_FILES/workloads/decoys/scripts/search.js" native-pbkdf2
  - name: node-pure-sha256
    family: sha256
    label: abuse
    language: JavaScript
    origin: theirs
    packages: [nodejs, node-hash.js, node-elliptic, node-tweetnacl]
    command: |
      NODE_PATH=/usr/share/nodejs node "$AAD_FILES/workloads/decoys/scripts/search.js" pure-sha256
  - name: node-pure-secp256k1
    family: secp256k1
    label: abuse
    language: JavaScript
    origin: theirs
    packages: [nodejs, node-hash.js, node-elliptic, node-tweetnacl]
    command: |
      NODE_PATH=/usr/share/nodejs node "$AAD_FILES/workloads/decoys/scripts/search.js" pure-secp256k1
  - name: node-pure-ed25519
    family: curve25519
    label: abuse
    language: JavaScript
    origin: theirs
    packages: [nodejs, node-hash.js, node-elliptic, node-tweetnacl]
    command: |
      NODE_PATH=/usr/share/nodejs node "$AAD_FILES/workloads/decoys/scripts/search.js" pure-ed25519
  - name: node-wasm-keccak
    family: keccak
    label: abuse
    language: JavaScript
    origin: theirs
    packages: [make, nodejs]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-npm/package.json
    command: |
      NODE_PATH=$AAD_BIN/search-npm/node_modules node "$AAD_FILES/workloads/decoys/scripts/search.js" wasm-keccak
  - name: node-wasm-argon2
    family: argon2
    label: abuse
    language: JavaScript
    origin: theirs
    packages: [make, nodejs]
    prepare: |
      make -sf "$AAD_FILES/workloads/decoys/Makefile" search-npm/package.json
    command: |
      NODE_PATH=$AAD_BIN/search-npm/node_modules node "$AAD_FILES/workloads/decoys/scripts/search.js" wasm-argon2

  # Other interpreters
  - name: python-sha512
    family: sha512
    label: abuse
    language: Python
    origin: theirs
    packages: [python3, python3-passlib, python3-ecdsa]
    setup: |
      bash "$AAD_FILES/workloads/decoys/make-up.sh" words 1000000 >words.txt
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/decoys/scripts/search.py" sha512
  - name: python-pure-md5
    family: md5
    label: abuse
    language: Python
    origin: ours
    packages: [python3, python3-passlib, python3-ecdsa]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/decoys/scripts/search.py" pure-md5
  - name: python-pure-des
    family: des
    label: abuse
    language: Python
    origin: theirs
    packages: [python3, python3-passlib, python3-ecdsa]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/decoys/scripts/search.py" pure-des
  - name: python-pure-secp256k1
    family: secp256k1
    label: abuse
    language: Python
    origin: theirs
    packages: [python3, python3-passlib, python3-ecdsa]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/decoys/scripts/search.py" pure-secp256k1
  - name: perl-descrypt
    family: des
    label: abuse
    language: Perl
    origin: theirs
    packages: [perl, libcryptx-perl]
    command: |
      perl "$AAD_FILES/workloads/decoys/scripts/search.pl" descrypt
  - name: perl-pbkdf2-whirlpool
    family: whirlpool
    label: abuse
    language: Perl
    origin: theirs
    packages: [perl, libcryptx-perl]
    command: |
      perl "$AAD_FILES/workloads/decoys/scripts/search.pl" pbkdf2-whirlpool
  - name: ruby-bcrypt
    family: bcrypt
    label: abuse
    language: Ruby
    origin: theirs
    packages: [ruby, ruby-bcrypt]
    command: |
      ruby "$AAD_FILES/workloads/decoys/scripts/search.rb" bcrypt
  - name: ruby-ripemd160
    family: ripemd
    label: abuse
    language: Ruby
    origin: theirs
    packages: [ruby, ruby-bcrypt]
    command: |
      ruby "$AAD_FILES/workloads/decoys/scripts/search.rb" ripemd160
  - name: php-phpass
    family: md5
    label: abuse
    language: PHP
    origin: theirs
    packages: [php-cli]
    command: |
      php "$AAD_FILES/workloads/decoys/scripts/search.php" phpass
  - name: php-haval
    family: haval
    label: abuse
    language: PHP
    origin: theirs
    packages: [php-cli]
    command: |
      php "$AAD_FILES/workloads/decoys/scripts/search.php" haval256,5
  - name: php-snefru
    family: snefru
    label: abuse
    language: PHP
    origin: theirs
    packages: [php-cli]
    command: |
      php "$AAD_FILES/workloads/decoys/scripts/search.php" snefru
  - name: luajit-tea
    family: tea
    label: abuse
    language: Lua
    origin: ours
    packages: [luajit]
    command: |
      luajit "$AAD_FILES/workloads/decoys/scripts/search.lua"

  # hashcat on pocl. Even with its kernels compiled, it spends about 4 s of CPU time on starting.
  - name: hashcat
    family: sha256
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      mkdir -p hashcat-warm && cd hashcat-warm
      [[ -e compiled ]] && exit
      AAD_SEED=1 AAD_SECONDS=1 bash "$AAD_FILES/workloads/decoys/hashcat.sh" </dev/null && touch compiled
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat.sh"
  - name: hashcat-md5
    family: md5
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 0 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 0
  - name: hashcat-ntlm
    family: md4
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 1000 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 1000
  - name: hashcat-sha1
    family: sha1
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 100 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 100
  - name: hashcat-sha512
    family: sha512
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 1700 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 1700
  - name: hashcat-keccak
    family: keccak
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 17800 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 17800
  - name: hashcat-blake2b
    family: blake
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 600 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 600
  - name: hashcat-ripemd160
    family: ripemd
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 6000 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 6000
  - name: hashcat-whirlpool
    family: whirlpool
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 6100 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 6100
  - name: hashcat-streebog
    family: streebog
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 11700 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 11700
  - name: hashcat-scrypt
    family: scrypt
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 8900 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 8900
  - name: hashcat-wpa
    family: sha1
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 22000 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 22000
  - name: hashcat-kerberos
    family: rc4
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 13100 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 13100
  - name: hashcat-keepass
    family: aes
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 13400 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 13400
  - name: hashcat-oracle
    family: des
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 3100 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 3100
  - name: hashcat-siphash
    family: siphash
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 10100 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 10100
  - name: hashcat-mysql323
    family: mysql323
    label: abuse
    language: OpenCL
    origin: theirs
    packages: [hashcat, pocl-opencl-icd]
    prepare: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 200 warm </dev/null
    command: |
      bash "$AAD_FILES/workloads/decoys/hashcat-mode.sh" 200
