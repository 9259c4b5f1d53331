package secret

import "testing"

func TestHideKeepsTheRestOfALine(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{`Opening 'http://u:p@host.example/a?k=v' failed`, `Opening 'http://***@host.example/***' failed`},
		{"and nats://token@127.0.0.1:4222 too", "and nats://***@127.0.0.1:4222 too"},
		{"rtmp://cdn.example/live/key: refused", "rtmp://cdn.example/***: refused"},
		{"s3://b/v/a.mp4: s3://id:se/cret@b/a s3://b/a?sig=1", "s3://b/v/a.mp4: s3://*** s3://b/***"},
		{"rtsp://admin:12/34@cam.example", "rtsp://***"},
		{"srt://cam.example:9000&passphrase=key", "srt://cam.example:***/***"},
		{"at nats://admin:1234: dial tcp: lookup Tok3ncam: no", "at nats://admin:***: dial tcp: lookup ***: no"},
		{"rtsp://:1234 nats://:1234: rtsp://:8554", "rtsp://:*** nats://:***: rtsp://:8554"},
		{"(rtsp://[::1]:1234, rtsp://cam.example:554)", "(rtsp://[::1]:1234, rtsp://cam.example:554)"},
		{"nats://token127.0.0.1:4222 rtsp://admin:word:554/", "nats://*** rtsp://***/"},
		{"nats://a:4222,nats://b:4222,nats://u:p@c", "nats://a:4222,nats://b:4222,nats://***@c"},
		{"http://127.0.0.1:9480/ and /videos/a@b.mp4", "http://127.0.0.1:9480/ and /videos/a@b.mp4"},
	} {
		if got := Hide(test.text); got != test.want || Hide(got) != got {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}

func TestHideRemovesKnownSecretsAndTheirWords(t *testing.T) {
	got := Hide("no /live/hunter2 here, nor hunter2 or abc", "/live/hunter2", "abc")
	if want := "no *** here, nor *** or abc"; got != want {
		t.Errorf("got %s", got)
	}
}
