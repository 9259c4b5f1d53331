package storage

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"strings"
)

const (
	blockBytes    = 512
	maxMembers    = 1 << 22
	maxNameBytes  = 4096
	maxLinkLength = 8

	classExtension = ".cls"
)

var compressions = map[string]string{
	"\x1f\x8b": "gzip", "BZh": "bzip2", "\xfd7zXZ": "xz", "\x28\xb5\x2f\xfd": "zstd", "PK\x03\x04": "zip",
}

// member says where a file's bytes are in its archive, or why it cannot be read.
type member struct {
	Offset, Size int64
	Fault        string
	Class        string // the text of a .cls file, as WebDataset keeps a label

	link string // the member that a link leads to
}

// readTable reads the headers, and steps over the members.
func readTable(ctx context.Context, file io.ReadSeeker) (map[string]member, error) {
	members, headers := map[string]member{}, tar.NewReader(file)
	for end := int64(0); ctx.Err() == nil; {
		header, err := headers.Next()
		at, _ := file.Seek(0, io.SeekCurrent)
		switch {
		case errors.Is(err, io.EOF) && at >= end+blockBytes && isEndMark(file, at-blockBytes):
			followLinks(members)
			return members, nil
		case err != nil && end == 0:
			return nil, notTar(file)
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return nil, fmt.Errorf("it is cut short after %d files; copy it again", len(members))
		case err != nil, len(header.Name) > maxNameBytes:
			return nil, fmt.Errorf("it is damaged after %d files; copy it again", len(members))
		case len(members) == maxMembers:
			return nil, fmt.Errorf("it is over the limit of %d files; split it", maxMembers)
		}
		end = at
		if header.Typeflag == tar.TypeReg && !isSparse(header) {
			end += header.Size
		}
		add(members, header, member{Offset: at, Size: header.Size, Class: classIn(header, headers)})
	}
	return nil, ctx.Err()
}

// isEndMark tells an archive's end from a cut between two headers, which tar.Reader does not.
func isEndMark(file io.ReadSeeker, offset int64) bool {
	return bytes.Equal(blockAt(file, offset), make([]byte, blockBytes))
}

func blockAt(file io.ReadSeeker, offset int64) []byte {
	block := make([]byte, blockBytes)
	_, _ = file.Seek(offset, io.SeekStart)
	n, _ := io.ReadFull(file, block)
	return block[:n]
}

func notTar(file io.ReadSeeker) error {
	head := blockAt(file, 0)
	for magic, name := range compressions {
		if strings.HasPrefix(string(head), magic) {
			return fmt.Errorf("it is compressed with %s, so it cannot be read in parts; make it a plain .tar", name)
		}
	}
	return errors.New("it is not a tar file, or is cut short in its first header")
}

func isSparse(header *tar.Header) bool {
	for key := range header.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return header.Typeflag == tar.TypeGNUSparse
}

// classIn reads a .cls file while its bytes are at hand. The next header meets any failure again.
func classIn(header *tar.Header, content io.Reader) string {
	if path.Ext(header.Name) != classExtension {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(content, blockBytes))
	return strings.TrimSpace(string(text))
}

func add(members map[string]member, header *tar.Header, m member) {
	name := cleanName(header.Name)
	switch {
	case isSparse(header):
		m = member{Fault: "it is stored as a sparse file; make the archive again without --sparse"}
	case header.Typeflag == tar.TypeLink && cleanName(header.Linkname) == name: // tar was given the file twice
		return
	case header.Typeflag == tar.TypeLink:
		m = member{link: cmp.Or(cleanName(header.Linkname), "..")}
	case header.Typeflag == tar.TypeSymlink && path.IsAbs(header.Linkname):
		m = member{link: ".."}
	case header.Typeflag == tar.TypeSymlink:
		m = member{link: path.Join(path.Dir(name), header.Linkname)}
	case header.Typeflag != tar.TypeReg:
		return
	}
	if _, exists := members[name]; exists {
		m = member{Fault: "the archive has two members of this name; make it again with one"}
	}
	members[name] = m
}

// followLinks never leads out of the archive.
func followLinks(members map[string]member) {
	for name, m := range maps.Clone(members) {
		exists := true
		for steps := 0; m.link != "" && steps < maxLinkLength; steps++ {
			m, exists = members[m.link]
		}
		if !exists || m.link != "" {
			m = member{Fault: "it is a link to no file of the archive; make that again with tar --dereference"}
		}
		members[name] = m
	}
}
