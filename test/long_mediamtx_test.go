//go:build long

package test

import (
	"fmt"
	"hash/crc32"
	"syscall"
	"testing"
	"time"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// Each protocol gives the very tensors of the file that the server relays, before and after a restart of the server.
func TestLongEveryProtocolOfMediaMTX(t *testing.T) {
	certificate := testmedia.NewCertificate(t)
	at := map[string]string{}
	for _, name := range []string{"rtsp", "rtsps", "rtmp", "rtmps", "hls", "broadcast"} {
		at[name] = freeAddress(t)
	}
	rtp := testnats.FreePort(t) &^ 1
	settings := write(t, "mediamtx.yml", fmt.Sprintf(`{
rtspAddress: %q, rtspsAddress: %q, rtmpAddress: %q, rtmpsAddress: %q, hlsAddress: %q,
rtspEncryption: optional, rtmpEncryption: optional, hlsEncryption: true,
rtspTransports: [tcp, udp], rtspAuthMethods: [basic, digest],
rtspServerCert: %q, rtspServerKey: %q, rtmpServerCert: %[6]q, rtmpServerKey: %[7]q,
hlsServerCert: %[6]q, hlsServerKey: %[7]q,
rtpAddress: "127.0.0.1:%d", rtcpAddress: "127.0.0.1:%d", srtpAddress: "127.0.0.1:%d", srtcpAddress: "127.0.0.1:%d",
authInternalUsers: [{user: viewer, pass: "p@ss#+", permissions: [{action: read}]},
  {user: camera, pass: camera, permissions: [{action: publish}]}],
webrtc: false, srt: false, paths: {all_others: {}}}`,
		at["rtsp"], at["rtsps"], at["rtmp"], at["rtmps"], at["hls"],
		certificate.File, certificate.KeyFile, rtp, rtp+1, rtp+2, rtp+3))

	clean, footage := map[uint32]bool{}, map[string]string{}
	for _, codec := range []string{"h264", "hevc", "mjpeg"} {
		filmed := testmedia.Footage{Codec: codec, Size: "320x192"}.Film(t)
		footage[codec] = testmedia.FFmpeg(t, codec+".mkv", "-r 10 -i "+filmed.Path+" -c copy")
		for _, body := range exported(t, export(t, configFilef(t, "streams: {s: %q}", footage[codec])), "s") {
			clean[crc32.ChecksumIEEE(decode(t, body).Tensors["image"].Data)] = true
		}
	}
	play := func(codec string, to ...string) *process {
		from := []string{"-v", "error", "-nostdin", "-re", "-stream_loop", "-1", "-i", footage[codec], "-c", "copy"}
		return startProgram(t, "ffmpeg", append(from, to...)...)
	}
	serve := func() *process {
		server := startProgram(t, "mediamtx", settings)
		server.await(`\[HLS\] listener opened`)
		for codec := range footage {
			play(codec, "-f", "rtsp", "-rtsp_transport", "tcp", "rtsp://camera:camera@"+at["rtsp"]+"/"+codec)
		}
		return server
	}
	server := serve()
	play("h264", "-f", "mpegts", "udp://"+at["broadcast"]+"?pkt_size=1316")

	const login, query = "username: viewer, password: 'p@ss#+'", "?user=viewer&pass=p%40ss%23%2B"
	sources := map[string]string{
		"rtmp":       fmt.Sprintf("source: 'rtmp://%s/h264%s'", at["rtmp"], query),
		"rtmp-hevc":  fmt.Sprintf("source: 'rtmp://%s/hevc%s'", at["rtmp"], query),
		"rtmps":      fmt.Sprintf("source: 'rtmps://%s/h264%s'", at["rtmps"], query),
		"tls-ffmpeg": fmt.Sprintf("source: 'rtsps://%s/h264', %s, rtsp_client: ffmpeg", at["rtsps"], login),
		"tunnel": fmt.Sprintf("source: 'rtsp://%s/h264', %s, rtsp_client: ffmpeg, ffmpeg_options: {rtsp_transport: http}",
			at["rtsp"], login),
		"broadcast": fmt.Sprintf("source: 'udp://%s?localaddr=127.0.0.1'", at["broadcast"]),
	}
	for codec := range footage {
		sources["tcp-"+codec] = fmt.Sprintf("source: 'rtsp://%s/%s', %s", at["rtsp"], codec, login)
		sources["udp-"+codec] = sources["tcp-"+codec] + ", rtsp_transport: udp"
		sources["ffmpeg-"+codec] = sources["tcp-"+codec] + ", rtsp_client: ffmpeg"
		sources["tls-"+codec] = fmt.Sprintf("source: 'rtsps://%s/%s', %s", at["rtsps"], codec, login)
		if codec != "mjpeg" {
			sources["hls-"+codec] = fmt.Sprintf("source: 'https://%s/%s/index.m3u8', %s", at["hls"], codec, login)
		}
	}
	text := freePorts + "streams:\n"
	for name, keys := range sources {
		text += fmt.Sprintf("  %s: {%s}\n", name, keys)
	}
	t.Setenv("SSL_CERT_FILE", certificate.File)
	config := configFile(t, text)
	daemon := startBuilt(t, "run", config)
	for round := range 2 {
		next := listen(t, daemon.natsURL(), "streamd.frames.*")
		runs := map[string]int{}
		last := map[string]int64{}
		clocked := map[string]bool{}
		deadline := time.Now().Add(time.Minute)
		for waiting := len(sources); waiting > 0; {
			message := decode(t, next().Data)
			sample := message.Samples[0]
			if !clean[crc32.ChecksumIEEE(message.Tensors["image"].Data)] || time.Now().After(deadline) {
				t.Fatalf("%+v is damaged, or the runs stay short: %v", sample, runs)
			}
			const enough = 120 // MediaMTX reports its clock every 10 s
			if name := sample.Stream; runs[name] < enough {
				runs[name]++
				if sample.Index != last[name]+1 {
					runs[name] = 1
				}
				last[name] = sample.Index
				clocked[name] = sample.Camera != 0
				if runs[name] == enough {
					waiting--
				}
			}
		}
		if !clocked["tcp-h264"] || !clocked["udp-hevc"] || clocked["rtmp"] {
			t.Errorf("these have the camera's clock: %v", clocked)
		}
		if round == 0 {
			must(t, server.Process.Signal(syscall.SIGKILL))
			<-server.exited
			server = serve()
		}
	}
	daemon.terminate()
	if daemon.printed("p@ss") || daemon.printed("p%40ss") {
		t.Error("the password was logged")
	}
	startBuilt(t, "probe", "--config", config, "hls-hevc").exits(0, "hevc", "320x192", "10 frames/s", "live")
	startBuilt(t, "probe", "--config", config, "rtmp").exits(0, "h264", "every 10 frames")
	for _, wrong := range []string{
		"rtsp://viewer:wrong@" + at["rtsp"] + "/h264",
		"https://viewer:wrong@" + at["hls"] + "/h264/index.m3u8",
	} {
		startBuilt(t, "probe", wrong).exits(1, "refused the username or password")
	}
	startBuilt(t, "probe", "rtsp://viewer:p%40ss%23+@"+at["rtsp"]+"/nosuch").exits(1, "no stream at this path")
}
