package client

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testnats"
)

func subscribe(t *testing.T) (*nats.Conn, *Subscription) {
	conn := testnats.Connect(t, testnats.Start(t, &server.Options{}).ClientURL())
	subscription, err := Subscribe(conn, "frames.*")
	if err != nil {
		t.Fatal(err)
	}
	return conn, subscription
}

func publish(t *testing.T, conn *nats.Conn, subject string, seq uint64, header nats.Header) {
	image := tensor.Tensor{DType: tensor.Uint8, Shape: []int{1}, Data: []byte{byte(seq)}}
	body, err := tensor.Header(tensor.Metadata{Seq: seq}, "image", image)
	message := &nats.Msg{Subject: subject, Header: header, Data: append(body, image.Data...)}
	if err := errors.Join(err, conn.PublishMsg(message)); err != nil {
		t.Fatal(err)
	}
}

func TestASlowReaderGetsTheNewestOfEachStream(t *testing.T) {
	conn, subscription := subscribe(t)
	for seq := range uint64(10) {
		publish(t, conn, "frames.a", seq, nil)
		publish(t, conn, "frames.b", 100+seq, nil)
	}
	testnats.Eventually(t, "all have arrived", func() bool { return subscription.Skipped() == 18 })
	for _, want := range []uint64{9, 109} {
		message, err := subscription.Next(t.Context())
		if err != nil || message.Seq != want || message.Image().Data[0] != byte(want) {
			t.Errorf("got %+v, %v; want message %d", message, err, want)
		}
	}
}

func TestABurstOfDetectionsIsKeptUntilItIsStale(t *testing.T) {
	s := &Subscription{waiting: map[string][]arrival{}}
	for seq := range byte(5) {
		s.receive(&nats.Msg{Subject: "streamd.detections.a", Data: []byte{seq}})
		s.waiting["streamd.detections.a"][seq].at = time.Now().Add(time.Hour)
	}
	if first, second := s.take().Data[0], s.take().Data[0]; first != 0 || second != 1 {
		t.Errorf("got %d and %d", first, second)
	}
	for i := range s.waiting["streamd.detections.a"] {
		s.waiting["streamd.detections.a"][i].at = time.Time{}
	}
	if last := s.take().Data[0]; last != 4 || s.Skipped() != 2 || s.take() != nil || s.count+s.bytes != 0 {
		t.Errorf("got %d, with %d skipped", last, s.Skipped())
	}
}

func TestABadMessageIsAnErrorAndNoMore(t *testing.T) {
	conn, subscription := subscribe(t)
	publish(t, conn, "frames.a", 0, nats.Header{"Streamd-Body": {"teleport"}})
	if err := conn.Publish("frames.b", []byte("hello")); err != nil {
		t.Fatal(err)
	}
	publish(t, conn, "frames.c", 1, nil)
	for _, want := range []string{"teleport", "frames.b: not a safetensors file"} {
		if _, err := subscription.Next(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if message, err := subscription.Next(t.Context()); err != nil || message.Subject != "frames.c" {
		t.Errorf("got %+v, %v", message, err)
	}
}

func TestNextEndsWithTheSubscriptionOrTheConnection(t *testing.T) {
	for _, end := range []func(*nats.Conn, *Subscription){
		func(conn *nats.Conn, _ *Subscription) { conn.Close() },
		func(_ *nats.Conn, s *Subscription) { _ = s.Close() },
	} {
		conn, subscription := subscribe(t)
		go end(conn, subscription)
		if _, err := subscription.Next(t.Context()); !errors.Is(err, ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnOldOwnerIsNotHeardAfterItsSuccessor(t *testing.T) {
	s, heard := &Subscription{waiting: map[string][]arrival{}, leases: map[string]uint64{}}, ""
	for _, sent := range []string{"a 9", "a 10", "a 9", "b 9", "a 10", "a ", "a x"} {
		subject, lease, _ := strings.Cut(sent, " ")
		s.receive(&nats.Msg{Subject: subject, Header: nats.Header{"Streamd-Lease": {lease}}})
		if s.take() != nil {
			heard += sent + ","
		}
	}
	if heard != "a 9,a 10,b 9,a 10,a ,a x," || s.Skipped() != 1 {
		t.Errorf("heard %s and skipped %d", heard, s.Skipped())
	}
}
