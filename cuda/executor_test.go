//go:build cuda

package cuda

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func onTestDriver(e plan.Executor) bool { return strings.Contains(e.Name(), "test driver") }

func open(t testing.TB) plan.Executor {
	t.Helper()
	e, err := Open(0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	if onTestDriver(e) && os.Getenv("STREAMD_REQUIRE_GPU") == "1" {
		t.Fatal("STREAMD_REQUIRE_GPU is set, and this is the test driver")
	}
	return e
}

func TestAgreesWithReference(t *testing.T) { plantest.Check(t, open(t), 400) }

func TestSuppression(t *testing.T) { plantest.CheckSuppression(t, open(t), 60) }

func TestLayoutsOfEveryRank(t *testing.T) { plantest.CheckLayouts(t, open(t)) }

// pump keeps a stream's jobs in flight, as the daemon does. next prepares job i, and done takes it back.
func pump(e plan.Executor, count int, next func(i int, job *plan.Job), done func(i int, job *plan.Job, err error)) {
	type started struct {
		*plan.Job
		err error
	}
	links, depth := e.Chain(1)
	idle, flying := make(chan *plan.Job, depth), make(chan started, depth)
	for range depth {
		idle <- &plan.Job{}
	}
	go func() {
		for i := range count {
			job := <-idle
			next(i, job)
			flying <- started{job, links[0](job)}
		}
	}()
	for i := range count {
		job := <-flying
		if job.err == nil {
			job.err = plan.Run(links[1:], job.Job)
		}
		done(i, job.Job, job.err)
		idle <- job.Job
	}
}

// outcomes pumps frames of changing sizes, and fails the test if any that succeeds is wrong.
// Nothing in the chain rounds, so a right result is exact.
func outcomes(t *testing.T, e plan.Executor, seed uint64, count int) (errs []error) {
	r := rand.New(rand.NewPCG(seed, 0))
	plans, inputs := make([]*plan.Plan, count), make([][3]tensor.Plane, count)
	outs := make([][]byte, count)
	for i := range count {
		format := plantest.Format("rgb24", 30+i/4*50, 20)
		plans[i] = plantest.Bind(t, "[to_dtype: float32, layout: nchw]", format, i%2 == 0)
		inputs[i] = plantest.Noise(t, r, format)
		out, free, err := e.Allocate(plans[i].Bytes())
		if err != nil {
			return append(errs, err)
		}
		defer free()
		outs[i] = out
	}
	pump(e, count,
		func(i int, job *plan.Job) { job.Plan, job.In, job.Out = plans[i], inputs[i], outs[i] },
		func(i int, job *plan.Job, err error) {
			errs = append(errs, err)
			if err == nil && !bytes.Equal(job.Out, plantest.Reference(plans[i], inputs[i])) {
				t.Errorf("frame %d has a wrong tensor", i)
			}
		})
	return errs
}

func TestStreamsShareTheSlots(t *testing.T) {
	for seed := range 3 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Setenv("STREAMD_TEST_DRIVER_SEED", fmt.Sprint(seed))
			e := open(t)
			var streams sync.WaitGroup
			for stream := range uint64(5) {
				streams.Go(func() {
					if err := errors.Join(outcomes(t, e, stream, 24)...); err != nil {
						t.Error(err)
					}
				})
			}
			streams.Wait()
		})
	}
}

func TestAStalledStreamHoldsNoSlotAndNoBerth(t *testing.T) {
	e := open(t)
	format := plantest.Format("gray", 8, 8)
	bound, in := plantest.Bind(t, "[]", format, true), plantest.Noise(t, rand.New(rand.NewPCG(0, 0)), format)
	links, _ := e.Chain(1)
	for range pooledJobs + 1 {
		out, free, err := e.Allocate(bound.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		defer free()
		if err := links[0](&plan.Job{Plan: bound, In: in, Out: out}); err != nil { // and is never awaited
			t.Fatal(err)
		}
	}
	if err := errors.Join(outcomes(t, e, 0, 4)...); err != nil {
		t.Error(err)
	}
}

func needsTestDriver(t *testing.T) {
	var simulated bool
	t.Run("device", func(t *testing.T) { simulated = onTestDriver(open(t)) })
	if !simulated {
		t.Skip("only the test driver fails on demand")
	}
}

func TestErrorsNeverYieldAWrongTensor(t *testing.T) {
	needsTestDriver(t)
	const outOfMemory, illegalAddress, outOfResources = 2, 700, 701
	for fault, poisons := range map[string]bool{
		fmt.Sprint("cuMemAlloc:4:", outOfMemory):            false,
		fmt.Sprint("cuMemHostAlloc:18:", outOfMemory):       false,
		fmt.Sprint("cuMemcpyHtoDAsync:5:", outOfResources):  false,
		fmt.Sprint("cuLaunchKernel:3:", outOfResources):     false,
		fmt.Sprint("cuMemcpyDtoHAsync:5:", outOfResources):  false,
		fmt.Sprint("cuEventRecord:3:", outOfResources):      false,
		fmt.Sprint("cuEventSynchronize:3:", outOfResources): false,
		fmt.Sprint("cuLaunchKernel:3:", illegalAddress):     true,
		fmt.Sprint("kernel:3:", illegalAddress):             true,
	} {
		t.Run(fault, func(t *testing.T) {
			t.Setenv("STREAMD_TEST_DRIVER_FAULT", fault)
			errs := outcomes(t, open(t), 0, 16)
			last := errs[len(errs)-1]
			failures := slices.DeleteFunc(errs, func(err error) bool { return err == nil })
			hasCause := strings.Contains(fmt.Sprint(last), ": CUDA_ERROR_ILLEGAL_ADDRESS;")
			if poisons && (!errors.Is(last, plan.ErrDeviceLost) || !hasCause) {
				t.Errorf("the device should be lost, with the cause; got %v", last)
			}
			if poisons {
				return
			}
			oneSlot := len(failures) > 0 && len(failures) <= slotCount+1
			if !oneSlot || last != nil || errors.Is(failures[0], plan.ErrDeviceLost) {
				t.Fatalf("the frames of one slot should fail and the device survive; got %v", failures)
			}
			if !strings.Contains(failures[0].Error(), ": CUDA_ERROR_") {
				t.Errorf("the cause should have the driver's name; got %v", failures[0])
			}
		})
	}
}

// The test driver ends the process if a context is released with anything still allocated.
func TestAFailedOpenLeaksNothing(t *testing.T) {
	needsTestDriver(t)
	faults := []string{"cuModuleLoadData:1:222", "cuModuleGetFunction:3:500", "cuStreamCreate:2:2", "cuEventCreate:3:2"}
	for _, fault := range faults {
		t.Setenv("STREAMD_TEST_DRIVER_FAULT", fault)
		if _, err := Open(0); !strings.Contains(fmt.Sprint(err), ": CUDA_ERROR_") {
			t.Errorf("%s: got %v", fault, err)
		}
	}
}
