package plantest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// Failer is the part of testing.TB that Parse, Bind and Execute need, so that the benchmark program can call them too.
type Failer interface {
	Helper()
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

// Parse reads a pipeline written in YAML.
func Parse(t Failer, pipeline string) *stages.Pipeline {
	t.Helper()
	node, err := strict.Parse("pipeline", []byte(pipeline))
	if err != nil {
		t.Fatal(err)
	}
	parsed := stages.Parse(node, nil)
	if parsed == nil {
		t.Fatal(pipeline, "\n", node.Err())
	}
	return parsed
}

// Bind compiles a pipeline written in YAML.
func Bind(t Failer, pipeline string, format tensor.Format, fuse bool) *plan.Plan {
	t.Helper()
	parsed := Parse(t, pipeline)
	bound, err := parsed.Bind(stages.Binding{Format: format, Fuse: fuse, Index: int64(format.Width)})
	if err != nil {
		t.Fatal(pipeline, "\n", err)
	}
	if steps := parsed.Steps(fuse); steps != len(bound.Steps) {
		t.Fatalf("%s has %d steps for this frame, and %d in general", pipeline, len(bound.Steps), steps)
	}
	return bound
}

// chain is a random pipeline, with what the contract allows its result to be off by.
type chain struct {
	t      testing.TB
	r      *rand.Rand
	format tensor.Format
	stages []string
	out    plan.Image
	color  string
	rows   int

	level   float64 // what one level of 255 has become
	reach   float64 // the greatest value
	unit    bool    // its floats run from 0 to 1
	inexact int     // stages that may each be a level off
	slack   float64 // what rounding to floats may have added
}

func (c *chain) String() string { return "[" + strings.Join(c.stages, ", ") + "]" }

// limit allows one stage a level and a chain two. Both grow with the gain of later stages.
func (c *chain) limit() float64 { return float64(min(c.inexact, 2))*c.level + c.slack }

func (c *chain) add(format string, args ...any) {
	c.stages = append(c.stages, fmt.Sprintf(format, args...))
	bound := Bind(c.t, c.String(), c.format, true)
	c.out, c.color, c.rows = bound.Output(), bound.Color, len(bound.Rows)
}

func (c *chain) amplify(gain float64) {
	c.level, c.reach, c.slack = c.level*gain, c.reach*gain, c.slack*gain
}

// rounds notes arithmetic, which may end half an ulp away on each side.
func (c *chain) rounds() {
	switch c.out.DType {
	case tensor.Float16:
		c.slack += c.reach/1024 + 0x1p-24
	case tensor.BFloat16:
		c.slack += c.reach / 128
	default:
		c.slack += c.reach * 1e-6
	}
}

// blends notes a stage that may be a level off. An integer is off by 1 if at all.
func (c *chain) blends() {
	c.inexact++
	if !plan.IsFloat(c.out.DType) {
		c.level = max(c.level, 1)
	}
	c.rounds()
}

// isExact reports whether a stage whose gain is unbounded would have identical input.
func (c *chain) isExact() bool { return c.limit() == 0 }

func startChain(t testing.TB, r *rand.Rand, format tensor.Format) *chain {
	c := &chain{t: t, r: r, format: format, level: 1, reach: 255}
	like := RandomLike(t, r, format)
	if format.Model != tensor.RGB && like == "" {
		c.inexact++
	}
	c.add("yuv_to_rgb: {%sorder: %s, matrix: %s, range: %s}", like,
		pick(r, "rgb", "bgr"), pick(r, "auto", "auto", "bt709", "bt2020"), pick(r, "auto", "auto", "limited", "full"))
	return c
}

func randomChain(t testing.TB, r *rand.Rand, format tensor.Format) *chain {
	c := startChain(t, r, format)
	for range r.IntN(7) {
		pick(r, c.addResize, c.addResize, c.addLetterbox, c.addMove, c.addMove, c.addWarp, c.addSplit,
			c.addCast, c.addCast, c.addCast, c.addNormalize, c.addColor, c.addColor, c.addJitter,
			c.addRandomCrop, c.addShortSide, c.addGrayscale, c.addErasing)()
	}
	return c
}

func (c *chain) side(from int) int {
	return max(1, pick(c.r, 1+c.r.IntN(100), 1+c.r.IntN(100), from, from/2, from/3, min(2*from, 200)))
}

func (c *chain) size() string {
	return fmt.Sprintf("width: %d, height: %d", c.side(c.out.Width), c.side(c.out.Height))
}

func (c *chain) fill() float64 {
	return plan.Cast(min(pick(c.r, 0, c.reach/2, c.reach), 100), c.out.DType)
}

func (c *chain) addResize() {
	filter := pick(c.r, "nearest", "bilinear", "bilinear", "bicubic", "area")
	stage := pick(c.r, "resize", "resize", "random_resized_crop")
	c.add("%s: {%s, filter: %s, antialias: %t}", stage, c.size(), filter, pick(c.r, false, true))
	c.resamples(filter)
}

func (c *chain) resamples(filter string) {
	if filter == "bicubic" && (!c.isExact() || plan.IsFloat(c.out.DType)) {
		c.amplify(1.9) // the sum of its weights' sizes
	}
	if filter != "nearest" {
		c.blends()
	}
}

func (c *chain) addLetterbox() {
	c.add("letterbox: {%s, fill: %g, center: %t, scale_up: %t, stride: %s}",
		c.size(), c.fill(), pick(c.r, false, true), pick(c.r, false, true), pick(c.r, "null", "null", "8"))
	c.blends()
}

func (c *chain) rectangle(width, height int) string {
	x, y := c.r.IntN(c.out.Width-width+1), c.r.IntN(c.out.Height-height+1)
	return fmt.Sprintf("{x: %d, y: %d, width: %d, height: %d}", x, y, width, height)
}

func (c *chain) part() (width, height int) {
	return c.out.Width - c.r.IntN(c.out.Width)/pick(c.r, 1, 8), c.out.Height - c.r.IntN(c.out.Height)/pick(c.r, 1, 8)
}

func (c *chain) addMove() {
	switch width, height := c.part(); c.r.IntN(5) {
	case 0:
		c.add("crop: %s", c.rectangle(width, height))
	case 1:
		c.add("center_crop: {width: %d, height: %d}", width, height)
	case 2:
		c.add("%s: %s", pick(c.r, "flip", "random_flip"), pick(c.r, "horizontal", "vertical"))
	default:
		c.add("layout: %s", pick(c.r, "nchw", "nchw", "nhwc"))
	}
}

func (c *chain) addWarp() {
	filter := pick(c.r, "nearest", "bilinear", "bilinear")
	some := func() float64 { return pick(c.r, 0, 0.5, -1, 2, c.r.NormFloat64()/4) }
	c.add("%s, filter: %s, fill: %g}", pick(c.r,
		"random_affine: {degrees: 30, translate: [0.1, 0.2], scale: [0.5, 2], shear: [-10, 10, -20, 20]",
		fmt.Sprintf("affine: {angle: %d, translate: [%g, %g], scale: %g",
			45*c.r.IntN(8), some(), some(), pick(c.r, 1, 1, 2, 0.5, 0.002)),
		fmt.Sprintf("affine: {matrix: [1.25, %g, %g, 0.0625, %g, %g], %s",
			some(), pick(c.r, 0, 3.3, -1e5), pick(c.r, 1, -0.7), 9*some(), c.size()),
	), filter, c.fill())
	if filter != "nearest" {
		c.blends()
	}
}

func (c *chain) addSplit() {
	switch width, height := c.part(); {
	case c.rows > 4:
	case c.r.IntN(4) == 0:
		c.add("three_crop: {width: %d, height: %d, round: %s}", width, height, pick(c.r, "up", "down"))
	case c.r.IntN(2) == 0:
		c.add("regions: {a: %s, b: %s}", c.rectangle(width, height), c.rectangle(width, height))
	case pick(c.r, false, true):
		c.add("tile: {width: %d, height: %d}", c.out.Width/2+1, c.out.Height/2+1)
	default:
		c.stages = append(c.stages, "tile: {columns: 2, rows: 1, full_frame: true}")
		c.stages = append(c.stages, pick(c.r, "layout: nhwc", "flip: vertical"))
		c.add("resize: {%s, filter: nearest}", c.size())
	}
}

func (c *chain) addCast() {
	from := c.out.DType
	to := pick(c.r, pick(c.r, plan.DTypes...), pick(c.r, plan.DTypes...), tensor.Float32, tensor.Float16)
	have, want, scale := plan.ValueBits(from), plan.ValueBits(to), pick(c.r, false, true, true)
	if have == 0 && want > 0 && (!c.isExact() || scale && want > 16) {
		return
	}
	c.add("to_dtype: {dtype: %s, scale: %t}", to, scale)
	if scale && have+want > 0 {
		isFirstCast := !strings.Contains(strings.Join(c.stages[:len(c.stages)-1], ""), "to_dtype")
		c.unit = from == tensor.Uint8 && want == 0 && c.level <= 1 && c.reach == 255 && isFirstCast
		c.amplify(math.Ldexp(1, want) / max(math.Ldexp(1, have)-float64(1-min(want, 1)), 1))
	}
	if want > 0 {
		c.unit = false
		if c.slack > 0 {
			c.slack++
		}
		c.level = max(c.level, 1)
	} else if from != to && (from != tensor.Uint8 || scale) {
		c.rounds()
	}
}

func (c *chain) addNormalize() {
	if !plan.IsFloat(c.out.DType) {
		return
	}
	each := func(a, b, d float64) string {
		return fmt.Sprintf("[%s]", strings.Join(strings.Fields(fmt.Sprint(a, b, d))[:c.out.Channels], ", "))
	}
	if most := c.reach; pick(c.r, false, true) {
		c.add("normalize: {mean: %s, std: %s}", each(0.5*most, 0.1*most, 0.8*most), each(0.5, 0.6, 0.7))
		c.amplify(2)
	} else {
		c.add("normalize: {scale: -0.75, offset: %s}", each(0.1*most, -0.4*most, 0))
		c.amplify(0.75)
	}
	c.reach, c.unit = 2*c.reach, false
	c.rounds()
}

// addColor leaves out HSV, which has cases of its own.
func (c *chain) addColor() {
	from, to := c.color, pick(c.r, "rgb", "bgr", "gray", "yuv", "yiq")
	isAnalogue := func(space string) bool { return space[0] == 'y' }
	if from == to || (isAnalogue(from) || isAnalogue(to)) && !plan.IsFloat(c.out.DType) {
		return
	}
	c.add("convert_color: %s", to)
	if isAnalogue(from) {
		c.amplify(3.9)
	}
	c.unit = c.unit && !isAnalogue(to)
	switch {
	case isAnalogue(from) || isAnalogue(to):
		c.amplify(1.25)
		c.rounds()
	case to == "gray" && plan.IsFloat(c.out.DType):
		c.rounds()
	case to == "gray":
		c.blends()
	}
}

func (c *chain) addJitter() {
	switch {
	case c.out.DType == tensor.Uint8 && c.isExact() && c.color[0] != 'y':
		c.add("color_jitter: {brightness: 0.4, contrast: %g, saturation: 0.4, hue: 0.2}", pick(c.r, 0, 0.4))
	case c.unit:
		c.add("color_jitter: {brightness: 0.2, contrast: %g, saturation: 0.2}", pick(c.r, 0, 0.2))
		reach := c.reach
		c.amplify(1.2 * 1.4 * 1.4)
		c.reach = reach
		c.rounds()
	}
}
