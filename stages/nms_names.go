package stages

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/internal/textfile"
)

const (
	maxClasses   = 8192
	maxNameBytes = 128
)

var coco = strings.Split("person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,"+
	"stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,"+
	"handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,"+
	"surfboard,tennis racket,bottle,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,"+
	"carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,"+
	"keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,hair drier,"+
	"toothbrush", ",")

// coco91 has each class at the dataset's own number, of which some are unused.
func coco91() []string {
	names := slices.Clone(coco)
	for _, unused := range []int{0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83} {
		names = slices.Insert(names, unused, strconv.Itoa(unused))
	}
	return names
}

func (s *nms) readNames(node strict.Node) bool {
	at := node.At("names")
	switch {
	case s.NamesFile != "" && s.Names != nil:
		at.Errorf("give either names or names_file")
		return false
	case s.NamesFile != "":
		var err error
		at = node.At("names_file")
		if s.Names, err = readLines(at.Resolve(s.NamesFile)); err != nil {
			at.Errorf("names_file: %v", err)
			return false
		}
	case slices.Equal(s.Names, []string{"coco"}):
		s.Names = coco
	case slices.Equal(s.Names, []string{"coco91"}):
		s.Names = coco91()
	}
	if len(s.Names) > maxClasses {
		at.Errorf("there may be at most %d names", maxClasses)
		return false
	}
	bad := slices.IndexFunc(s.Names, func(name string) bool {
		return name == "" || len(name) > maxNameBytes || strings.ContainsAny(name, "\x00\ufffd")
	})
	if bad >= 0 {
		at.Errorf("name %d must be 1 to %d bytes of UTF-8 text; "+
			"a class is known by its place in the list, so none may be empty", bad+1, maxNameBytes)
	}
	return bad < 0
}

func readLines(path string) ([]string, error) {
	text, err := textfile.Read(path, 2*maxClasses*maxNameBytes)
	if errors.Is(err, textfile.ErrTooLong) {
		return nil, fmt.Errorf("%w; there may be at most %d names, of %d bytes each", err, maxClasses, maxNameBytes)
	}
	if err == nil && len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("the file is empty; write one name a line")
	}
	lines := strings.Split(strings.TrimRight(string(text), " \t\n"), "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	return lines, err
}
