package sass

import (
	"cmp"
	"math"
	"strings"
)

func (t *thread) execute(in *instruction) {
	t.unsure = false
	if runs := t.test(in.guard); !runs && !t.unsure || len(in.operands) == 0 {
		return
	}
	to, from := in.operands[0], in.operands[1:]
	switch in.name {
	case "ST", "STG", "STS", "STL", "BAR", "WARPSYNC":
	case "LD", "LDG":
		t.load(in, t.warp.Tables.from(t.pair(from[0])))
	case "LDC":
		t.load(in, t.constants(from[0]))
	case "MOV", "R2UR":
		t.set(to, 0, t.word(from[0]))
	case "S2R", "S2UR":
		value, known := t.specials[from[0].special]
		t.unsure = t.unsure || !known
		t.set(to, 0, uint32(value))
	case "CS2R":
		t.setPair(to, 0)
	case "HFMA2": // with zeros for factors, it sets a register to two halves
		t.unsure = t.unsure || from[0].register != zero || from[1].register != zero || len(from) != 4
		t.set(to, 0, t.word(from[2])<<16|t.word(from[len(from)-1]))
	case "P2R":
		value := t.word(from[1]) &^ t.word(from[2])
		for n := range 7 {
			if from[2].number>>n&1 != 0 {
				value |= t.get(predicates+n) << n
			}
		}
		t.set(to, 0, value)
	case "IADD3", "VIADD", "IMAD", "LEA":
		t.add(in)
	case "ISETP", "FSETP":
		t.compare(in)
	case "SEL":
		t.set(to, 0, t.word(from[1-bit(t.test(from[2]))]))
	case "VIMNMX":
		t.set(to, 0, t.extreme(in, t.word(from[0]), t.word(from[1]), from[2]))
	case "VIADDMNMX":
		t.set(to, 0, t.extreme(in, t.word(from[0])+t.word(from[1]), t.word(from[2]), from[3]))
	case "SHF":
		t.set(to, 0, shift(in, t.word(from[0]), t.word(from[1]), t.word(from[2])))
	case "PRMT":
		t.set(to, 0, permute(t.word(from[0]), t.word(from[1]), t.word(from[2])))
	case "LOP3":
		t.logic(to, from)
	case "PLOP3":
		a, b, c := bit(t.test(from[1])), bit(t.test(from[2])), bit(t.test(from[3]))
		t.set(to, 0, lookUp(a, b, c, from[4].number)&1)
		t.set(from[0], 0, lookUp(a, b, c, from[5].number)&1)
	default:
		t.forget(in)
	}
}

// add does the instructions whose result is a sum. Predicates before their operands take carries, and those after
// give them.
func (t *thread) add(in *instruction) {
	from, sum := in.operands[1:], uint64(0)
	for from[0].isPredicate() {
		from = from[1:]
	}
	carries := in.operands[1 : len(in.operands)-len(from)]
	for ; from[len(from)-1].isPredicate(); from = from[:len(from)-1] {
		sum += uint64(bit(t.test(from[len(from)-1])))
	}
	switch {
	case in.name == "IMAD" && (in.has("HI") || len(carries) > 0):
		t.forget(in)
		return
	case in.has("WIDE"):
		t.setPair(in.operands[0], sum+uint64(widen(in, t.word(from[0]))*widen(in, t.word(from[1])))+t.pair(from[2]))
		return
	case in.name == "IMAD":
		sum += uint64(t.word(from[0])*t.word(from[1])) + t.term(from[2])
	case in.name == "LEA":
		value := t.term(from[0])
		if in.has("SX32") {
			value = uint64(int32(value))
		} else if in.has("HI") {
			value |= t.term(from[2]) << 32
		}
		value <<= from[len(from)-1].number
		sum += uint64(uint32(value>>(32*bit(in.has("HI"))))) + t.term(from[1])
	default:
		for _, o := range from {
			sum += t.term(o)
		}
	}
	t.set(in.operands[0], 0, uint32(sum))
	for n, carry := range carries {
		t.set(carry, 0, bit(sum>>32 > uint64(n)))
	}
}

func widen(in *instruction, value uint32) int64 {
	if in.has("U32") {
		return int64(value)
	}
	return int64(int32(value))
}

func (t *thread) extreme(in *instruction, a, b uint32, least operand) uint32 {
	if widen(in, a) < widen(in, b) == t.test(least) {
		return a
	}
	return b
}

// relations says whether each holds of a value that is less than another, equal to it, and greater.
var relations = map[string][3]bool{
	"LT": {true, false, false}, "LE": {true, true, false}, "EQ": {false, true, false},
	"GT": {false, false, true}, "GE": {false, true, true}, "NE": {true, false, true},
}

func (t *thread) compare(in *instruction) {
	from := in.operands[2:]
	a, b := t.word(from[0]), t.word(from[1])
	order := cmp.Compare(widen(in, a), widen(in, b))
	if in.name == "FSETP" { // tables hold no NaN
		order = cmp.Compare(math.Float32frombits(a), math.Float32frombits(b))
		t.unsure = t.unsure || from[0].negated || from[1].negated
	}
	relation, known := relations[strings.TrimSuffix(in.modifiers[0], "U")]
	holds := relation[order+1]
	if in.has("EX") && order == 0 { // the lower halves decide
		holds = t.test(from[3])
	}
	other := t.test(from[2])
	t.unsure = t.unsure || !known || in.has("XOR")
	for n, value := range [2]bool{holds, !holds} {
		t.set(in.operands[n], 0, bit(value && other || in.has("OR") && (value || other)))
	}
}

func (t *thread) logic(to operand, from []operand) {
	nonzero := operand{register: always}
	if to.isPredicate() {
		nonzero, to, from = to, from[0], from[1:]
	}
	value := lookUp(t.word(from[0]), t.word(from[1]), t.word(from[2]), from[3].number)
	t.set(to, 0, value)
	t.set(nonzero, 0, bit(value != 0))
}

// lookUp applies a truth table to each bit of three words.
func lookUp(a, b, c uint32, table int64) (result uint32) {
	for row := range uint32(8) {
		if table>>row&1 != 0 {
			result |= (a ^ (row>>2 - 1)) & (b ^ (row>>1&1 - 1)) & (c ^ (row&1 - 1))
		}
	}
	return result
}

func shift(in *instruction, low, count, high uint32) uint32 {
	both := uint64(high)<<32 | uint64(low)
	switch {
	case in.has("W"):
		count %= 32
	case in.has("U32") || in.has("S32"):
		count = min(count, 32)
	}
	switch {
	case in.has("L"):
		both <<= count
	case in.has("S32") || in.has("S64"):
		both = uint64(int64(both) >> count)
	default:
		both >>= count
	}
	return uint32(both >> (32 * bit(in.has("HI"))))
}

func permute(low, selector, high uint32) (result uint32) {
	for i := range 4 {
		choice := selector >> (4 * i)
		value := uint8((uint64(high)<<32 | uint64(low)) >> (8 * (choice & 7)))
		if choice&8 != 0 {
			value = uint8(int8(value) >> 7)
		}
		result |= uint32(value) << (8 * i)
	}
	return result
}
