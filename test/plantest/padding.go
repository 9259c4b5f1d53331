package plantest

import (
	"bytes"
	"fmt"
	"image"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// reused is a random chain with a letterbox, and one job whose buffer serves frame after frame.
type reused struct {
	*chain
	links []plan.Link
	job   plan.Job
}

func eachReused(t *testing.T, executor plan.Executor, chains int, test func(*testing.T, *reused)) {
	for seed := range chains {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 5))
			c := startChain(t, r, randomFormat(r))
			pick(r, func() {}, func() {}, c.addMove, c.addWarp, c.addSplit, c.addCast)()
			c.addLetterbox()
			for range r.IntN(3) {
				pick(r, c.addMove, c.addCast, c.addNormalize, c.addColor, c.addJitter)()
			}
			c.add("layout: %s", pick(r, "nchw", "nchw", "nhwc"))
			job := plan.Job{Plan: Bind(t, c.String(), c.format, r.IntN(8) > 0)}
			if spreader, is := executor.(plan.Spreader); is && spreader.Spreads(job.Plan) {
				job.Gap = pick(r, 0, 24, 64)
			}
			out, free, err := executor.Allocate(job.Plan.Bytes() + (len(job.Plan.Rows)*plan.Channels-1)*job.Gap)
			if err != nil {
				t.Fatal(err)
			}
			defer free()
			job.Out = out
			links, _ := executor.Chain(len(job.Plan.Steps))
			test(t, &reused{c, links, job})
		})
	}
}

func (u *reused) run(in [3]tensor.Plane, padded bool) []byte {
	u.job.In, u.job.Padded = in, padded
	if err := plan.Run(u.links, &u.job); err != nil {
		u.t.Fatal(err)
	}
	return slices.Clone(u.job.Out)
}

// checkPadded holds a result that is written over another frame's to one that is written afresh.
func checkPadded(t *testing.T, executor plan.Executor, chains int) {
	eachReused(t, executor, chains, func(t *testing.T, u *reused) {
		in, other := Noise(t, u.r, u.format), Noise(t, u.r, u.format)
		want := u.run(in, false)
		u.run(other, false)
		if !bytes.Equal(u.run(in, true), want) {
			t.Errorf("%s on %+v with a gap of %d: the result differs when its padding is kept", u, u.format, u.job.Gap)
		}
	})
}

// CheckPaddingIsLeft shows that an executor writes only the content of a job that is Padded.
func CheckPaddingIsLeft(t *testing.T, executor plan.Executor, chains int) {
	left := 0
	eachReused(t, executor, chains, func(t *testing.T, u *reused) {
		in, marks := Noise(t, u.r, u.format), bytes.Repeat([]byte{0xA5}, len(u.job.Out))
		fresh, want := u.run(in, false), slices.Clone(marks)
		for n, pass := range u.job.Plan.Steps[len(u.job.Plan.Steps)-1] {
			content, planes := pass.Content, 1
			if pass.Transposition != nil {
				content = image.Rect(0, 0, pass.Out.Width, pass.Out.Height)
			}
			if pass.Out.Planar {
				planes = pass.Out.Channels
			}
			row, plane := pass.Out.Strides()
			pixel := row / pass.Out.Width
			for c := range planes {
				for y := content.Min.Y; y < content.Max.Y; y++ {
					at := pass.Start + n*planes*u.job.Gap + c*(plane+u.job.Gap) + y*row + content.Min.X*pixel
					copy(want[at:], fresh[at:][:content.Dx()*pixel])
				}
			}
			if content.Dx() < pass.Out.Width || content.Dy() < pass.Out.Height {
				left++
			}
		}
		copy(u.job.Out, marks)
		if !bytes.Equal(u.run(in, true), want) {
			t.Errorf("%s on %+v with a gap of %d: more or less than the content was written", u, u.format, u.job.Gap)
		}
	})
	if left < chains/4 {
		t.Errorf("only %d results of %d chains had padding", left, chains)
	}
}
