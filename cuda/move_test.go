//go:build cuda

package cuda

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
)

func TestMovesOnTheDeviceAreThoseOnTheHost(t *testing.T) {
	const size = 2*moveChunk + 77
	e := open(t).(*executor)
	onDevice, free, err := e.OnDevice().Allocate(size)
	must(t, err)
	defer free()
	noise, want := make([]byte, size), make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	if !e.IsOnDevice(onDevice[size-1:]) || e.IsOnDevice(noise) {
		t.Fatal("it mistakes where memory lies")
	}
	for seed := range uint64(10) {
		movesIn := func(memory []byte) []plan.Move {
			r := rand.New(rand.NewPCG(seed, 0))
			near, far, gap := r.IntN(size/3), size/2+r.IntN(size/3), 1+r.IntN(999)
			return []plan.Move{
				{To: memory, From: noise},
				{To: memory[near:], From: memory[near+gap:]}, // which overlap
				{To: memory[far:], From: memory[near:][:gap]},
				{To: memory[near:][:gap]},
			}
		}
		must(t, plan.Copy(e, movesIn(onDevice)...))
		must(t, plan.Copy(e, movesIn(want)...))
		got, err := plan.OnHost(e, onDevice)
		must(t, err)
		if !bytes.Equal(got, want) {
			t.Fatalf("they differ with the seed %d", seed)
		}
	}
}
