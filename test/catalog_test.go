package test

import (
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

func TestAValidationSetKeepsTrainingsLabelsWhenExportedAlone(t *testing.T) {
	t.Parallel()
	clip := testmedia.Clip(t, "n.mp4", 5, 10)
	train := write(t, "train.txt", "gone.mp4 abseiling\r\ngone.mp4 bowling\r\ngone.mp4 climbing\r\n")
	val := write(t, "val.jsonl", `{"id": "`+strings.TrimSuffix(clip, ".mp4")+`", "action": "climbing"}`)
	config := configFilef(t, `datasets: {train: {manifest: %q},
  d: {manifest: {file: %q, path: "{id}.mp4", label: action}, cache: %q}}`, train, val, t.TempDir())
	start(t, "check", config).exits(0, "n.mp4, label 2 (climbing)", "numbered together with train",
		train+":1: there is no file gone.mp4; 3 of 3 videos are missing")
	folder := t.TempDir()
	start(t, "export", config, "--dataset", "d", "--out", folder).exits(0)
	if sample := decode(t, exported(t, folder, "d")[0]).Samples[0]; *sample.Label != 2 || sample.Class != "climbing" {
		t.Errorf("got %+v", sample)
	}
}
