package status

import (
	"reflect"
	"testing"
)

func TestNodesThatShareAModelCountItsWorkersOnce(t *testing.T) {
	failing := Finding{Problem: "it fails"}
	var all Work
	all.Add(Work{Models: []Model{{
		Name: "m", Nodes: []string{"a"}, Streams: []string{"yard"}, Workers: []Worker{{"1", false}, {"2", true}, {}},
		Rate: 30, Wait: 10, Took: 20, Saturation: 0.5, Requests: 7, Errors: map[string]int64{"timeout": 1},
	}}})
	all.Add(Work{}) // a node of an earlier version
	all.Add(Work{Models: []Model{{
		Name: "m", Nodes: []string{"b"}, Streams: []string{"gate"}, Workers: []Worker{{"1", true}, {"2", false}, {}},
		Rate: 10, Wait: 50, Took: 20, Saturation: 0.25, Requests: 3, Errors: map[string]int64{"timeout": 2},
		Finding: failing, LastError: &LastError{"late", 5},
	}}})
	want := []Model{{
		Name: "m", Nodes: []string{"a", "b"}, Streams: []string{"gate", "yard"},
		Workers: []Worker{{"1", true}, {"2", true}, {}, {}},
		Rate:    40, Wait: 20, Took: 20, Saturation: 0.5, Requests: 10, Errors: map[string]int64{"timeout": 3},
		Finding: failing, LastError: &LastError{"late", 5},
	}}
	if !reflect.DeepEqual(all.Models, want) {
		t.Errorf("got %+v", all.Models)
	}
}
