package main

import (
	"bytes"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bluenviron/gortsplib/v5"
	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/bluenviron/gortsplib/v5/pkg/description"
	"github.com/bluenviron/gortsplib/v5/pkg/format"
)

// site is loopback RTSP cameras that each play an H.264 clip in laps, from when they get their viewer. Unlike
// testmedia's they keep time by themselves, and are out of step with each other, as real ones are.
type site struct {
	cameras []*camera
	urls    []string
	rate    int
}

type camera struct {
	stream *gortsplib.ServerStream
	play   func()
	sent   atomic.Int64
	sentAt [lap]atomic.Int64 // when each frame of the clip was last sent, in nanoseconds
}

// footage is frames, each of which is a list of NAL units.
type footage [][][]byte

func (c clip) footage(sc *scope) (frames footage) {
	for _, frame := range c.coded(sc) {
		units := bytes.Split(frame, []byte{0, 0, 1})[2:] // without the delimiter
		for i := range units {
			units[i] = bytes.TrimRight(units[i], "\x00")
		}
		frames = append(frames, units)
	}
	return frames
}

func newSite(sc *scope, c clip, rate, count int) *site {
	return newSiteOf(sc, rate, slices.Repeat([]footage{c.footage(sc)}, count))
}

// newSiteOf has a camera for each footage.
func newSiteOf(sc *scope, rate int, all []footage) *site {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	sc.must(err)
	s := &site{rate: rate}
	server := &gortsplib.Server{Handler: s, RTSPAddress: listener.Addr().String(), WriteQueueSize: 1 << 12,
		Listen: func(string, string) (net.Listener, error) { return listener, nil }}
	sc.must(server.Start())
	var playing sync.WaitGroup
	sc.Cleanup(func() {
		playing.Wait()
		server.Close()
	})
	for i, units := range all {
		video := &format.H264{PayloadTyp: 96, PacketizationMode: 1, SPS: units[0][0], PPS: units[0][1]}
		media := &description.Media{Type: description.MediaTypeVideo, Formats: []format.Format{video}}
		session := &description.Session{Medias: []*description.Media{media}}
		cam := &camera{stream: &gortsplib.ServerStream{Server: server, Desc: session}}
		sc.must(cam.stream.Initialize())
		_, phase := math.Modf(float64(i) * math.Phi)
		delay := time.Duration((0.1 + phase) * float64(time.Second))
		cam.play = sync.OnceFunc(func() {
			playing.Go(func() { cam.film(sc, units, rate, time.Now().Add(delay)) })
		})
		s.cameras = append(s.cameras, cam)
		s.urls = append(s.urls, fmt.Sprintf("rtsp://%s/%d", listener.Addr(), i))
	}
	return s
}

func (c *camera) film(sc *scope, units footage, rate int, start time.Time) {
	defer c.stream.Close()
	media := c.stream.Desc.Medias[0]
	encoder, _ := media.Formats[0].(*format.H264).CreateEncoder()
	for n := 0; ; n++ {
		packets, err := encoder.Encode(slices.Clone(units[n%len(units)]))
		if err != nil {
			sc.fail(err.Error())
		}
		select {
		case <-sc.ctx.Done():
			return
		case <-time.After(time.Until(start.Add(time.Duration(n) * time.Second / time.Duration(rate)))):
		}
		c.sentAt[n%lap].Store(time.Now().UnixNano())
		c.sent.Add(1)
		for _, packet := range packets {
			packet.Timestamp = uint32(n * 90000 / rate)
			_ = c.stream.WritePacketRTP(media, packet) // what a slow viewer loses shows in its count
		}
	}
}

var _ interface {
	gortsplib.ServerHandlerOnDescribe
	gortsplib.ServerHandlerOnSetup
	gortsplib.ServerHandlerOnPlay
} = (*site)(nil)

func (s *site) camera(path string) *camera {
	number, _ := strconv.Atoi(strings.Trim(path, "/"))
	return s.cameras[number]
}

func (s *site) OnDescribe(ctx *gortsplib.ServerHandlerOnDescribeCtx) (*base.Response, *gortsplib.ServerStream, error) {
	return &base.Response{StatusCode: base.StatusOK}, s.camera(ctx.Path).stream, nil
}

func (s *site) OnSetup(ctx *gortsplib.ServerHandlerOnSetupCtx) (*base.Response, *gortsplib.ServerStream, error) {
	return &base.Response{StatusCode: base.StatusOK}, s.camera(ctx.Path).stream, nil
}

func (s *site) OnPlay(ctx *gortsplib.ServerHandlerOnPlayCtx) (*base.Response, error) {
	s.camera(ctx.Path).play()
	return &base.Response{StatusCode: base.StatusOK}, nil
}

// OnStreamWriteError keeps the server from logging each packet that a slow viewer loses.
func (*site) OnStreamWriteError(*gortsplib.ServerHandlerOnStreamWriteErrorCtx) {}
