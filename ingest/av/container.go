package av

// #include "opener.h"
import "C"

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/ingest/failure"
)

// Container is a file or stream that FFmpeg demuxes.
type Container struct {
	Name string // the demuxer's, once it is open

	format      astiav.FormatContext
	opener      *C.Opener
	interrupter *astiav.IOInterrupter // C points into it, so it must outlive the format
	unwatch     func() bool
	reader      reader
	codecID     astiav.CodecID // of the last packet
	codec       string
	grids       map[int]*grid // by the stream that stands for each
}

// NewContainer returns one that gives up waiting once ctx has ended. It must be closed, whether it opens or not.
func NewContainer(ctx context.Context) *Container {
	c := &Container{opener: (*C.Opener)(C.av_mallocz(C.sizeof_Opener)), interrupter: astiav.NewIOInterrupter()}
	c.unwatch = context.AfterFunc(ctx, c.interrupter.Interrupt)
	return c
}

func (c *Container) c() *C.AVFormatContext { return *inner[C.AVFormatContext](&c.format) }

var proxyOptions = []string{"http_proxy", "tls_verify"}

// Open reads the header, and returns the options that it had no use for. With polls, Read gives ErrAgain at once.
func (c *Container) Open(target string, options map[string]string, polls bool) (unused map[string]string, err error) {
	demuxer := astiav.FindInputFormat(options[FormatOption])
	if demuxer == nil && options[FormatOption] != "" {
		return nil, failure.New(failure.BadOption,
			"the option f names no format that this FFmpeg reads; `ffmpeg -demuxers` lists them")
	}
	options, proxy := maps.Clone(options), maps.Clone(options)
	delete(options, FormatOption)
	maps.DeleteFunc(proxy, func(name, _ string) bool { return !slices.Contains(proxyOptions, name) })
	c.opener.options = cDictionary(proxy)

	// AllocFormatContext enters it in a global map, where it would stay if opening failed.
	*inner[C.AVFormatContext](&c.format) = C.avformat_alloc_context()
	c.format.SetIOInterrupter(c.interrupter)
	C.streamd_install_opener(c.c(), c.opener)
	if c.reader.context != nil {
		c.format.SetPb(c.reader.context)
	}
	if polls {
		c.format.SetFlags(c.format.Flags().Add(astiav.FormatContextFlagNonblock))
	}
	unused, err = withOptions(options, func(d *astiav.Dictionary) error { return c.format.OpenInput(target, demuxer, d) })
	if err == nil {
		c.Name = c.format.InputFormat().Name()
		err = c.findGrids()
	}
	return unused, c.reader.blame(err)
}

// Close frees all.
func (c *Container) Close() {
	c.format.CloseInput()
	c.reader.close()
	c.unwatch()
	c.interrupter.Free()
	C.av_dict_free(&c.opener.options)
	C.av_free(unsafe.Pointer(c.opener))
}

// Examine reads on until the streams are known. That holds a camera's first frames back, so it can be hurried.
func (c *Container) Examine(hurried bool) error {
	if len(c.grids) > 0 && c.IsHEIF() { // the header says all, and FFmpeg would decode every tile
		return nil
	}
	if format := c.c(); hurried && format.max_analyze_duration == 0 {
		format.max_analyze_duration = C.AV_TIME_BASE
		format.fps_probe_size = 0
	}
	streams := c.Streams()
	if len(streams) == 1 { // a raw frame would be read whole
		if err := failure.CheckSize(streams[0].Size()); err != nil {
			return err
		}
	}
	// FFmpeg takes a dictionary for each stream, and astiav's FindStreamInfo passes only one.
	limits := make([]*C.AVDictionary, len(streams)+1)
	for i := range limits {
		limits[i] = cDictionary(map[string]string{"max_pixels": strconv.Itoa(failure.MaxPixels)})
		defer C.av_dict_free(&limits[i])
	}
	return c.reader.blame(errorOf(C.avformat_find_stream_info(c.c(), &limits[0])))
}

// Read returns the next packet of any stream that is not discarded.
func (c *Container) Read() (*Packet, error) {
	p := &Packet{Packet: *astiav.AllocPacket()}
	err := c.format.ReadFrame(&p.Packet)
	if err == nil && strings.Contains(c.Name, "v4l2") { // the device's own buffers vanish when it closes
		err = p.detach()
	}
	if err != nil {
		p.Free()
		return nil, c.reader.blame(err)
	}
	stream := unsafe.Slice(c.c().streams, c.format.NbStreams())[p.StreamIndex()] // Streams would allocate
	if id := astiav.CodecID(stream.codecpar.codec_id); id != c.codecID || c.codec == "" {
		c.codecID, c.codec = id, id.Name()
	}
	p.Codec, p.Arrival = c.codec, time.Now()
	if start := int64(c.c().start_time_realtime); c.Name == "rtsp" && start > 0 && p.Pts() != NoTime {
		timeBase := astiav.NewRational(int(stream.time_base.num), int(stream.time_base.den))
		p.CameraTime = time.UnixMicro(start + astiav.RescaleQ(p.Pts(), timeBase, astiav.TimeBaseQ))
	}
	if err := c.gatherTiles(p); err != nil {
		p.Free()
		return nil, err
	}
	return p, nil
}

