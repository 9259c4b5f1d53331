package chain

import (
	"log/slog"
	"sync"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/sink"
)

var sharingAdvice sync.Once

// adviseSharing says once what the default transport costs the subscribers of large tensors.
func (p *publisher) adviseSharing(it *item, message wire.Message) {
	size := message.Body.Len()
	if size < wire.WorthSharing || p.Export {
		return
	}
	output := it.frames()[0].output
	if output.Travels() == sink.Auto && output.Pipeline.EndsInImage() {
		sharingAdvice.Do(func() { slog.Info(wire.SharingAdvice(size), "subject", p.route.Subject) })
	}
}
