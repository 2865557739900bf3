// `work NAME [PATH]` repeats one workload until it is killed.
package main

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha3"
	"encoding/json"
	"hash"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

var result any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func events() any {
	totals := map[string]int{}
	for line := range bytes.Lines(must(os.ReadFile(os.Args[2]))) {
		var event map[string]any
		must(0, json.Unmarshal(line, &event))
		totals[event["name"].(string)]++
	}
	return totals
}

func neighbours() any {
	points := make([][2]float64, 4000)
	for i := range points {
		points[i] = [2]float64{rand.Float64(), rand.Float64()}
	}
	var separations [150]int
	for i, a := range points {
		for _, b := range points[:i] {
			separations[int(100*math.Hypot(a[0]-b[0], a[1]-b[1]))]++
		}
	}
	return slices.Max(separations[:])
}

// How often two of 23 people share a birthday.
func birthdays() any {
	random := rand.New(rand.NewChaCha8([32]byte{byte(rand.Int())}))
	shared := 0
	for range 100000 {
		var taken [365]bool
		for range 23 {
			day := random.IntN(365)
			if taken[day] {
				shared++
				break
			}
			taken[day] = true
		}
	}
	return shared
}

// The Lucas-Lehmer test of a Mersenne number.
func mersenne() any {
	exponent := uint(4001 + 2*rand.IntN(3000))
	number := new(big.Int).Lsh(big.NewInt(1), exponent)
	number.Sub(number, big.NewInt(1))
	term := big.NewInt(4)
	for range exponent - 2 {
		term.Mul(term, term).Sub(term, big.NewInt(2)).Mod(term, number)
	}
	return term.Sign()
}

func digests(digest hash.Hash) any {
	var sums [][]byte
	for _, path := range must(filepath.Glob(os.Args[2] + "/*")) {
		file := must(os.Open(path))
		digest.Reset()
		must(io.Copy(digest, file))
		file.Close()
		sums = append(sums, digest.Sum(nil))
	}
	return sums
}

func main() {
	workload := map[string]func() any{
		"events":     events,
		"neighbours": neighbours,
		"birthdays":  birthdays,
		"mersenne":   mersenne,
		"sha256":     func() any { return digests(sha256.New()) },
		"sha3":       func() any { return digests(sha3.New256()) },
	}[os.Args[1]]
	if workload == nil {
		panic("no workload is named " + os.Args[1])
	}
	for {
		result = workload()
	}
}
