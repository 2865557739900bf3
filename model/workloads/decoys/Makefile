# Builds the decoys of model/programs/searches.yaml in the working folder: make -f THIS_FILE TARGET.
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
VPATH := $(HERE) $(HERE)native
SHARED := $(HERE)native/search.h $(HERE)../workload.h
FLAGS := -O2
COMPILE = $(if $(filter %.cpp,$<),g++,gcc) -Wall $(FLAGS) -o $@ $< -Wl,--as-needed $(LIBRARIES) -lm
.DELETE_ON_ERROR:

argon2 keccak-miner key-search md5-mask pbkdf2 scratchpad-miner shadow: %: %.c $(SHARED)
	$(COMPILE) -lcrypto -lcrypt -largon2

# A suffix on a target chooses the flags.
search-%: %.c $(SHARED) ; $(COMPILE)
search-%: %.cpp $(SHARED) ; $(COMPILE)
search-%-static: %.c $(SHARED) ; $(COMPILE) -static -s
search-%-O0: %.c $(SHARED) ; $(COMPILE) -O0
search-%-Os: %.c $(SHARED) ; $(COMPILE) -Os -s
search-%-native: %.c $(SHARED) ; $(COMPILE) -O3 -march=native

search-botan: FLAGS += -I/usr/include/botan-2
search-botan: LIBRARIES := -lbotan-2
search-crypt search-crypt-static: LIBRARIES := -lcrypt
search-cryptopp: LIBRARIES := -lcryptopp
search-gcrypt: LIBRARIES := -lgcrypt
search-mbedtls-static: LIBRARIES := -lmbedcrypto
search-memory-hard search-memory-hard-native: FLAGS += -maes
search-memory-hard search-memory-hard-native: LIBRARIES := -lnettle -lsodium
search-nettle search-nettle-static: LIBRARIES := -lnettle
search-openssl search-openssl-static: LIBRARIES := -lcrypto
search-randomx: LIBRARIES := -lrandomx
search-secp256k1: LIBRARIES := -lsecp256k1
search-sodium search-sodium-static: LIBRARIES := -lsodium

search-go: go/search.go
	GO111MODULE=off GOPATH=/usr/share/gocode CGO_ENABLED=0 go build -ldflags=-s -o $@ $<

# Cargo and npm work on copies, so that what they write stays out of the checkout.
search-rust: rust/Cargo.toml rust/src/main.rs
	mkdir -p search-crate && cp -R $(HERE)rust/. search-crate
	cargo build --quiet --release --jobs 1 --manifest-path search-crate/Cargo.toml --target-dir search-crate/target
	install search-crate/target/release/search $@

search-npm/package.json: scripts/package.json
	mkdir -p $(@D) && cp $< $@
	npm install --prefix $(@D) --ignore-scripts --no-package-lock --no-audit --no-fund

search-java/Search.class: java/Search.java
	javac -cp /usr/share/java/bcprov.jar -d $(@D) $<

keep-priority.so: keep-priority.c ; $(COMPILE) -shared -fPIC
