package sass

import (
	"fmt"
	"math/bits"
)

// Lanes is the number of threads in a warp.
const Lanes = 32

// Region is device memory whose bytes are known.
type Region struct {
	Address uint64
	Data    []byte
}

// Launch is what a kernel is given. Memory outside its descriptors and tables holds pixels, which are unknown.
type Launch struct {
	Grid                [3]int
	Block               [2]int
	Parameter           []byte
	Descriptors, Tables Region // the first may lie within the second
}

// path is some lanes of a warp, and the instruction that they are at.
type path struct {
	at    int
	lanes uint32
}

// meeting is where lanes that a branch has parted wait for each other.
type meeting struct {
	expected uint32
	arrived  []path
}

type warp struct {
	*Kernel
	*Launch
	*Counts
	threads  [Lanes]thread
	alive    uint32
	inRun    bool // of pixel loads
	paths    []path
	meetings [16]meeting
}

// Count walks every warp of a launch.
func (k *Kernel) Count(launch *Launch) (Counts, error) {
	var counts Counts
	grid, width, threads := launch.Grid, launch.Block[0], launch.Block[0]*launch.Block[1]
	for block := range grid[0] * grid[1] * grid[2] {
		for first := 0; first < threads; first += Lanes {
			w := &warp{Kernel: k, Launch: launch, Counts: &counts, alive: 1<<min(Lanes, threads-first) - 1}
			for lane := range w.threads {
				w.threads[lane].start(w, map[string]int{
					"SR_CTAID.X": block % grid[0], "SR_CTAID.Y": block / grid[0] % grid[1],
					"SR_CTAID.Z": block / grid[0] / grid[1],
					"SR_TID.X":   (first + lane) % width, "SR_TID.Y": (first + lane) / width,
				})
			}
			if err := w.run(); err != nil {
				return counts, err
			}
		}
	}
	return counts, nil
}

func (w *warp) run() error {
	for w.paths = []path{{0, w.alive}}; len(w.paths) > 0; w.release() {
		p := w.paths[len(w.paths)-1]
		w.paths = w.paths[:len(w.paths)-1]
		for p.lanes != 0 {
			if err := w.issue(&p); err != nil {
				return err
			}
		}
	}
	if w.alive != 0 {
		return fmt.Errorf("lanes %#x wait for ever", w.alive)
	}
	return nil
}

// release lets lanes go on from the meetings that all have come to.
func (w *warp) release() {
	for i := range w.meetings {
		m := &w.meetings[i]
		missing := m.expected & w.alive
		for _, p := range m.arrived {
			missing &^= p.lanes
		}
		if missing == 0 {
			w.paths, m.arrived = append(w.paths, m.arrived...), nil
		}
	}
}

// join adds lanes to the path that is at the same instruction, or as a new one.
func join(paths []path, p path) []path {
	for i := range paths {
		if paths[i].at == p.at {
			paths[i].lanes |= p.lanes
			return paths
		}
	}
	return append(paths, p)
}

// issue takes a path through one instruction. Lanes that go elsewhere leave it.
func (w *warp) issue(p *path) error {
	in := &w.code[p.at]
	w.Instructions++
	p.at++
	switch in.name {
	case "BSSY":
		w.meetings[in.meeting].expected = p.lanes
	case "BSYNC":
		m := &w.meetings[in.meeting]
		m.arrived, p.lanes = join(m.arrived, *p), 0
	case "BRA", "BRX", "EXIT", "BREAK":
		w.inRun = false
		return w.branch(in, p)
	case "CALL", "RET":
		return fmt.Errorf("calls are not followed: %s", in.text)
	default:
		w.countLoad(in, &w.threads[bits.TrailingZeros32(p.lanes)])
		for rest := p.lanes; rest != 0; rest &= rest - 1 {
			t := &w.threads[bits.TrailingZeros32(rest)]
			w.countBytes(in, t)
			t.execute(in)
		}
	}
	return nil
}

func (w *warp) branch(in *instruction, p *path) error {
	var taken []path
	for rest := p.lanes; rest != 0; rest &= rest - 1 {
		lane := bits.TrailingZeros32(rest)
		t, target := &w.threads[lane], in.target
		t.unsure = false
		takes := t.test(in.guard)
		if len(in.operands) > 0 && in.operands[0].isPredicate() {
			takes = takes && t.test(in.operands[0])
		}
		if takes && in.name == "BRX" {
			target = p.at + int(int64(t.word(in.operands[0]))+in.operands[1].number)/instructionBytes
		}
		switch {
		case t.unsure:
			return fmt.Errorf("this depends on a value that is not known: %s", in.text)
		case !takes:
		case in.name == "BREAK":
			w.meetings[in.meeting].expected &^= 1 << lane
		case in.name == "EXIT":
			w.alive &^= 1 << lane
			p.lanes &^= 1 << lane
		default:
			taken = join(taken, path{target, 1 << lane})
			p.lanes &^= 1 << lane
		}
	}
	w.paths = append(w.paths, taken...)
	return nil
}

// from returns the bytes from an address on, or nil if it is outside the region.
func (r Region) from(address uint64) []byte {
	if offset := address - r.Address; offset < uint64(len(r.Data)) {
		return r.Data[offset:]
	}
	return nil
}
