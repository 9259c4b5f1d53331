package sink

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
)

const (
	partialEnding = ".partial"
	// A safetensors file starts with its header's length, and ours pad the two to a multiple of headerAlignment.
	lengthBytes, headerAlignment = 8, 64
	maxInspected                 = 1 << 20
)

var (
	numberedName = regexp.MustCompile(`^(\d{8}|[1-9]\d{8,})\.(safetensors|json)(\.partial)?$`)
	firstStream  = regexp.MustCompile(`"samples":\[\{"stream":"([^"]*)"`)
)

// exportName is the name of a message's file.
type exportName struct {
	seq               uint64
	isJSON, isPartial bool
}

func parseExportName(name string) (parsed exportName, ok bool) {
	match := numberedName.FindStringSubmatch(name)
	if match == nil {
		return parsed, false
	}
	seq, err := strconv.ParseUint(match[1], 10, 64)
	return exportName{seq, match[2] == "json", match[3] != ""}, err == nil
}

// String is the name of the whole file.
func (n exportName) String() string {
	if n.isJSON {
		return fmt.Sprintf("%08d.json", n.seq)
	}
	return fmt.Sprintf("%08d.safetensors", n.seq)
}

// exportedFile is what a file's metadata says of where it comes from.
type exportedFile struct {
	stream    string // of its first sample
	ofDataset bool
}

// readExported reports whether an export wrote the file at a path. A link is never an export's.
func readExported(path string) (_ exportedFile, isOurs bool) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return exportedFile{}, false
	}
	name, isNumbered := parseExportName(info.Name())
	file, err := os.Open(path)
	if err != nil {
		return exportedFile{}, false
	}
	defer func() { _ = file.Close() }()
	found, isOurs := inspectExported(name, file)
	return found, isNumbered && isOurs
}

// inspectExported looks for metadata as an export spells it: with the number that is in the name, and with no run.
// A partial file need only agree with that as far as it goes.
func inspectExported(name exportName, content io.Reader) (_ exportedFile, isOurs bool) {
	text, ok := readMetadata(name, content)
	mark := fmt.Sprintf(`{"version":1,"seq":%d,"layout":"`, name.seq)
	isOurs = strings.HasPrefix(text, mark)
	if !name.isJSON {
		mark = `"__metadata__":{"streamd":"` + mark
		isOurs = strings.Contains(text, mark)
		mark = "{" + mark
	}
	isOurs = isOurs || name.isPartial && strings.HasPrefix(mark, strings.TrimSuffix(text, `\`))
	found := exportedFile{ofDataset: strings.Contains(text, `,"path":"`)}
	if match := firstStream.FindStringSubmatch(text); match != nil {
		found.stream = match[1]
	}
	return found, ok && isOurs
}

// readMetadata returns the start of a JSON file, or of a safetensors header with its quotes unescaped.
func readMetadata(name exportName, content io.Reader) (text string, ok bool) {
	length := uint64(maxInspected)
	if !name.isJSON {
		var start [lengthBytes]byte
		n, err := io.ReadFull(content, start[:])
		length = binary.LittleEndian.Uint64(start[:])
		if n == 0 || (length+lengthBytes)%headerAlignment != 0 {
			return "", err == io.EOF
		}
	}
	start, err := io.ReadAll(io.LimitReader(content, int64(min(length, maxInspected))))
	return strings.ReplaceAll(string(start), `\"`, `"`), err == nil
}
