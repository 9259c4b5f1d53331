package starter

import (
	"os"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/tensor"
)

func TestClassesAreNamedByTheUserOrElseByTheModel(t *testing.T) {
	t.Chdir(t.TempDir())
	const file = "pets, #1: ${x}"
	must(t, os.WriteFile(file, []byte("a\nb\nc\n"), 0o600))
	yolox := export{reply: repeated(cells, 85, 0.3, -0.2, 1.9, 2)}
	named := export{metadata: "task=detect", reply: raw(7)}
	classifier := export{metadata: "task=classify;names=", reply: tensor.Of([]float32{1, 2, 3}, 1, 3)}
	for _, c := range []struct {
		export
		names, line string
		hasNames    bool
	}{
		{yolox, "", "  # names: coco  #", false},
		{yolox, "coco", "yolox\n          names: coco\n", true},
		{named, "", "nms: {format: yolov8}\n", true},
		{named, file, `/pets, #1: $${x}"`, true},
		{export{metadata: "task=detect;names=['a', '', 'c']", reply: raw(7)}, "", "  # names: coco  #", false},
		{classifier, "", "  # names_file: ", false},
		{classifier, file, "softmax: false\n          names_file: \"/", true},
	} {
		start, err := New(Request{Source: "a.mp4", Model: c.write(t), Names: c.names})
		must(t, err)
		if !strings.Contains(start.Text, c.line) || start.HasNames != c.hasNames {
			t.Errorf("with the names %q, HasNames is %t, and the config\n%s", c.names, start.HasNames, start.Text)
		}
	}
}

func TestNamesThatCannotBeTheModelsAreRefused(t *testing.T) {
	model := export{metadata: "task=detect", reply: picked(6)}.write(t)
	for names, want := range map[string]string{
		"coco":                      "80 names, but the model has 3 of its own",
		"gone.txt":                  "gone.txt: no such file",
		".":                         "it is a folder",
		"https://a.example/hunter2": "or a file with one name a line; ***: no such file",
	} {
		_, err := New(Request{Source: "a.mp4", Model: model, Names: names})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", names, err)
		}
	}
}
