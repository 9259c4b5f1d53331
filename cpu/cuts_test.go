package cpu

import (
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/test/plantest"
)

func TestCutPipelines(t *testing.T) {
	eachLevel(t, func(t *testing.T, e plan.Executor) {
		chains := 200
		if strings.Contains(e.Name(), "reference") {
			chains = 20
		}
		plantest.CheckCuts(t, e, chains)
	})
}
