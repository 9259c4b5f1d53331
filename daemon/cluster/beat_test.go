package cluster

import (
	"testing"
	"time"
)

// A node whose server is cut off from the others still hears itself.
func TestANodeThatWasPutOutBlamesNobodyForItsSilence(t *testing.T) {
	now := time.Now()
	m := &Member{id: "a", listeningSince: now.Add(-time.Hour)}
	m.table = &table{Serial: 1, Members: map[string]entry{"a": {}, "b": {}}}
	m.peers = map[string]*peer{"a": {beat: &beat{ID: "a", Ready: true}, heard: now}}
	m.missedCalls = map[string]int{"b": callsToMiss}
	if members, sure := m.liveMembers(now); !sure || len(members) != 1 {
		t.Fatalf("while it is cut off it finds %v, %v", members, sure)
	}
	m.follow(&table{Serial: 2, Members: map[string]entry{"b": {}}})
	for _, after := range []time.Duration{0, deadAfter - beatInterval} {
		m.peers["a"].heard = now.Add(after)
		if members, sure := m.liveMembers(now.Add(after)); sure {
			t.Errorf("after %s it would leave only %v", after, members)
		}
	}
}

func TestANodeThatAnotherHearsIsNotPutOut(t *testing.T) {
	now, witness := time.Now(), &beat{ID: "b", Hears: []string{"a", "c"}}
	m := &Member{id: "a", listeningSince: now.Add(-time.Hour)}
	m.table = &table{Members: map[string]entry{"a": {}, "b": {}, "c": {}}}
	silent := &peer{beat: &beat{}, heard: now.Add(-2 * deadAfter)}
	m.peers = map[string]*peer{"a": {beat: &beat{}, heard: now}, "b": {beat: witness, heard: now}, "c": silent}
	m.missedCalls = map[string]int{"c": callsToMiss}
	if members, sure := m.liveMembers(now); sure {
		t.Errorf("it would leave only %v", members)
	}
	witness.Hears = []string{"a"}
	if members, sure := m.liveMembers(now); !sure || len(members) != 2 {
		t.Errorf("once nobody hears it, it finds %v, %v", members, sure)
	}
}
