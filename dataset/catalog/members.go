package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/streamd-io/streamd/dataset/storage"
	"github.com/streamd-io/streamd/internal/secret"
)

const archivesAtATime = 32

var plainArchive = regexp.MustCompile(`^[\w.-]+\.tar$`)

// findMembers takes those of the archives that match a pattern, or with none their videos.
func (s *search) findMembers(ctx context.Context, archives []Entry, pattern string) error {
	matches, err := matcher(path.Clean(cmp.Or(pattern, "**")))
	if err != nil {
		return err
	}
	if err := s.readTables(ctx, archives); err != nil {
		return err
	}
	s.base = "any.tar/" + fixedFolder(pattern)
	found := false
	for _, a := range archives {
		names, err := s.store.Members(ctx, a.Path)
		for i := 0; err == nil && i < len(names); i++ {
			if name := names[i]; matches(name) && (pattern != "" || isVideo(name)) {
				found = true
				e := Entry{Name: storage.Join(a.Name, name), Path: storage.Join(a.Path, name)}
				if class, has := s.store.ClassOf(a.Path, name); has {
					s.classes[e.Path] = class
				}
				err = s.takeEntry(e)
			}
		}
		if err != nil {
			return fmt.Errorf("cannot be searched: %w", err)
		}
	}
	if !found {
		return errors.New("matches no video in its archives; `tar -tf` lists their members, and .tar/**/*.mp4 takes all")
	}
	return nil
}

// labelMember takes the text of the .cls file beside it.
func labelMember(l *labeller, e *Entry, text string, r *report) {
	e.Label = -1
	classes := []string{text}
	if l.multi {
		classes = splitLabels(text, l.given)
	}
	for _, class := range classes {
		err := checkClass(class, true)
		switch {
		case text == "":
			r.addf(0, "%s has no label in a .cls file, but other videos have; add one with -1 for none, "+
				"or set class_from", quote(e.Name))
		case err != nil:
			r.addf(0, "the label in the .cls file of %s %w", quote(e.Name), err)
		case !l.multi && isList(class):
			r.addf(0, "the .cls file of %s has several values; %s", quote(e.Name), orMultiLabel)
		default:
			l.note(e, class, true)
		}
	}
}

// readTables has the store read several at a time, and stops at the first that fails.
func (s *search) readTables(ctx context.Context, archives []Entry) error {
	var running sync.WaitGroup
	var failure atomic.Pointer[error]
	turns := make(chan struct{}, archivesAtATime)
	for i := 0; i < len(archives) && failure.Load() == nil; i++ {
		turns <- struct{}{}
		running.Go(func() {
			if _, err := s.store.Members(ctx, archives[i].Path); err != nil {
				failure.CompareAndSwap(nil, new(fmt.Errorf("matches %s, and %w", Shown(archives[i].Name), err)))
			}
			<-turns
		})
	}
	running.Wait()
	return *cmp.Or(failure.Load(), new(error))
}

// Shown adds to a web URL its file's name, if that is a plain one, since logs hide all of the path.
func Shown(name string) string {
	if file := path.Base(name); storage.IsWeb(name) && (secret.IsFileName("/"+file) || plainArchive.MatchString(file)) {
		return name + " (" + file + ")"
	}
	return name
}
