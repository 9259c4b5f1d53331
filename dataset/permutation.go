package dataset

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/bits"
)

// permutation is a shuffle of 0 to size-1 that takes no memory: a Feistel network, repeated until it is in range.
type permutation struct {
	size, halfBits int
	key            uint64
}

func newPermutation(size int, identity ...any) permutation {
	const leastHalf = 4 // narrower networks favour some orders
	return permutation{size, max((bits.Len(uint(size))+1)/2, leastHalf), keyOf(identity...)}
}

// keyOf returns the random bits that belong to some values.
func keyOf(identity ...any) uint64 {
	sum := sha256.Sum256(fmt.Appendln(nil, identity...))
	return binary.LittleEndian.Uint64(sum[:])
}

func (p permutation) at(i int) int {
	const rounds = 8
	mask := uint64(1)<<p.halfBits - 1
	for {
		left, right := uint64(i)>>p.halfBits, uint64(i)&mask
		for round := range uint64(rounds) {
			left, right = right, left^mix(p.key+(right*rounds+round)*golden)&mask
		}
		i = int(left<<p.halfBits | right)
		if i < p.size {
			return i
		}
	}
}

// golden is the step of SplitMix64.
const golden = 0x9e3779b97f4a7c15

// mix has the constants of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
