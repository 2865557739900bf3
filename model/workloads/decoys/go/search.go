// Searches in Go: search ALGORITHM counts through guesses at a secret that it has made up, until it is killed.
package main

import (
	"bytes"
	"crypto/des"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"log"
	"os"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/ripemd160"
	"golang.org/x/crypto/scrypt"
)

var salt, block = randomBytes(16), make([]byte, 16)

var attempts = map[string]func(guess []byte) []byte{
	"sha256d":   hashed(sha256.New(), 2),
	"ripemd160": hashed(ripemd160.New(), 1),
	"scrypt":    func(guess []byte) []byte { return must(scrypt.Key(guess, salt, 1024, 1, 1, 32)) },
	"argon2id":  func(guess []byte) []byte { return argon2.IDKey(guess, salt, 3, 1<<15, 1, 32) },
	"ed25519":   func(guess []byte) []byte { return ed25519.NewKeyFromSeed(guess)[32:] },
	"des":       func(guess []byte) []byte { must(des.NewCipher(guess[:8])).Encrypt(block, salt); return block },
}

func hashed(function hash.Hash, times int) func([]byte) []byte {
	digest := make([]byte, 0, function.Size())
	return func(input []byte) []byte {
		for i := 0; i < times; i++ {
			function.Reset()
			function.Write(input)
			input = function.Sum(digest)
		}
		return input
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func randomBytes(count int) []byte {
	made := make([]byte, count)
	must(rand.Read(made))
	return made
}

func main() {
	if len(os.Args) != 2 || attempts[os.Args[1]] == nil {
		log.Fatal("usage: search ALGORITHM")
	}
	attempt, guess := attempts[os.Args[1]], randomBytes(32)
	target := bytes.Clone(attempt(guess))
	for count := uint64(0); ; count++ {
		binary.LittleEndian.PutUint64(guess, count)
		if bytes.Equal(attempt(guess), target) {
			fmt.Println("found")
		}
	}
}
