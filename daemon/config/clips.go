package config

import (
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/stages"
)

// checkClips finds the clips that no frame could give. Streams share pipelines, so each mistake is told once.
func checkClips(streams []settings.Stream, places []strict.Node) {
	type use struct {
		clip     plan.Clip
		pipeline *stages.Pipeline
		batch    *settings.Batch
	}
	checked := map[use]bool{}
	for i := range streams {
		for _, o := range streams[i].Outputs {
			if o.Clip == nil || o.Clip.Frames == 0 || o.Pipeline == nil { // the last two have been reported
				continue
			}
			o.Clip.FillIn()
			if this := (use{*o.Clip, o.Pipeline, o.Batch}); !checked[this] {
				checked[this] = true
				checkClip(&o, places[i])
			}
		}
	}
}

func checkClip(o *settings.Output, at strict.Node) {
	if o.Clip.Spread != "" || o.Clip.Short != "" {
		at.Errorf("clip.spread and clip.short need a video's length, which a stream lacks; " +
			"remove them, or make the video a dataset")
	}
	for _, stage := range o.Pipeline.Later {
		takes, _ := stage.Signature()
		if _, isModel := stage.Later.(stages.Inference); takes&stages.Image != 0 && !isModel {
			at.Errorf("%s takes single pictures, and this stream makes clips; "+
				"put it in an output with `clip: null`", strict.Own(stage.Name))
		}
	}
	if open := o.OpenClips(); open > settings.MaxOpenClips {
		at.Errorf("%d clips of this stream would overlap, over the limit of %d; raise clip.step", open, settings.MaxOpenClips)
	} else if fixed := o.Pipeline.Fixed(); fixed != nil {
		if err := o.HoldsClips(fixed); err != nil {
			at.Errorf("%v", err)
		}
	}
}
