# Builds the ordinary programs. Run it in $AAD_BIN: make -f THIS_FILE ordinary/kernels-O2
here := $(dir $(lastword $(MAKEFILE_LIST)))
sources := $(here)compiled
.DELETE_ON_ERROR:

flags-O0 := -O0
flags-O2 := -O2
flags-native := -O3 -march=native
flags-static := -O2 -static -s

ordinary:
	mkdir -p $@

annealing collatz lorenz mandelbrot nbody neutrons percolation sieve: %: $(here)%.c
	gcc -O2 -Wall -o $@ $< -lm

ordinary/kernels-%: $(sources)/kernels.c $(sources)/table.h | ordinary
	gcc $(flags-$*) -Wall -o $@ $< -lm

ordinary/bits-%: $(sources)/bits.c $(sources)/table.h | ordinary
	gcc $(flags-$*) -Wall -o $@ $< -lm

ordinary/generators-%: $(sources)/generators.cpp | ordinary
	g++ $(flags-$*) -maes -msse4.1 -o $@ $< -lgsl -lgslcblas

ordinary/fortran-%: $(sources)/kernels.f90 | ordinary
	gfortran $(flags-$*) -o $@ $<

ordinary/numerics: $(sources)/numerics.cpp $(sources)/table.h | ordinary
	g++ -O2 -march=native -I/usr/include/eigen3 -o $@ $< -lfftw3 -lgsl -lgslcblas -pthread

ordinary/exact: $(sources)/exact.cpp $(sources)/table.h | ordinary
	g++ -O2 -o $@ $< -lflint -lntl -lgmp -lm4ri -lisal -pthread

ordinary/waiting-rank: $(sources)/waiting-rank.c | ordinary
	mpicc -O2 -o $@ $<

ordinary/trees: $(sources)/trees.ml | ordinary
	cp $< ordinary/ && ocamlopt -o $@ ordinary/trees.ml

ordinary/Work.class: $(sources)/Work.java | ordinary
	javac -d ordinary $<

ordinary/go-work: $(here)go/main.go | ordinary
	CGO_ENABLED=0 go build -C $(here)go -ldflags=-s -o $(abspath $@)

# Built from a copy, so that Cargo's lock file stays out of the source tree.
ordinary/rust-work: $(here)rust/Cargo.toml $(here)rust/src/main.rs | ordinary
	cp -r $(here)rust ordinary/
	cargo build --quiet --release --jobs 1 --manifest-path ordinary/rust/Cargo.toml
	cp ordinary/rust/target/release/work $@

ordinary/venv: $(here)requirements.txt | ordinary
	/usr/bin/python3 -m venv $@
	$@/bin/pip install --quiet -r $<
	touch $@
