//go:build cuda

package cuda

import (
	"testing"

	"github.com/streamd-io/streamd/test/plantest"
)

func TestCutPipelines(t *testing.T) { plantest.CheckCuts(t, open(t), 60) }
