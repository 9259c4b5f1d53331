package ingest

import (
	"maps"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
)

// PictureSettings are the keys that streams and datasets share, for what is done to a frame before the first stage.
type PictureSettings struct {
	Rotate      bool `key:"rotate" doc:"Turns frames upright, as the video says. With false they stay as stored."`
	Deinterlace bool `key:"deinterlace" doc:"Makes each frame that is marked as interlaced a progressive one. Every frame is then decoded, whatever fps says."`
	ToneMap     bool `key:"tone_map" doc:"Converts HDR video (HLG or PQ) to standard range and BT.709 colours."`
}

// DefaultPictureSettings do as training loaders do.
var DefaultPictureSettings = PictureSettings{Rotate: true}

// Picture returns them as Options takes them.
func (s PictureSettings) Picture() av.PictureOptions {
	return av.PictureOptions{AsStored: !s.Rotate, Deinterlace: s.Deinterlace, ToneMap: s.ToneMap}
}

// Settings are the keys of a source beside its URL.
type Settings struct {
	Username      string            `key:"username" doc:"The login for the source."`
	Password      string            `key:"password" doc:"Its password."`
	PasswordFile  string            `key:"password_file" doc:"Instead of password: a file that holds it, read for each connection."`
	Live          *bool             `key:"live" doc:"Whether the source is a camera, where the guess from its URL and its answer is wrong."`
	Pace          bool              `key:"pace" doc:"Plays a file at its own speed. With false, it goes as fast as its slowest reader."`
	Loop          bool              `key:"loop" doc:"Starts a file again at its end."`
	KeyframesOnly bool              `key:"keyframes_only" doc:"Decodes only keyframes, which costs a fraction of decoding all."`
	DecodeAll     bool              `key:"decode_all" doc:"Decodes even the frames that fps leaves out and no other needs, which finds damage in them."`
	Track         *int              `key:"track" range:"0 1000" doc:"The video track, counted from 0. Without it, the main one."`
	PixelAspect   string            `key:"pixel_aspect" doc:"stored leaves pixels as they are. tag, or a pixel's width to its height such as 2:1, makes them square."`
	Damaged       string            `key:"damaged" enum:"drop publish" doc:"What becomes of a camera's damaged frames. Published ones are marked."`
	RTSPTransport string            `key:"rtsp_transport" enum:"auto tcp udp" doc:"auto tries TCP, then UDP."`
	RTSPClient    string            `key:"rtsp_client" enum:"auto streamd ffmpeg" doc:"auto changes to FFmpeg's client where ours gets no clean picture. That one delays each frame until the next."`
	TLSVerify     bool              `key:"tls_verify" doc:"Checks the source's certificate."`
	StallTimeout  time.Duration     `key:"stall_timeout" doc:"How long a remote source may send no video."`
	StartTimeout  time.Duration     `key:"start_timeout" doc:"How long it may take to connect and give a clean picture. Without it, three times stall_timeout."`
	Decoder       string            `key:"decoder" enum:"auto cpu nvdec" doc:"auto uses NVDEC where the stages run on a GPU that can decode the video."`
	FFmpegOptions map[string]string `key:"ffmpeg_options" doc:"Input and decoder options of FFmpeg's, by name. f names a format."`
	PictureSettings

	// OptionFiles has the paths at which the files of FFmpegOptions were found. It is apart from them, since they go
	// into a stored digest that must not depend on where a node keeps its config.
	OptionFiles map[string]string `json:"-"`
}

// FileOptions are the FFmpegOptions that name a file.
var FileOptions = []string{"ca_file", "cafile", "cert_file", "key_file"}

// The values of Settings.RTSPClient.
const (
	ClientAuto   = "auto"
	ClientOwn    = "streamd"
	ClientFFmpeg = "ffmpeg"
)

// The values of Settings.Decoder.
const (
	DecoderAuto  = "auto"
	DecoderCPU   = "cpu"
	DecoderNVDEC = "nvdec"
)

// DefaultSettings are those of a source that sets nothing.
var DefaultSettings = Settings{
	Pace: true, PixelAspect: "stored", Damaged: "drop", RTSPTransport: "auto", RTSPClient: ClientAuto,
	TLSVerify: true, StallTimeout: 10 * time.Second, Decoder: DecoderAuto, PictureSettings: DefaultPictureSettings,
}

// Options returns how a source with these settings is read.
func (s *Settings) Options(source string) Options {
	ffmpeg := maps.Clone(s.FFmpegOptions)
	maps.Copy(ffmpeg, s.OptionFiles)
	return Options{
		Source: source, Username: s.Username, Password: s.Password, PasswordFile: s.PasswordFile,
		RTSPTransport: s.RTSPTransport, RTSPClient: s.RTSPClient, SkipTLSVerify: !s.TLSVerify,
		FFmpeg: ffmpeg, Track: s.Track, StallTimeout: s.StallTimeout, StartTimeout: s.StartTimeout,
		Live: s.Live, Pace: s.Pace, Loop: s.Loop, KeepDamaged: s.Damaged == "publish", KeyframesOnly: s.KeyframesOnly,
		Picture: s.Picture(),
	}
}
