package cpu

/*
#include "pass.h"
#include "suppression.h"

void streamd_pass_neon(const Work *);
int streamd_suppress_neon(const Selection *);
*/
import "C"

// Every arm64 processor that runs Go has NEON.
func vectorLevels() []level {
	kernels := vectorKernels(C.streamd_pass_neon, picker{lanes: 8, groups: 1, window: 32})
	return []level{{"neon", true, kernels, vectorSuppress(C.streamd_suppress_neon)}}
}
