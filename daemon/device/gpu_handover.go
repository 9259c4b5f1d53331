//go:build !cuda

package device

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/streamd-io/streamd/internal/plan"
)

// openGPU hands over to streamd-cuda. That is a binary of its own because gorgonia.org/cu ends any
// process that has no GPU.
func openGPU(ctx context.Context, _ int) (plan.Executor, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	sibling := filepath.Join(filepath.Dir(self), "streamd-cuda")
	if sibling == self {
		return nil, fmt.Errorf("%s was built without `-tags cuda`", self)
	}
	if err := ctx.Err(); err != nil { // the sibling would not know of a signal that this program has taken
		return nil, err
	}
	err = syscall.Exec(sibling, append([]string{sibling}, os.Args[1:]...), os.Environ())
	return nil, fmt.Errorf("a GPU needs %s, which `make build` makes: %w", sibling, err)
}
