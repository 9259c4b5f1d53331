package plantest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// Bind compiles a pipeline written in YAML.
func Bind(t testing.TB, pipeline string, format tensor.Format, fuse bool) *plan.Plan {
	t.Helper()
	node, err := strict.Parse("pipeline", []byte(pipeline))
	if err != nil {
		t.Fatal(err)
	}
	parsed := stages.Parse(node)
	if parsed == nil {
		t.Fatal(node.Err())
	}
	bound, err := parsed.Bind(format, fuse)
	if err != nil {
		t.Fatal(err)
	}
	return bound
}

// chain is a random pipeline, and what one level of 255 has become at its end.
type chain struct {
	stages []string
	dtype  tensor.DType
	level  float64
	// inexact counts the stages that may each be a level off.
	inexact int
	// halves is the greatest value that was stored as float16, in levels.
	halves float64
	reach  float64 // the greatest value, in levels
}

func (c *chain) String() string { return "[" + strings.Join(c.stages, ", ") + "]" }

func (c *chain) add(format string, args ...any) {
	c.stages = append(c.stages, fmt.Sprintf(format, args...))
	if c.dtype == tensor.Float16 {
		c.halves += c.reach
	}
}

func randomChain(r *rand.Rand, format tensor.Format) *chain {
	c := &chain{dtype: tensor.Uint8, level: 1, reach: 255}
	if format.Model != tensor.RGB {
		c.inexact++
	}
	c.add("yuv_to_rgb: {order: %s, matrix: %s, range: %s}",
		pick(r, "rgb", "bgr"), pick(r, "auto", "auto", "bt709", "bt2020"), pick(r, "auto", "auto", "limited", "full"))
	width, height := format.Upright()
	side := func(from int) int {
		return max(1, pick(r, 1+r.IntN(100), 1+r.IntN(100), from, from/2, from/3, min(2*from, 200)))
	}
	for range r.IntN(6) {
		switch r.IntN(6) {
		case 0:
			c.add("resize: {width: %d, height: %d}", side(width), side(height))
			c.inexact++
		case 1:
			c.add("letterbox: {width: %d, height: %d, fill: %g, center: %t, scale_up: %t, stride: %s}", side(width), side(height),
				c.level*pick(r, 0., 114, 255), pick(r, false, true), pick(r, false, true), pick(r, "null", "null", "8"))
			c.inexact++
		case 2:
			c.add("layout: %s", pick(r, "nchw", "nhwc"))
		default:
			c.addArithmetic(r)
		}
	}
	return c
}

// addArithmetic leaves out casts back to uint8, whose gain is unbounded. They have a test of their own.
func (c *chain) addArithmetic(r *rand.Rand) {
	if c.dtype == tensor.Uint8 || r.IntN(3) == 0 {
		scale := pick(r, false, true)
		if scale && c.dtype == tensor.Uint8 {
			c.level /= 255
		}
		c.dtype = pick(r, tensor.Float16, tensor.Float32)
		c.add("to_dtype: {dtype: %s, scale: %t}", c.dtype, scale)
		return
	}
	l := c.level
	c.reach += 200
	if pick(r, false, true) {
		c.add("normalize: {mean: [%g, %g, %g], std: [0.5, 0.6, 0.7]}", 124*l, 10*l, 200*l)
		c.level *= 2
	} else {
		c.add("normalize: {scale: -0.75, offset: [%g, %g, 0]}", 20*l, -100*l)
		c.level *= 0.75
	}
}
