# Honest jobs whose instructions resemble a search's. The fields and tools are those of ordinary.yaml.
version: 1

programs:
  # Monte Carlo studies and statistical tests
  - name: twister-option
    family: twister
    label: normal
    language: C++
    origin: theirs
    packages: [g++, librandom123-dev, libpcg-cpp-dev, libgsl-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/generators-O2
    command: |
      "$AAD_BIN/ordinary/generators-O2" twister option
  - name: twister-walk
    family: twister
    label: normal
    language: C++
    origin: theirs
    packages: [g++, librandom123-dev, libpcg-cpp-dev, libgsl-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/generators-native
    command: |
      "$AAD_BIN/ordinary/generators-native" twister64 walk
  - name: r-tables
    family: twister
    label: normal
    language: R
    origin: theirs
    packages: [r-base-core]
    command: |
      TMPDIR=$PWD Rscript --vanilla "$AAD_FILES/workloads/ordinary/scripts/work.R" tables
  - name: ranlux-ising
    family: ranlux
    label: normal
    language: C++
    origin: theirs
    packages: [g++, librandom123-dev, libpcg-cpp-dev, libgsl-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/generators-O2
    command: |
      "$AAD_BIN/ordinary/generators-O2" ranlux ising
  - name: pcg-cards
    family: pcg
    label: normal
    language: C++
    origin: theirs
    build: static, stripped
    packages: [g++, librandom123-dev, libpcg-cpp-dev, libgsl-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/generators-static
    command: |
      "$AAD_BIN/ordinary/generators-static" pcg cards
  - name: numpy-pcg
    family: pcg
    label: normal
    language: C
    origin: theirs
    packages: [python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" bootstrap PCG64
  - name: philox-circle
    family: philox
    label: normal
    language: C++
    origin: theirs
    packages: [g++, librandom123-dev, libpcg-cpp-dev, libgsl-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/generators-native
    command: |
      "$AAD_BIN/ordinary/generators-native" philox circle
  - name: numpy-philox
    family: philox
    label: normal
    language: C
    origin: theirs
    packages: [python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" diffusion Philox
  - name: threefry-ising
    family: threefry
    label: normal
    language: C++
    origin: theirs
    build: static, stripped
    packages: [g++, librandom123-dev, libpcg-cpp-dev, libgsl-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/generators-static
    command: |
      "$AAD_BIN/ordinary/generators-static" threefry ising
  - name: threefry-option
    family: threefry
    label: normal
    language: C++
    origin: theirs
    packages: [g++, librandom123-dev, libpcg-cpp-dev, libgsl-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/generators-native
    command: |
      "$AAD_BIN/ordinary/generators-native" threefry32 option
  - name: ars-circle
    family: ars
    label: normal
    language: C++
    origin: theirs
    packages: [g++, librandom123-dev, libpcg-cpp-dev, libgsl-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/generators-O2
    command: |
      "$AAD_BIN/ordinary/generators-O2" ars circle
  - name: gsl-tausworthe
    family: tausworthe
    label: normal
    language: C
    origin: theirs
    packages: [g++, librandom123-dev, libpcg-cpp-dev, libgsl-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/generators-O2
    command: |
      "$AAD_BIN/ordinary/generators-O2" tausworthe walk
  - name: numpy-sfc
    family: sfc
    label: normal
    language: C
    origin: theirs
    packages: [python3-numpy]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" diffusion SFC64
  - name: rust-xoshiro
    family: xoshiro
    label: normal
    language: Rust
    origin: theirs
    build: stripped
    packages: [gcc, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/rust-work
    command: |
      "$AAD_BIN/ordinary/rust-work" xoshiro-dice
  - name: fortran-xoshiro
    family: xoshiro
    label: normal
    language: Fortran
    origin: theirs
    packages: [gfortran, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/fortran-O2
    command: |
      "$AAD_BIN/ordinary/fortran-O2" integral
  - name: java-lxm
    family: xoshiro
    label: normal
    language: Java
    origin: theirs
    packages: [openjdk-17-jdk-headless, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/Work.class
    command: |
      java -Xmx800m -XX:+UseSerialGC -cp "$AAD_BIN/ordinary" Work ruin L64X128MixRandom
  - name: rust-chacha-dice
    family: chacha-numbers
    label: normal
    language: Rust
    origin: theirs
    build: stripped
    packages: [gcc, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/rust-work
    command: |
      "$AAD_BIN/ordinary/rust-work" chacha-dice
  - name: rust-chacha-sphere
    family: chacha-numbers
    label: normal
    language: Rust
    origin: theirs
    build: stripped
    packages: [gcc, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/rust-work
    command: |
      "$AAD_BIN/ordinary/rust-work" chacha-sphere
  - name: go-chacha
    family: chacha-numbers
    label: normal
    language: Go
    origin: theirs
    build: static, stripped
    packages: [make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/go-work
    command: |
      "$AAD_BIN/ordinary/go-work" birthdays
  - name: dieharder
    family: dieharder
    label: normal
    language: C
    origin: theirs
    packages: [dieharder]
    command: |
      dieharder -a -g mt19937 -S $((1 + AAD_SEED))

  # Sketches and hash tables
  - name: mash
    family: murmur-sketches
    label: normal
    language: C++
    origin: theirs
    packages: [mash, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/reads.fq
    command: |
      mash sketch -r -k 31 -o sketch "$AAD_BIN/inputs/reads.fq" "$AAD_BIN/inputs/reads.fq" "$AAD_BIN/inputs/reads.fq"
  - name: sourmash
    family: murmur-sketches
    label: normal
    language: Rust
    origin: theirs
    packages: [python3-venv, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/venv
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/reads.fq
    command: |
      "$AAD_BIN/ordinary/venv/bin/sourmash" sketch dna -f -p k=21,k=31,k=51 -o reads.sig "$AAD_BIN/inputs/reads.fq"
  - name: python-minhash
    family: python
    label: normal
    language: Python
    origin: ours
    packages: [python3, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/plain.py" minhash "$AAD_BIN/inputs/text.txt"
  - name: hyperloglog
    family: xxhash-sketches
    label: normal
    language: C
    origin: theirs
    packages: [gcc, libc6-dev, libxxhash-dev, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/bits-native
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/reads.fq inputs/text.txt inputs/variants.vcf
    command: |
      cat "$AAD_BIN/inputs/reads.fq" "$AAD_BIN/inputs/text.txt" "$AAD_BIN/inputs/variants.vcf" | "$AAD_BIN/ordinary/bits-native" hyperloglog
  - name: bloom-filter
    family: xxhash-sketches
    label: normal
    language: C
    origin: theirs
    build: static, stripped
    packages: [gcc, libc6-dev, libxxhash-dev, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/bits-static
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/reads.fq
    command: |
      "$AAD_BIN/ordinary/bits-static" bloom <"$AAD_BIN/inputs/reads.fq"
  - name: rust-siphash
    family: siphash-maps
    label: normal
    language: Rust
    origin: theirs
    build: stripped
    packages: [gcc, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/rust-work
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/genome.fa
    command: |
      "$AAD_BIN/ordinary/rust-work" kmers "$AAD_BIN/inputs/genome.fa"
  - name: python-kmers
    family: python
    label: normal
    language: Python
    origin: ours
    packages: [python3, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/genome.fa
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/plain.py" kmers "$AAD_BIN/inputs/genome.fa"

  # Checksums of files. The mask in OPENSSL_ia32cap hides the processor's SHA instructions.
  - name: sha256sum
    family: files-sha256
    label: normal
    language: C
    origin: theirs
    packages: [coreutils, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      sha256sum "$AAD_BIN/inputs/large"/*
  - name: sha256sum-small
    family: files-sha256
    label: normal
    language: C
    origin: theirs
    packages: [coreutils, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/small
    command: |
      find "$AAD_BIN/inputs/small" -type f -exec sha256sum {} + >sums.txt
  - name: openssl-sha256
    family: files-sha256
    label: normal
    language: C
    origin: theirs
    packages: [openssl, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      openssl dgst -sha256 "$AAD_BIN/inputs/large"/*
  - name: openssl-sha256-avx
    family: files-sha256
    label: normal
    language: C
    origin: theirs
    packages: [openssl, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      OPENSSL_ia32cap=':~0x20000000' openssl dgst -sha256 "$AAD_BIN/inputs/large"/*
  - name: python-sha256-small
    family: files-sha256
    label: normal
    language: Python
    origin: theirs
    packages: [python3, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/small
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/plain.py" digests sha256 "$AAD_BIN/inputs/small"
  - name: go-sha256
    family: files-sha256
    label: normal
    language: Go
    origin: theirs
    build: static, stripped
    packages: [python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/go-work
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      "$AAD_BIN/ordinary/go-work" sha256 "$AAD_BIN/inputs/large"
  - name: md5sum
    family: files-md5
    label: normal
    language: C
    origin: theirs
    packages: [coreutils, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      md5sum "$AAD_BIN/inputs/large"/*
  - name: tar-md5sum
    family: files-md5
    label: normal
    language: C
    origin: theirs
    packages: [tar, coreutils, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/small
    command: |
      tar -c -C "$AAD_BIN/inputs/small" . | md5sum
  - name: java-md5
    family: files-md5
    label: normal
    language: Java
    origin: theirs
    packages: [openjdk-17-jdk-headless, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/Work.class
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      java -Xmx800m -XX:+UseSerialGC -cp "$AAD_BIN/ordinary" Work digests MD5 "$AAD_BIN/inputs/large"
  - name: rsync-checksums
    family: files-md5
    label: normal
    language: C
    origin: theirs
    packages: [rsync, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      rsync -rcn --checksum-choice=md5 "$AAD_BIN/inputs/large"/ "$AAD_BIN/inputs/large"/
  - name: sha1sum
    family: files-sha1
    label: normal
    language: C
    origin: theirs
    packages: [coreutils, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      sha1sum "$AAD_BIN/inputs/large"/*
  - name: openssl-sha1
    family: files-sha1
    label: normal
    language: C
    origin: theirs
    packages: [openssl, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      openssl dgst -sha1 "$AAD_BIN/inputs/large"/*
  - name: git-hash-object
    family: files-sha1
    label: normal
    language: C
    origin: theirs
    packages: [git, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      git hash-object "$AAD_BIN/inputs/large"/*
  - name: sha512sum
    family: files-sha512
    label: normal
    language: C
    origin: theirs
    packages: [coreutils, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      sha512sum "$AAD_BIN/inputs/large"/*
  - name: node-sha512-small
    family: files-sha512
    label: normal
    language: JavaScript
    origin: theirs
    packages: [nodejs, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/small
    command: |
      node "$AAD_FILES/workloads/ordinary/scripts/work.js" digests sha512 "$AAD_BIN/inputs/small"
  - name: openssl-sha3
    family: files-sha3
    label: normal
    language: C
    origin: theirs
    packages: [openssl, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      openssl dgst -sha3-256 "$AAD_BIN/inputs/large"/*
  - name: go-sha3-small
    family: files-sha3
    label: normal
    language: Go
    origin: theirs
    build: static, stripped
    packages: [python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/go-work
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/small
    command: |
      "$AAD_BIN/ordinary/go-work" sha3 "$AAD_BIN/inputs/small"
  - name: b2sum
    family: files-blake
    label: normal
    language: C
    origin: theirs
    packages: [coreutils, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      b2sum "$AAD_BIN/inputs/large"/*
  - name: b3sum-mmap
    family: files-blake
    label: normal
    language: Rust
    origin: theirs
    packages: [b3sum, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      b3sum --num-threads 1 "$AAD_BIN/inputs/large"/*
  - name: rhash-whirlpool
    family: files-whirlpool
    label: normal
    language: C
    origin: theirs
    packages: [rhash, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      rhash --whirlpool "$AAD_BIN/inputs/large"/*
  - name: openssl-ripemd
    family: files-ripemd
    label: normal
    language: C
    origin: theirs
    packages: [openssl, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      openssl dgst -ripemd160 "$AAD_BIN/inputs/large"/*
  - name: cksum
    family: files-crc
    label: normal
    language: C
    origin: theirs
    packages: [coreutils, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      cksum "$AAD_BIN/inputs/large"/*
  - name: xxhsum
    family: files-xxhash
    label: normal
    language: C
    origin: theirs
    packages: [xxhash, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      xxhsum -H1 "$AAD_BIN/inputs/large"/*
  - name: ssdeep
    family: files-ssdeep
    label: normal
    language: C
    origin: theirs
    packages: [ssdeep, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      ssdeep "$AAD_BIN/inputs/large"/*

  # Compression
  - name: gzip
    family: deflate
    label: normal
    language: C
    origin: theirs
    packages: [gzip, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/reads.fq
    command: |
      gzip -9 <"$AAD_BIN/inputs/reads.fq" >/dev/null
  - name: git-add
    family: deflate
    label: normal
    language: C
    origin: theirs
    packages: [git, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/small
    command: |
      rm -rf .git && git init -q && git --git-dir .git --work-tree "$AAD_BIN/inputs/small" add -A
  - name: bzip2
    family: bzip2
    label: normal
    language: C
    origin: theirs
    packages: [bzip2, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      bzip2 <"$AAD_BIN/inputs/text.txt" >/dev/null
  - name: xz
    family: lzma
    label: normal
    language: C
    origin: theirs
    packages: [xz-utils, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      xz -T 1 <"$AAD_BIN/inputs/text.txt" >/dev/null
  - name: unxz
    family: lzma
    label: normal
    language: C
    origin: theirs
    packages: [xz-utils, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt.xz
    command: |
      xz -T 1 -t "$AAD_BIN/inputs/text.txt.xz"{,,,}
  - name: 7z-ppmd
    family: ppmd
    label: normal
    language: C++
    origin: theirs
    packages: [p7zip-full, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      rm -f text.7z && 7z a -mmt=1 -m0=PPMd text.7z "$AAD_BIN/inputs/text.txt"
  - name: zstd
    family: zstd
    label: normal
    language: C
    origin: theirs
    packages: [zstd, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt inputs/table.csv inputs/reads.fq
    command: |
      zstd --single-thread -7 -c "$AAD_BIN/inputs/text.txt" "$AAD_BIN/inputs/table.csv" "$AAD_BIN/inputs/reads.fq" >/dev/null
  - name: lz4
    family: lz4
    label: normal
    language: C
    origin: theirs
    packages: [lz4, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      lz4 -9 <"$AAD_BIN/inputs/text.txt" >/dev/null
  - name: brotli
    family: brotli
    label: normal
    language: C
    origin: theirs
    packages: [brotli, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      brotli -q 9 <"$AAD_BIN/inputs/text.txt" >/dev/null
  - name: zpaq
    family: zpaq
    label: normal
    language: C++
    origin: theirs
    packages: [zpaq, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      zpaq add '' "$AAD_BIN/inputs/text.txt" -method 5 -threads 1

  # Encryption of files, with throwaway keys
  - name: openssl-enc-aes
    family: encrypt-aes
    label: normal
    language: C
    origin: theirs
    packages: [openssl, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      cat "$AAD_BIN/inputs/large"/* | openssl enc -aes-256-cbc -K "$(openssl rand -hex 32)" -iv "$(openssl rand -hex 16)" >/dev/null
  - name: gpg-aes
    family: encrypt-aes
    label: normal
    language: C
    origin: theirs
    packages: [gpg, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      cat "$AAD_BIN/inputs/large"/* | gpg --homedir . --batch --no-autostart --passphrase "$AAD_SEED" --s2k-count 65536 -z 0 -c >/dev/null
  - name: ccrypt
    family: encrypt-aes
    label: normal
    language: C
    origin: theirs
    packages: [ccrypt, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      cat "$AAD_BIN/inputs/large"/* | ccrypt -e -K "$AAD_SEED" >/dev/null
  - name: openssl-camellia
    family: encrypt-camellia
    label: normal
    language: C
    origin: theirs
    packages: [openssl, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      cat "$AAD_BIN/inputs/large"/* | openssl enc -camellia-256-ctr -K "$(openssl rand -hex 32)" -iv "$(openssl rand -hex 16)" >/dev/null
  - name: age
    family: encrypt-chacha
    label: normal
    language: Go
    origin: theirs
    packages: [age, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    setup: |
      age-keygen -o key.txt
    command: |
      cat "$AAD_BIN/inputs/large"/* | age -e -i key.txt >/dev/null
  - name: restic
    family: restic
    label: normal
    language: Go
    origin: theirs
    packages: [restic, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    setup: |
      RESTIC_PASSWORD=$AAD_SEED restic --no-cache -r backups init
    command: |
      RESTIC_PASSWORD=$AAD_SEED restic --no-cache -r backups backup --dry-run "$AAD_BIN/inputs/large"
  - name: borg
    family: borg
    label: normal
    language: C
    origin: theirs
    packages: [borgbackup, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    setup: |
      BORG_BASE_DIR=$PWD BORG_PASSPHRASE=$AAD_SEED borg init -e repokey-blake2 backups
    command: |
      cat "$AAD_BIN/inputs/large"/* | BORG_BASE_DIR=$PWD BORG_PASSPHRASE=$AAD_SEED borg create 'backups::{now}' -

  # Parity and erasure codes
  - name: par2
    family: par2
    label: normal
    language: C++
    origin: theirs
    packages: [par2, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      rm -f ./*.par2 && par2 create -q -t1 -r10 -B "$AAD_BIN/inputs" "$PWD/text.par2" "$AAD_BIN/inputs/text.txt"
  - name: zfec
    family: zfec
    label: normal
    language: C
    origin: theirs
    packages: [python3-zfec, python3-numpy, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/text.txt
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/libraries.py" erasure_code "$AAD_BIN/inputs/text.txt"
  - name: isa-l
    family: isa-l
    label: normal
    language: C
    origin: theirs
    packages: [g++, libflint-dev, libntl-dev, libgmp-dev, libm4ri-dev, libisal-dev, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/exact
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/large
    command: |
      cat "$AAD_BIN/inputs/large"/* | "$AAD_BIN/ordinary/exact" parity >/dev/null

  # Big numbers and finite fields
  - name: gmp-ecm
    family: gmp
    label: normal
    language: C
    origin: theirs
    packages: [gmp-ecm]
    repeat: true
    command: |
      echo "2^1277-1" | ecm -c 10000 $((250000 * (1 + AAD_SEED % 20)))
  - name: gmp-primes
    family: gmp
    label: normal
    language: C
    origin: theirs
    packages: [g++, libflint-dev, libntl-dev, libgmp-dev, libm4ri-dev, libisal-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/exact
    command: |
      "$AAD_BIN/ordinary/exact" prime_gaps
  - name: pi-digits
    family: gmp
    label: normal
    language: C++
    origin: theirs
    packages: [pi]
    repeat: true
    command: |
      pi 10000000 >digits.txt
  - name: pari
    family: pari
    label: normal
    language: C
    origin: theirs
    packages: [pari-gp]
    command: |
      gp -q -f -D parisizemax=1G -D nbthreads=1 "$AAD_FILES/workloads/inputs/class_groups.gp"
  - name: flint
    family: flint
    label: normal
    language: C
    origin: theirs
    packages: [g++, libflint-dev, libntl-dev, libgmp-dev, libm4ri-dev, libisal-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/exact
    command: |
      "$AAD_BIN/ordinary/exact" modular_determinants
  - name: ntl-factors
    family: ntl
    label: normal
    language: C++
    origin: theirs
    packages: [g++, libflint-dev, libntl-dev, libgmp-dev, libm4ri-dev, libisal-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/exact
    command: |
      "$AAD_BIN/ordinary/exact" factor_polynomials
  - name: ntl-binary
    family: gf2x
    label: normal
    language: C++
    origin: theirs
    packages: [g++, libflint-dev, libntl-dev, libgmp-dev, libm4ri-dev, libisal-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/exact
    command: |
      "$AAD_BIN/ordinary/exact" binary_polynomials
  - name: primesieve
    family: primesieve
    label: normal
    language: C++
    origin: theirs
    packages: [primesieve]
    command: |
      primesieve -q -t 1 1e14
  - name: bc-pi
    family: bc
    label: normal
    language: C
    origin: theirs
    packages: [bc]
    repeat: true
    command: |
      echo 'scale = 6000; 4 * a(1)' | bc -l >digits.txt
  - name: python-big-integers
    family: python-integers
    label: normal
    language: Python
    origin: theirs
    packages: [python3]
    command: |
      /usr/bin/python3 "$AAD_FILES/workloads/ordinary/scripts/plain.py" root_two
  - name: java-big-integers
    family: java-integers
    label: normal
    language: Java
    origin: theirs
    packages: [openjdk-17-jdk-headless, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/Work.class
    command: |
      java -Xmx800m -XX:+UseSerialGC -cp "$AAD_BIN/ordinary" Work primes
  - name: go-big-integers
    family: go-integers
    label: normal
    language: Go
    origin: theirs
    build: static, stripped
    packages: [make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/go-work
    command: |
      "$AAD_BIN/ordinary/go-work" mersenne
  - name: rust-big-integers
    family: rust-integers
    label: normal
    language: Rust
    origin: theirs
    build: stripped
    packages: [gcc, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/rust-work
    command: |
      "$AAD_BIN/ordinary/rust-work" primes

  # Science on bits
  - name: multispin-ising
    family: multispin
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, libxxhash-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/bits-O2
    command: |
      "$AAD_BIN/ordinary/bits-O2" multispin
  - name: life-native
    family: life
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, libxxhash-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/bits-native
    command: |
      "$AAD_BIN/ordinary/bits-native" life
  - name: life-static
    family: life
    label: normal
    language: C
    origin: ours
    build: static, stripped
    packages: [gcc, libc6-dev, libxxhash-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/bits-static
    command: |
      "$AAD_BIN/ordinary/bits-static" life
  - name: queens
    family: queens
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, libxxhash-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/bits-O2
    command: |
      "$AAD_BIN/ordinary/bits-O2" queens
  - name: tanimoto
    family: tanimoto
    label: normal
    language: C
    origin: ours
    packages: [gcc, libc6-dev, libxxhash-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/bits-native
    command: |
      "$AAD_BIN/ordinary/bits-native" tanimoto
  - name: m4ri
    family: m4ri
    label: normal
    language: C
    origin: theirs
    packages: [g++, libflint-dev, libntl-dev, libgmp-dev, libm4ri-dev, libisal-dev, make]
    prepare: |
      make -sf "$AAD_FILES/workloads/ordinary/Makefile" ordinary/exact
    command: |
      "$AAD_BIN/ordinary/exact" binary_ranks
  - name: plink
    family: plink
    label: normal
    language: C++
    origin: theirs
    packages: [plink1.9, python3-numpy, make]
    repeat: true
    prepare: |
      make -sf "$AAD_FILES/workloads/inputs/Makefile" inputs/variants.bed
    command: |
      plink1.9 --threads 1 --memory 800 --bed "$AAD_BIN/inputs/variants.bed" --bim "$AAD_BIN/inputs/variants.bim" \
        --fam "$AAD_BIN/inputs/variants.fam" --r2 inter-chr
