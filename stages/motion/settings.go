package motion

import "time"

// Settings are those of the gate that leaves out the frames of a still scene.
type Settings struct {
	Threshold    float64        `key:"threshold" range:"0 254" doc:"By how many levels of 255 a cell's luma must differ from the last frame that passed."`
	Area         float64        `key:"area" range:"0 1" doc:"The share of the picture that must differ so."`
	Heartbeat    time.Duration  `key:"heartbeat" doc:"After so long in source time, the next frame passes anyway."`
	Hold         *time.Duration `key:"hold" doc:"How long every frame passes after a change."`
	Idle         *time.Duration `key:"idle" doc:"After so long with no change, only keyframes are decoded until one shows a change. The frames before it then come late."`
	Ignore       []Box          `key:"ignore" doc:"Boxes in which nothing counts as a change."`
	IgnoreClocks bool           `key:"ignore_clocks" doc:"Whether a burnt-in clock is learnt and then ignored."`
}

// Box is in the pixels of the upright frame.
type Box struct {
	X      int `key:"x" range:"0 16383" doc:"Its left edge."`
	Y      int `key:"y" range:"0 16383" doc:"Its top edge."`
	Width  int `key:"width,required" range:"1 16384" doc:"Its width."`
	Height int `key:"height,required" range:"1 16384" doc:"Its height."`
}

// Defaults are the settings of `motion: true`.
var Defaults = Settings{Threshold: 12, Area: 0.0005, Heartbeat: 10 * time.Second, IgnoreClocks: true}
