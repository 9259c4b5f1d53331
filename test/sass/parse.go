// Package sass counts the instructions that a GPU would issue for a kernel, by walking its assembled code.
//
// It runs every warp of a launch, and works out the integers and the comparisons that follow from the launch's
// parameter and tables. Any other value is unknown, and a branch on one is an error, so a count is never a guess.
package sass

import (
	"bytes"
	"debug/elf"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// Kernel is the machine code of one kernel.
type Kernel struct {
	code  []instruction
	jumps []byte // the tables of its switches
}

const instructionBytes = 16

type instruction struct {
	text, name string
	modifiers  []string
	guard      operand
	operands   []operand
	label      string
	target     int
	meeting    int // of lanes that a branch has parted
}

func (in *instruction) has(modifier string) bool { return slices.Contains(in.modifiers, modifier) }

// All registers are numbered together. Each kind ends with one that is always zero, or true.
const (
	zero       = 255
	uniforms   = 256
	predicates = 320
	always     = predicates + 16
	registers  = always + 1
)

// operand is a register plus a number, or the memory at that place.
type operand struct {
	register         int
	number           int64
	negated, flipped bool
	bank             string // of constants
	special          string
	opaque           bool // it has a form that is not worked out
}

func (o operand) isPredicate() bool { return o.register >= predicates }

// Assemble returns the kernels in a PTX file as sm_90 code. It needs ptxas and nvdisasm, and a folder to work in.
func Assemble(ptx, folder string) (map[string]*Kernel, error) {
	cubin := filepath.Join(folder, "kernels.cubin")
	if out, err := exec.Command("ptxas", "-arch=sm_90", "-o", cubin, ptx).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("ptxas: %w: %s", err, out)
	}
	listing, err := exec.Command("nvdisasm", "--print-code", cubin).Output()
	if err != nil {
		return nil, fmt.Errorf("nvdisasm: %w", err)
	}
	file, err := openCubin(cubin)
	if err != nil {
		return nil, err
	}
	kernels := map[string]*Kernel{}
	for _, section := range strings.Split(string(listing), "\n.text.")[1:] {
		name, body, _ := strings.Cut(section, ":")
		kernels[name] = parseKernel(body)
		if jumps := file.Section(".nv.constant2." + name); jumps != nil {
			if kernels[name].jumps, err = jumps.Data(); err != nil {
				return nil, err
			}
		}
	}
	return kernels, nil
}

// openCubin gets around the CUDA version that ptxas writes where ELF has its own.
func openCubin(path string) (*elf.File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data[unsafe.Offsetof(elf.Header64{}.Version)] = byte(elf.EV_CURRENT)
	return elf.NewFile(bytes.NewReader(data))
}

var (
	instructionLine = regexp.MustCompile(`^\s+/\*[0-9a-f]+\*/\s+(?:@(\S+) )?([\w.]+) ?(.*?)\s*(?:\(\*.*)?;`)
	labelOperand    = regexp.MustCompile("`\\((.*)\\)")
	memoryOperand   = regexp.MustCompile(`^(?:c\[(\w+)\]|desc\[\w+\])?\[(.*)\]$`)
	registerName    = regexp.MustCompile(`^(U?[RP])(\d+)(?:\.64)?$`)
)

func parseKernel(listing string) *Kernel {
	k, labels := &Kernel{}, map[string]int{}
	for line := range strings.Lines(listing) {
		if label, is := strings.CutSuffix(line, ":\n"); is {
			labels[label] = len(k.code)
		} else if parts := instructionLine.FindStringSubmatch(line); parts != nil {
			k.code = append(k.code, parseInstruction(parts))
		}
	}
	for i := range k.code {
		k.code[i].target = labels[k.code[i].label]
	}
	return k
}

func parseInstruction(parts []string) instruction {
	words := strings.Split(parts[2], ".")
	// An instruction for uniform registers does what its namesake does.
	in := instruction{text: parts[0], name: strings.TrimPrefix(words[0], "U"), modifiers: words[1:]}
	in.guard = operand{register: always}
	if parts[1] != "" {
		in.guard = parseOperand(parts[1])
	}
	if label := labelOperand.FindStringSubmatch(parts[3]); label != nil {
		in.label = label[1]
	}
	for _, text := range strings.Fields(strings.ReplaceAll(labelOperand.ReplaceAllString(parts[3], ""), ",", " ")) {
		if number, is := strings.CutPrefix(text, "B"); is {
			in.meeting, _ = strconv.Atoi(number)
		}
		o := parseOperand(strings.TrimSuffix(text, ".reuse"))
		if value, err := strconv.ParseFloat(text, 32); err == nil && in.name == "FSETP" {
			o = operand{register: zero, number: int64(math.Float32bits(float32(value)))}
		} else if err == nil && in.name == "HFMA2" { // small integers are subnormal halves
			o = operand{register: zero, number: int64(value * (1 << 24)), opaque: value < 0 || value > 0x1p-13}
		}
		in.operands = append(in.operands, o)
	}
	return in
}

func parseOperand(text string) operand {
	o := operand{register: zero}
	if number, err := strconv.ParseInt(text, 0, 64); err == nil {
		o.number = number
		return o
	}
	o.negated, o.flipped = text[0] == '-', text[0] == '~' || text[0] == '!'
	text = strings.TrimLeft(text, "-~!")
	if memory := memoryOperand.FindStringSubmatch(text); memory != nil {
		o.bank, text = memory[1], memory[2]
	}
	for term := range strings.SplitSeq(text, "+") {
		name := registerName.FindStringSubmatch(term)
		number, err := strconv.ParseInt(term, 0, 64)
		switch {
		case name != nil && o.register == zero:
			index, _ := strconv.Atoi(name[2])
			o.register = index + map[string]int{"UR": uniforms, "P": predicates, "UP": predicates + 8}[name[1]]
		case err == nil:
			o.number = number
		case term == "PT" || term == "UPT":
			o.register = always
		case strings.HasPrefix(term, "SR_"):
			o.special = term
		case term != "RZ" && term != "URZ" && term != "SRZ":
			o.opaque = true
		}
	}
	return o
}
