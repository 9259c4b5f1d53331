package sass

import "encoding/binary"

// parameterStart is where a launch's parameter lies in the first bank of constants.
const parameterStart = 0x210

type thread struct {
	warp     *warp
	specials map[string]int
	values   [registers]uint32
	known    [registers]bool
	// unsure says that the present instruction has read an unknown value, and so writes unknown ones.
	unsure bool
}

func (t *thread) start(w *warp, specials map[string]int) {
	t.warp, t.specials = w, specials
	t.values[always], t.known[always], t.known[zero] = 1, true, true
}

func (t *thread) get(register int) uint32 {
	t.unsure = t.unsure || !t.known[register]
	return t.values[register]
}

// set writes the nth register of an operand.
func (t *thread) set(o operand, n int, value uint32) {
	if o.register != zero && o.register != always {
		t.values[o.register+n], t.known[o.register+n] = value, !t.unsure
	}
}

func (t *thread) setPair(o operand, value uint64) {
	t.set(o, 0, uint32(value))
	t.set(o, 1, uint32(value>>32))
}

func (t *thread) test(o operand) bool { return t.get(o.register) != 0 != o.flipped }

func bit(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}

// term returns an operand as an adder takes it: a negative one carries, even if it is zero.
func (t *thread) term(o operand) uint64 {
	value := t.get(o.register) + uint32(o.number)
	t.unsure = t.unsure || o.opaque
	if o.bank != "" {
		value = t.decode(t.constants(o), 0, 4)
	}
	if o.negated || o.flipped {
		return uint64(^value) + uint64(bit(o.negated))
	}
	return uint64(value)
}

func (t *thread) word(o operand) uint32 { return uint32(t.term(o)) }

func (t *thread) pair(o operand) uint64 {
	t.unsure = t.unsure || o.opaque || o.bank != "" || o.negated
	if o.register == zero {
		return uint64(o.number)
	}
	return uint64(t.get(o.register+1))<<32 + uint64(t.get(o.register)) + uint64(o.number)
}

func (t *thread) constants(o operand) []byte {
	address := uint64(t.get(o.register) + uint32(o.number))
	if o.bank == "0x0" {
		return Region{parameterStart, t.warp.Parameter}.from(address)
	}
	return Region{0, t.warp.jumps}.from(address)
}

// decode returns the nth value of a size.
func (t *thread) decode(memory []byte, n, size int) uint32 {
	var word [4]byte
	if len(memory) < (n+1)*size {
		t.unsure = true
		return 0
	}
	copy(word[:], memory[n*size:][:size])
	return binary.LittleEndian.Uint32(word[:])
}

func (t *thread) load(in *instruction, memory []byte) {
	if in.has("S8") || in.has("S16") {
		memory = nil
	}
	size := min(in.bytes(), 4)
	for n := range in.resultWords() {
		t.set(in.operands[0], n, t.decode(memory, n, size))
	}
}

// resultWords returns how many registers an instruction writes.
func (in *instruction) resultWords() int {
	switch {
	case in.has("128"):
		return 4
	case in.operands[0].isPredicate():
		return 1
	case in.has("64") || in.has("WIDE") || in.name[0] == 'D':
		return 2
	case len(in.modifiers) > 0 && (in.modifiers[0] == "F64" && in.name != "F2I" || in.modifiers[0] == "S64"):
		return 2
	}
	return 1
}

// forget makes the results of an instruction unknown.
func (t *thread) forget(in *instruction) {
	t.unsure = true
	for n := range in.resultWords() {
		t.set(in.operands[0], n, 0)
	}
	if len(in.operands) > 1 && in.operands[1].isPredicate() {
		t.set(in.operands[1], 0, 0)
	}
}
