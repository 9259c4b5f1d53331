package main

import (
	"bytes"
	"os"
	"strings"
	"unsafe"
)

// hideArguments blanks each URL with a login, a path or a query in the process list, which every user can read.
// The strings of os.Args lie in the memory that the kernel shows there, so they are copied first.
func hideArguments() {
	for i, shown := range os.Args {
		_, rest, _ := strings.Cut(shown, "://")
		if strings.ContainsAny(rest, "@/?") {
			os.Args[i] = strings.Clone(shown)
			copy(unsafe.Slice(unsafe.StringData(rest), len(rest)), bytes.Repeat([]byte("*"), len(rest)))
		}
	}
}
