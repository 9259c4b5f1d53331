package meter_test

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

func TestAnAreaIsOccupiedOnlyWhileFramesReachIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, till := meter.New(slog.New(slog.DiscardHandler)), tensor.Outline{Zone: "till", Closed: true}
		stream := &status.Stream{State: status.Playing, Since: time.Now().UnixNano()}
		want := func(when string, entries int64, occupancy int) {
			t.Helper()
			_, areas := m.Zones([]tensor.Outline{till}, stream)
			if areas[0] != (status.Area{Name: "till", Entries: entries, Occupancy: occupancy}) {
				t.Errorf("%s, it is %+v", when, areas[0])
			}
		}
		want("at the start", 0, 0)
		occupied, entry := []stages.Zone{{Outline: till, Inside: 1}}, tensor.ZoneEvent{Event: tensor.Entered, Zone: "till"}
		for range 5 {
			m.CountZones(occupied, []tensor.ZoneEvent{entry})
			m.Drop(meter.NATS, 1)
			time.Sleep(time.Second)
		}
		want("while nothing can be published", 5, 1)
		m.Publish(time.Now())
		m.CountZones(nil, nil)
		m.Drop(meter.Motion, 1)
		time.Sleep(time.Minute)
		want("in a still scene", 5, 1)
		m.Drop(meter.Detector, 1)
		want("after one lost frame", 5, 1)
		time.Sleep(3 * time.Second)
		want("without a detector", 5, 0)
		m.Publish(time.Now())
		stream.Since = time.Now().UnixNano()
		want("before the first frame of a new connection", 5, 0)
	})
}
