package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestAStreamMayNotEndInARandomSize(t *testing.T) {
	for _, form := range []string{
		"streams: {a: {source: a.mp4, pipeline: %s}}",
		"streams: {a: {source: a.mp4, outputs: {o: {pipeline: %s}}}}",
		"streams: {a: a.mp4}\nbatches: {b: {streams: [a], pipeline: %s}}",
	} {
		const scale = "random_short_side: {range: [20, 40]}"
		_, err := Parse("c.yaml", fmt.Appendf(nil, form, "["+scale+"]"))
		if err == nil || !strings.Contains(err.Error(), "follow it with random_crop") {
			t.Errorf("%s: got %v", form, err)
		}
		if _, err := Parse("c.yaml", fmt.Appendf(nil, form, "["+scale+", random_crop: {width: 9, height: 9}]")); err != nil {
			t.Error(err)
		}
	}
}
