package daemon

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/streamd-io/streamd/daemon/cluster"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/settings"
)

func TestLabelsAreBlamedOnlyIfNoNodeHasThem(t *testing.T) {
	joined, noStore := cluster.View{Joined: true}, cluster.View{StoreErr: errors.New("no JetStream")}
	for _, c := range []struct {
		requires  []string
		view      cluster.View
		isOffered bool
		want      string
	}{
		{[]string{"gpu"}, joined, false, "no_labels"},
		{[]string{"gpu"}, joined, true, "unassigned"},
		{[]string{"gpu"}, cluster.View{}, false, "unassigned"},
		{nil, joined, false, "unassigned"},
		{nil, noStore, true, "no_jetstream"},
	} {
		s := new(daemon).unreported(&settings.Stream{Name: "s", Requires: c.requires}, c.view, c.isOffered)
		if s.Diagnosis.Code != c.want || s.Health != status.Sick {
			t.Errorf("%+v: got %+v", c, s)
		}
	}
	taken := cluster.View{Owners: map[string]string{"s": "id"}}
	if s := new(daemon).unreported(&settings.Stream{Name: "s"}, taken, true); s.Health != status.Connecting {
		t.Errorf("once a node has taken it: got %+v", s)
	}
}

func TestAStreamWithNoNodeKeepsItsTimeUntilItIsBackForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &daemon{}
		sickAfter := func(pause time.Duration) time.Duration {
			time.Sleep(pause)
			d.absences.forget(time.Now())
			return time.Since(time.Unix(0, d.unreported(&settings.Stream{Name: "s"}, cluster.View{}, true).SickSince))
		}
		if a, b, c := sickAfter(0), sickAfter(10*time.Second), sickAfter(time.Minute); a+c != 0 || b != 10*time.Second {
			t.Errorf("it has been sick for %s, %s and %s", a, b, c)
		}
	})
}
