package model_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testnats"
)

func askOnce(ctx context.Context, m model.Model) (model.Reply, error) {
	message := wire.Message{Metadata: tensor.Metadata{Samples: []tensor.Sample{{}}}}
	message.Body.Data, _ = tensor.Encode(&message.Metadata, nil)
	return m.Reserve(ctx).Infer(ctx, message)
}

func TestAPlainWorkerMayAnswerWithText(t *testing.T) {
	s := newSite(t)
	conn, bodies := testnats.Connect(t, s.url), make(chan string, 1)
	_, err := conn.Subscribe("m", func(request *nats.Msg) { _ = request.Respond([]byte(<-bodies)) })
	if err := errors.Join(err, conn.Flush()); err != nil {
		t.Fatal(err)
	}
	m := s.daemon()(plan.Model{Subject: "m", Timeout: time.Minute})
	for _, text := range []string{"", "7", "a café at night", `{"plate": "AB 123"}`} {
		bodies <- text
		if reply, err := askOnce(t.Context(), m); err != nil || reply.Text != text || reply.Outputs != nil {
			t.Errorf("%q gave %+v and %v", text, reply, err)
		}
	}
	file, _ := tensor.Encode(nil, outputs{"a": tensor.Of([]uint8("all of this is valid UTF-8"), 26)})
	for body, want := range map[string]string{
		string(file[:len(file)-1]): "lie outside", string(file[:20]): "header claims", "caf\xe9": "nor UTF-8 text",
	} {
		bodies <- body
		if _, err := askOnce(t.Context(), m); !errors.Is(err, model.ErrBadReply) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", body, err, want)
		}
	}
}

func TestServeTextAnswersWithTextOrJSONUpToALimit(t *testing.T) {
	s := newSite(t)
	conn, answers := testnats.Connect(t, s.url), make(chan any, 1)
	go func() {
		_ = client.ServeText(t.Context(), conn, "m", func(context.Context, *client.Message) (any, error) {
			return <-answers, nil
		})
	}()
	testnats.Eventually(t, "it listens", func() bool { return conn.NumSubscriptions() >= 4 && conn.Flush() == nil })
	m := s.daemon()(plan.Model{Subject: "m", Timeout: time.Minute})
	longest := strings.Repeat("a", 1<<20)
	for want, answer := range map[string]any{"a cat": "a cat", `["a",1]`: []any{"a", 1}, longest: longest} {
		answers <- answer
		if reply, err := askOnce(t.Context(), m); err != nil || reply.Text != want {
			t.Errorf("got %.20q and %v, want %.20q", reply.Text, err, want)
		}
	}
	answers <- longest + "a"
	if _, err := askOnce(t.Context(), m); err == nil || !strings.Contains(err.Error(), "over the limit of 1048576") {
		t.Errorf("too long a text gave %v", err)
	}
}
