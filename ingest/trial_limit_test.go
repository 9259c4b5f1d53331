package ingest

import (
	"context"
	"testing"
)

func TestAComparisonWaitsForAPlaceUntilItsConnectionEnds(t *testing.T) {
	places := make(chan struct{}, 1)
	ended, end := context.WithCancel(t.Context())
	end()
	win := func() outcome { return better }
	if found := inTurn(t.Context(), places, func() outcome { return inTurn(ended, places, win) }); found != noBetter {
		t.Error("two comparisons have shared one place")
	}
	if inTurn(t.Context(), places, win) != better {
		t.Error("the place was not given back")
	}
}
