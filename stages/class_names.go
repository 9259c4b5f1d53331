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

const maxNameBytes = 128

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

// BuiltInNames are the lists for which one word stands.
var BuiltInNames = map[string][]string{"coco": coco, "coco91": coco91()}

// naming has the keys that name a model's classes, and what a model in the daemon says of itself.
type naming struct {
	Names     []string `key:"names" doc:"The names of the classes, in order. coco stands for its 80, and coco91 for the same as DETR and torchvision number them. After onnx, the default is the names in the model's metadata."`
	NamesFile string   `key:"names_file" doc:"Instead of names: the path of a file with one name a line."`

	modelClasses, modelOutputs []string
}

// follow takes a model's own names for its classes and, in order, its outputs. It comes before readNames.
func (s *naming) follow(classes, outputs []string) { s.modelClasses, s.modelOutputs = classes, outputs }

func (s *naming) readNames(node strict.Node, most int) bool {
	at := node.At("names")
	switch {
	case s.NamesFile != "" && s.Names != nil:
		at.Errorf("give either names or names_file")
		return false
	case s.NamesFile != "":
		var err error
		at = node.At("names_file")
		if s.Names, err = readLines(at.Resolve(s.NamesFile), most); err != nil {
			at.Errorf("names_file: %v", err)
			return false
		}
	case len(s.Names) == 1 && BuiltInNames[s.Names[0]] != nil:
		s.Names = BuiltInNames[s.Names[0]]
	case s.Names == nil && len(s.modelClasses) <= most && AreGoodNames(s.modelClasses):
		s.Names = s.modelClasses
	}
	if len(s.Names) > most {
		at.Errorf("there may be at most %d names", most)
		return false
	}
	bad := slices.IndexFunc(s.Names, isBadName)
	if bad >= 0 {
		at.Errorf("name %d must be 1 to %d bytes of UTF-8 text; "+
			"a class is known by its place in the list, so none may be empty", bad+1, maxNameBytes)
	}
	return bad < 0
}

// expectedClasses is for an error about a reply that has another number of them.
func (s *naming) expectedClasses() string {
	text := fmt.Sprintf("C=%d, the number of names", len(s.Names))
	if slices.Equal(s.Names, s.modelClasses) {
		text += " in the model's metadata"
	}
	return text
}

// AreGoodNames reports whether nms and classify would take these from a model's metadata.
func AreGoodNames(names []string) bool { return !slices.ContainsFunc(names, isBadName) }

func isBadName(name string) bool {
	return name == "" || len(name) > maxNameBytes || strings.ContainsAny(name, "\x00\ufffd")
}

// ReadNames reads a file as names_file does.
func ReadNames(path string) ([]string, error) { return readLines(path, maxLabels) }

func readLines(path string, most int) ([]string, error) {
	text, err := textfile.Read(path, 2*most*maxNameBytes)
	if errors.Is(err, textfile.ErrTooLong) {
		return nil, fmt.Errorf("%w; there may be at most %d names, of %d bytes each", err, most, maxNameBytes)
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
