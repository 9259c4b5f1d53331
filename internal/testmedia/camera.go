package testmedia

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bluenviron/gortsplib/v5"
	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/bluenviron/gortsplib/v5/pkg/description"
	"github.com/bluenviron/gortsplib/v5/pkg/format"
	"github.com/bluenviron/gortsplib/v5/pkg/liberrors"
	"github.com/bluenviron/mediacommon/v2/pkg/codecs/h264"
	"github.com/pion/rtp"
)

// A camera has this many numbered frames, ten to a second, with a keyframe every ten.
const (
	CameraFrames = 50
	ticksAFrame  = 9000
)

// Camera is an RTSP server that sends frames when it is told to.
type Camera struct {
	Codec              string // h264 (if empty), hevc or mjpeg
	Username, Password string
	RefuseTCP          bool
	URL                string // set by Start

	t       testing.TB
	server  *gortsplib.Server
	stream  *gortsplib.ServerStream
	frames  [][]byte
	encode  func([]byte) ([]*rtp.Packet, error)
	viewers chan *gortsplib.ServerConn
	mutex   sync.Mutex // keeps requests out until the stream exists
}

// Start serves the camera on a free port until the test ends.
func (c *Camera) Start(t testing.TB) *Camera {
	t.Helper()
	c.t, c.viewers = t, make(chan *gortsplib.ServerConn, 64)
	media := &description.Media{Type: description.MediaTypeVideo, Formats: []format.Format{c.prepare()}}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	// UDP needs two neighbouring ports, which only trying can find.
	for port := 20000 + 2*rand.IntN(5000); ; port += 2 {
		c.server = &gortsplib.Server{
			Handler: handler{c}, RTSPAddress: "127.0.0.1:0",
			UDPRTPAddress: fmt.Sprint("127.0.0.1:", port), UDPRTCPAddress: fmt.Sprint("127.0.0.1:", port+1),
		}
		err := c.server.Start()
		if err == nil {
			break
		}
		if port > 32000 {
			t.Fatal(err)
		}
	}
	t.Cleanup(c.server.Close)
	c.stream = &gortsplib.ServerStream{Server: c.server, Desc: &description.Session{Medias: []*description.Media{media}}}
	c.check(c.stream.Initialize())
	t.Cleanup(c.stream.Close)
	c.URL = "rtsp://" + c.server.NetListener().Addr().String() + "/main"
	return c
}

func (c *Camera) check(err error) {
	if err != nil {
		c.t.Fatal(err)
	}
}

// prepare encodes the frames. The description has no parameter sets, like that of many cameras.
func (c *Camera) prepare() format.Format {
	input := "-f lavfi -i " + Numbered(CameraFrames, 10)
	splitting := func(encode func([][]byte) ([]*rtp.Packet, error)) func([]byte) ([]*rtp.Packet, error) {
		return func(frame []byte) ([]*rtp.Packet, error) {
			var units h264.AnnexB
			c.check(units.Unmarshal(frame))
			return encode(units)
		}
	}
	switch c.Codec {
	case "hevc":
		offered := &format.H265{PayloadTyp: 96}
		encoder, err := offered.CreateEncoder()
		c.check(err)
		c.encode = splitting(encoder.Encode)
		c.load(FFmpeg(c.t, "camera.hevc", input+" -c:v libx265 -x265-params log-level=none:qp=1:keyint=10:scenecut=0:bframes=0:open-gop=0"))
		return offered
	case "mjpeg":
		offered := &format.MJPEG{}
		encoder, err := offered.CreateEncoder()
		c.check(err)
		c.encode = encoder.Encode
		c.load(FFmpeg(c.t, "camera.mjpeg", input+" -pix_fmt yuvj420p -q:v 1 -huffman default -force_duplicated_matrix 1"))
		return offered
	default:
		offered := &format.H264{PayloadTyp: 96, PacketizationMode: 1}
		encoder, err := offered.CreateEncoder()
		c.check(err)
		c.encode = splitting(encoder.Encode)
		c.load(FFmpeg(c.t, "camera.h264", input+H264+" -bf 0"))
		return offered
	}
}

// load cuts a raw stream into its frames.
func (c *Camera) load(path string) {
	data, err := os.ReadFile(path)
	c.check(err)
	sizes, err := exec.Command("ffprobe", "-v", "error", "-show_entries", "packet=size", "-of", "csv=p=0", path).Output()
	c.check(err)
	for field := range strings.FieldsSeq(string(sizes)) {
		size, err := strconv.Atoi(field)
		c.check(err)
		c.frames, data = append(c.frames, data[:size]), data[size:]
	}
}

// Viewer waits until a client plays the stream, and returns the function that cuts it off.
func (c *Camera) Viewer() (disconnect func()) {
	c.t.Helper()
	select {
	case conn := <-c.viewers:
		return conn.Close
	case <-time.After(time.Minute):
		c.t.Fatal("no client has played the stream")
		return nil
	}
}

// Send sends the frames from first to last, except that the network loses those listed.
func (c *Camera) Send(first, last int, lost ...int) {
	for n := first; n <= last; n++ {
		packets, err := c.encode(bytes.Clone(c.frames[n%CameraFrames]))
		c.check(err)
		for _, packet := range packets {
			if packet.Timestamp = uint32(n * ticksAFrame); !slices.Contains(lost, n) {
				c.check(c.stream.WritePacketRTP(c.stream.Desc.Medias[0], packet))
			}
		}
	}
}

type handler struct{ *Camera }

func (h handler) OnDescribe(ctx *gortsplib.ServerHandlerOnDescribeCtx) (*base.Response, *gortsplib.ServerStream, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.Username != "" && !ctx.Conn.VerifyCredentials(ctx.Request, h.Username, h.Password) {
		return &base.Response{StatusCode: base.StatusUnauthorized}, nil, liberrors.ErrServerAuth{}
	}
	if ctx.Path != "/main" {
		return &base.Response{StatusCode: base.StatusNotFound}, nil, nil
	}
	return &base.Response{StatusCode: base.StatusOK}, h.stream, nil
}

func (h handler) OnSetup(ctx *gortsplib.ServerHandlerOnSetupCtx) (*base.Response, *gortsplib.ServerStream, error) {
	if h.RefuseTCP && ctx.Transport.Protocol == gortsplib.ProtocolTCP {
		return &base.Response{StatusCode: base.StatusUnsupportedTransport}, nil, nil
	}
	return &base.Response{StatusCode: base.StatusOK}, h.stream, nil
}

func (handler) OnPlay(*gortsplib.ServerHandlerOnPlayCtx) (*base.Response, error) {
	return &base.Response{StatusCode: base.StatusOK}, nil
}

// OnResponse comes after the server has added the reader, which OnPlay does not.
func (h handler) OnResponse(conn *gortsplib.ServerConn, response *base.Response) {
	if conn.UserData() == base.Play && response.StatusCode == base.StatusOK {
		h.viewers <- conn
	}
}

func (handler) OnRequest(conn *gortsplib.ServerConn, request *base.Request) {
	conn.SetUserData(request.Method)
}