func (c *Container) has(flag astiav.IOFormatFlag) bool {
	return c.format.InputFormat().Flags().Has(flag)
}

// HasTrueTimes reports whether a packet has the same timestamps after a seek.
func (c *Container) HasTrueTimes() bool {
	return !c.has(astiav.IOFormatFlagTsDiscont) && !c.has(astiav.IOFormatFlagNotimestamps)
}

// Jump seeks to a packet or before it, by its position where times cannot be trusted. It may land anywhere.
func (c *Container) Jump(stream int, ticks, position int64) error {
	if !c.HasTrueTimes() && !c.has(astiav.IOFormatFlagNoByteSeek) && position >= 0 {
		return c.format.SeekFrame(stream, position, astiav.NewSeekFlags(astiav.SeekFlagByte))
	}
	if ticks == NoTime {
		return ErrInvalidData
	}
	return c.format.SeekFrame(stream, ticks, astiav.NewSeekFlags(astiav.SeekFlagBackward))
}

// Answered reports whether anything has been opened.
func (c *Container) Answered() bool { return c.opener.answered != 0 }

// TakeCut reports, once, a segment's broken connection, which a playlist takes for the segment's end.
func (c *Container) TakeCut() bool { return C.streamd_take_cut(c.opener) != 0 }

// Duration is 0 if unknown.
func (c *Container) Duration() time.Duration {
	return time.Duration(max(c.format.Duration(), 0)) * time.Microsecond
}

// Size is not above 0 if unknown. astiav's Seek takes some sizes over 2 GiB for errors.
func (c *Container) Size() int64 { return int64(C.avio_seek(c.c().pb, 0, C.AVSEEK_SIZE)) }

// IsParsing reports whether a stream has a parser, which FFmpeg drops once a failed read has flushed it.
func (c *Container) IsParsing(stream int) bool {
	return C.av_stream_get_parser(unsafe.Slice(c.c().streams, c.format.NbStreams())[stream]) != nil
}

// AtEnd reports whether the last byte has been read.
func (c *Container) AtEnd() bool { return c.c().pb.eof_reached != 0 }

// Option returns the value of one of the demuxer's, or nothing.
func (c *Container) Option(name string) string {
	value, _ := c.format.PrivateData().Options().Get(name, 0)
	return value
}

// Stream is one of a container's.
type Stream struct{ *astiav.Stream }

// Streams returns those that are known so far.
func (c *Container) Streams() (streams []Stream) {
	for _, stream := range c.format.Streams() {
		streams = append(streams, Stream{stream})
	}
	return streams
}

// Keep has FFmpeg skip all streams but these.
func (c *Container) Keep(kept ...Stream) {
	for _, stream := range c.Streams() {
		stream.SetDiscard(astiav.DiscardAll)
	}
	for _, stream := range kept {
		stream.SetDiscard(astiav.DiscardDefault)
	}
}

// Describe returns what the container says of a stream.
func (c *Container) Describe(s Stream) *Track {
	t := NewTrack(s.Codec(), nil, 1)
	_ = s.CodecParameters().Copy(t.parameters) // only memory can fail it
	t.timeBase, t.pixelAspect = s.TimeBase(), s.SampleAspectRatio()
	t.FrameRate = ratio(c.format.GuessFrameRate(s.Stream, nil))
	t.Duration = c.Duration()
	t.Carrier = c.format.InputFormat().LongName()
	t.Clockless = c.Name == "mpjpeg" || c.has(astiav.IOFormatFlagNotimestamps)
	c.describeGrid(s, t)
	return t
}

// IsVideo is false for a cover picture.
func (s Stream) IsVideo() bool {
	isCover := s.DispositionFlags().Has(astiav.DispositionFlagAttachedPic)
	return s.CodecParameters().MediaType() == astiav.MediaTypeVideo && !isCover
}

// IsDefault reports whether the stream is marked as the one to play.
func (s Stream) IsDefault() bool { return s.DispositionFlags().Has(astiav.DispositionFlagDefault) }

// Size is zero if unknown.
func (s Stream) Size() (width, height int) {
	return s.CodecParameters().Width(), s.CodecParameters().Height()
}

// Codec returns its name.
func (s Stream) Codec() string { return s.CodecParameters().CodecID().Name() }

// HasHeader reports whether the container has the codec's parameters.
func (s Stream) HasHeader() bool { return len(s.CodecParameters().ExtraData()) > 0 }
