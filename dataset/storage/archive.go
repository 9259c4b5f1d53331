package storage

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
)

// archive is a tar file whose table is read once.
type archive struct {
	once    sync.Once
	file    *File
	members map[string]member
	err     error
}

// Members returns, sorted, the names of the files in an archive.
func (s *Store) Members(ctx context.Context, path string) ([]string, error) {
	a, err := s.archive(ctx, path)
	return slices.Sorted(maps.Keys(a.members)), err
}

// ClassOf returns the text of the .cls file beside a member of an archive that has been read, if it has one.
// WebDataset's files of one sample share their name up to its first dot.
func (s *Store) ClassOf(archivePath, name string) (text string, found bool) {
	known, isRead := s.archives.Load(archivePath)
	if !isRead {
		return "", false
	}
	folder, file := path.Split(name)
	key, _, _ := strings.Cut(file, ".")
	for _, key := range []string{strings.TrimSuffix(file, path.Ext(file)), key} {
		if m, exists := known.(*archive).members[folder+key+classExtension]; exists {
			return m.Class, true
		}
	}
	return "", false
}

func (s *Store) archive(ctx context.Context, path string) (*archive, error) {
	known, _ := s.archives.LoadOrStore(path, &archive{})
	a := known.(*archive)
	a.once.Do(func() {
		if err := s.load(ctx, a, path); err != nil {
			a.members, a.err = nil, fmt.Errorf("the archive cannot be read: %w", err)
		}
	})
	return a, a.err
}

func (s *Store) load(ctx context.Context, a *archive, path string) (err error) {
	if a.file, err = s.stat(ctx, path); err != nil {
		return err
	}
	if gob.NewDecoder(bytes.NewReader(s.Tables.Load(a.file))).Decode(&a.members) == nil {
		return nil
	}
	r := s.Open(ctx, a.file)
	defer r.Close()
	a.members, err = readTable(ctx, r)
	if err = cmp.Or(r.Err(), err); err != nil {
		return err
	}
	var table bytes.Buffer
	err = gob.NewEncoder(&table).Encode(a.members)
	s.Tables.Store(a.file, table.Bytes())
	return err
}

func (a *archive) member(name string) (*File, error) {
	name = cleanName(name)
	m, exists := a.members[name]
	switch {
	case name == "":
		return nil, errors.New("it is an archive; name a video in it, as in 000.tar/clips/a.mp4")
	case !exists:
		return nil, marked{errors.New("the archive has no such member; `tar -tf` lists them"), fs.ErrNotExist}
	case m.Fault != "":
		return nil, errors.New(m.Fault)
	}
	return &File{
		Key: a.file.Key + "/" + name, Stamp: a.file.Stamp,
		whole: a.file.whole, offset: m.Offset, size: m.Size, isMember: true,
	}, nil
}

// cleanName drops the ./ or / that tar may have kept.
func cleanName(name string) string { return path.Clean("/" + name)[1:] }
