package main

import (
	"io"
	"log/slog"

	"github.com/streamd-io/streamd/internal/secret"
)

type logFlags struct {
	Level  string `default:"info" enum:"debug,info,warn,error" help:"One of ${enum}. FFmpeg logs at debug."`
	Format string `default:"text" enum:"text,json" help:"The form of log lines: ${enum}."`
}

func (f logFlags) writeTo(out io.Writer) {
	var level slog.Level
	_ = level.UnmarshalText([]byte(f.Level)) // kong has checked it
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: redact}
	var handler slog.Handler = slog.NewTextHandler(out, options)
	if f.Format == "json" {
		handler = slog.NewJSONHandler(out, options)
	}
	slog.SetDefault(slog.New(handler))
}

// redact removes the secrets of URLs in one place, whichever library put them in a message.
func redact(_ []string, attr slog.Attr) slog.Attr {
	switch value := attr.Value.Any().(type) {
	case string:
		attr.Value = slog.StringValue(secret.Hide(value))
	case error:
		attr.Value = slog.StringValue(secret.Hide(value.Error()))
	}
	return attr
}
