//go:build long

package test

import (
	"fmt"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

// One MediaMTX plays the encoder that serves SRT, and another runs the recipe.
func TestLongTheRelayForSRT(t *testing.T) {
	footage := testmedia.FFmpeg(t, "footage.mkv", "-r 10 -i "+testmedia.Footage{}.Film(t).Path+" -c copy")
	clean := map[uint32]bool{}
	for _, body := range exported(t, export(t, configFilef(t, "streams: {s: %q}", footage)), "s") {
		clean[crc32.ChecksumIEEE(decode(t, body).Tensors["image"].Data)] = true
	}
	publishAt, srtAt, relayAt := freeAddress(t), freeAddress(t), freeAddress(t)
	const encoder = "{rtspAddress: %q, rtspTransports: [tcp], srtAddress: %q, " +
		"rtmp: false, hls: false, webrtc: false, paths: {camera: {}}}"
	server := startProgram(t, "mediamtx", write(t, "encoder.yml", fmt.Sprintf(encoder, publishAt, srtAt)))
	server.await(`\[SRT\] listener opened`)
	startProgram(t, "ffmpeg", "-v", "error", "-nostdin", "-re", "-stream_loop", "-1", "-i", footage, "-c", "copy",
		"-f", "rtsp", "-rtsp_transport", "tcp", "rtsp://"+publishAt+"/camera")
	server.await(`is publishing`)

	startBuilt(t, "probe", "srt://"+srtAt+"?streamid=read:camera").exits(1, "relay it to RTSP with MediaMTX")

	here := strings.NewReplacer("127.0.0.1:8554", relayAt, "encoder.example:8890", srtAt)
	startProgram(t, "mediamtx", write(t, "relay.yml", here.Replace(deployExample(t, "mediamtx-srt.yml"))))
	daemon := startBuilt(t, "run", configFilef(t, freePorts+"streams: {s: 'rtsp://%s/camera'}", relayAt))
	next := listen(t, daemon.natsURL(), "streamd.frames.s")
	for range 20 {
		if message := decode(t, next().Data); !clean[crc32.ChecksumIEEE(message.Tensors["image"].Data)] {
			t.Fatalf("%+v is not a frame of the footage", message.Samples[0])
		}
	}
	daemon.terminate()
}
