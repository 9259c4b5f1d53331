package main

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"strings"
)

// searchBeside makes a program look for its libraries in ../lib and nowhere in the checkout.
func searchBeside(program []byte) error {
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return err
	}
	offsets, err := file.DynValue(elf.DT_RUNPATH)
	if err != nil || len(offsets) != 1 {
		return errors.Join(err, errors.New("it has no library path; build it with make"))
	}
	// Unlike DT_RUNPATH, DT_RPATH goes before LD_LIBRARY_PATH, where users of conda or torchcodec have another FFmpeg.
	const entrySize = 16
	entry := program[file.Section(".dynamic").Offset:]
	for elf.DynTag(file.ByteOrder.Uint64(entry)) != elf.DT_RUNPATH {
		entry = entry[entrySize:]
	}
	file.ByteOrder.PutUint64(entry, uint64(elf.DT_RPATH))
	return overwrite(stringAt(program[file.Section(".dynstr").Offset+offsets[0]:]), "$ORIGIN/../lib")
}

// forgetPrefix rewrites the paths that conda wrote into a library. Certificates and fonts become the host's. The rest
// lead nowhere: whoever could make that folder on another machine could have OpenSSL load code from it.
func forgetPrefix(library []byte, prefix string) error {
	paths := strings.NewReplacer(
		prefix+"/ssl/cert", "/etc/ssl/cert",
		prefix+"/etc/fonts", "/etc/fonts",
		prefix, "/nonexistent")
	for {
		start := bytes.Index(library, []byte(prefix))
		if start < 0 {
			return nil
		}
		text := stringAt(library[start:])
		if err := overwrite(text, paths.Replace(string(text))); err != nil {
			return err
		}
		library = library[start+len(text):]
	}
}

func stringAt(data []byte) []byte {
	text, _, _ := bytes.Cut(data, []byte{0})
	return text
}

// overwrite replaces a C string in place, so that nothing else in the file moves.
func overwrite(old []byte, text string) error {
	if len(text) > len(old) {
		return fmt.Errorf("%q does not fit in place of %q; build in a folder with a longer path", text, old)
	}
	clear(old[copy(old, text):])
	return nil
}
