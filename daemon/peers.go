package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/daemon/cluster"
	"github.com/streamd-io/streamd/daemon/preview"
	"github.com/streamd-io/streamd/daemon/web"
	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/wire"
)

const (
	peerPatience = 2 * time.Second
	maxPeerReply = 64 << 20
	maxQuestions = 64 // that wait, on each subject
)

type snapshotRequest struct {
	Stream string `json:"stream"`
	Output string `json:"output"`
	preview.View
}

// answerPeers lets the other nodes show this one's streams.
func (d *daemon) answerPeers() error {
	return errors.Join(
		d.answer("status", func([]byte) ([]byte, error) { return json.Marshal(d.ownReport()) }),
		d.answer("snapshot", func(text []byte) ([]byte, error) {
			var request snapshotRequest
			if err := json.Unmarshal(text, &request); err != nil {
				return nil, err
			}
			return d.draw(d.working, request)
		}))
}

func (d *daemon) answer(topic string, respond func(request []byte) ([]byte, error)) error {
	conn, store := d.link.Wire()
	subscription, err := conn.Subscribe(d.member.Subject(d.member.ID()+"."+topic), func(request *nats.Msg) {
		if !wire.WantsReply(request) {
			return
		}
		body, err := respond(request.Data)
		if err != nil {
			_ = wire.Refuse(request, err)
			return
		}
		reply := nats.NewMsg(request.Reply)
		store.Attach(reply, wire.Body{Data: body}, wire.Answer)
		_ = conn.PublishMsg(reply) // the asker has a timeout
	})
	if err != nil {
		return err
	}
	return subscription.SetPendingLimits(maxQuestions, 1<<20)
}

var (
	errSilentPeer = errors.New("the node does not answer")
	errCannotAsk  = errors.New("the node cannot be asked while NATS is unreachable")
)

func (d *daemon) ask(ctx context.Context, id, topic string, request any) ([]byte, error) {
	if !d.link.Connected() {
		return nil, errCannotAsk
	}
	ctx, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	conn, _ := d.link.Wire()
	text, _ := json.Marshal(request) // strings and integers always encode
	reply, err := conn.RequestWithContext(ctx, d.member.Subject(id+"."+topic), text)
	if err != nil {
		return nil, errSilentPeer
	}
	if err := wire.Refusal(reply); err != nil {
		if what, is := strings.CutSuffix(err.Error(), web.ErrNotFound.Error()); is {
			return nil, fmt.Errorf("%s%w", what, web.ErrNotFound)
		}
		return nil, err
	}
	body, _, err := wire.Reader{Conn: conn, Limit: maxPeerReply}.Read(ctx, reply)
	return body, err
}

// reportOf makes do with the table for a node that does not answer.
func (d *daemon) reportOf(ctx context.Context, id string, view cluster.View) (report status.Report) {
	if id == d.member.ID() {
		return d.ownReport()
	}
	err := errSilentPeer
	if view.Nodes[id].Config != "" {
		var body []byte
		body, err = d.ask(ctx, id, "status", nil)
		if err == nil && json.Unmarshal(body, &report) == nil && len(report.Nodes) == 1 {
			diagnosis.Complete(&report)
			return report
		}
	}
	found := diagnosis.SilentNode.Of("its answer cannot be read")
	if !d.link.Connected() { // so its silence says nothing of that node
		found = diagnosis.NoNATS.Of(errCannotAsk.Error())
	} else if err != nil {
		found.Problem = err.Error()
	}
	node, streams := status.Node{Name: view.Nodes[id].Name}, []status.Stream{}
	node.Add(found)
	for name, owner := range view.Owners {
		if owner == id {
			streams = append(streams, d.placeholder(name, node.Name, status.Unknown, found))
		}
	}
	node.Streams = len(streams)
	return status.Report{Nodes: []status.Node{node}, Streams: streams}
}

// gather asks every node. A stream that is being handed over is shown as its new owner has it.
func (d *daemon) gather(ctx context.Context) (nodes []status.Node, streams map[string]status.Stream, work status.Work) {
	view, streams := d.member.View(), map[string]status.Stream{}
	ids := slices.Sorted(maps.Keys(view.Nodes))
	reports := make([]status.Report, len(ids))
	var asking sync.WaitGroup
	for i, id := range ids {
		asking.Go(func() { reports[i] = d.reportOf(ctx, id, view) })
	}
	asking.Wait()
	for i, report := range reports {
		nodes = append(nodes, report.Nodes...)
		work.Add(report.Work)
		for _, stream := range report.Streams {
			if _, shown := streams[stream.Name]; !shown || view.Owners[stream.Name] == ids[i] {
				streams[stream.Name] = stream
			}
		}
	}
	offered := sync.OnceValue(d.member.Offered)
	for _, stream := range d.settings.Load().Streams {
		if _, shown := streams[stream.Name]; !shown {
			streams[stream.Name] = d.unreported(&stream, view, offered()[stream.Name])
		}
	}
	return nodes, streams, work
}
