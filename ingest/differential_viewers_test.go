package ingest_test

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// Each connection gets the counted frames once, and then the footage's last GOP for ever. So the viewers are compared
// on the same frames, however long either takes, and a frame of that GOP says that counting is over.
const countedFrames = testmedia.CameraFrames - 10

// anotherChance is when a connection that has fallen short is cut, since a busy machine may lose datagrams.
// It leaves streamd the time to try every route.
const anotherChance = 40 * time.Second

// score is what a viewer has made of one connection.
type score struct {
	whole     [countedFrames]bool
	hasPlayed bool // any frame was whole
	isOver    bool
	last      int
}

func (s *score) add(number int) {
	s.hasPlayed, s.isOver, s.last = true, s.isOver || number >= countedFrames, number
	if number < countedFrames {
		s.whole[number] = true
	}
}

func (s score) count() int { return strings.Count(s.String(), "#") }

func (s score) matches(other score) bool {
	return s.count() >= other.count() && (s.hasPlayed || !other.hasPlayed) && (s.isOver || !other.isOver)
}

// String draws the frames, with # for a whole one.
func (s score) String() string {
	text := []byte(strings.Repeat(".", countedFrames))
	for i, isWhole := range s.whole {
		if isWhole {
			text[i] = '#'
		}
	}
	return string(text) + map[bool]string{true: " and on"}[s.isOver]
}

// ffmpegChecksums runs the ffmpeg program, with no option for the input, until see returns false or ctx ends.
func ffmpegChecksums(ctx context.Context, t *testing.T, source string, see func(sum uint32) bool) {
	const output = "-map 0:v:0 -fps_mode passthrough -noautoscale -flush_packets 1 -f framehash -hash crc32 -"
	arguments := append([]string{"-nostdin", "-v", "quiet", "-i", source}, strings.Fields(output)...)
	command := exec.CommandContext(ctx, "ffmpeg", arguments...)
	out, err := command.StdoutPipe()
	Must(t, err)
	Must(t, command.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		const sumColumn = 5
		columns := strings.Split(lines.Text(), ",")
		if len(columns) <= sumColumn || strings.HasPrefix(columns[0], "#") {
			continue
		}
		if sum, _ := strconv.ParseUint(strings.TrimSpace(columns[sumColumn]), 16, 32); !see(uint32(sum)) {
			break
		}
	}
	_ = command.Process.Kill()
	_ = command.Wait()
}

// subject is a camera that runs by itself.
type subject struct {
	url, username, password string
	link                    *testmedia.Link
	clean                   map[uint32]int // the number of each frame of its footage
}

// viewWithFFmpeg can only come out too low if it runs out of patience.
func (s subject) viewWithFFmpeg(t *testing.T, patience time.Duration) (got score) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	source := s.url
	if s.username != "" {
		source = strings.Replace(source, "://", "://"+url.UserPassword(s.username, s.password).String()+"@", 1)
	}
	frames := 0
	ffmpegChecksums(ctx, t, source, func(sum uint32) bool {
		if number, isWhole := s.clean[sum]; isWhole {
			got.add(number)
		}
		frames++
		return !got.isOver && frames < 2*testmedia.CameraFrames
	})
	return got
}

// outcome is what streamd has made of a camera.
type outcome struct {
	best     score
	byFFmpeg error // why FFmpeg's client was playing
	wrong    int   // frames that are neither whole nor marked
	cause    error // that the last connection ended for
}

// viewWithStreamd reconnects as the daemon would, and ends as soon as one connection has scored what is wanted.
// So streamd is free to change its client first, and a slow machine only takes longer.
func (s subject) viewWithStreamd(t *testing.T, want score, patience time.Duration) (got outcome) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	source, err := ingest.New(Options{
		Source: s.url, Username: s.username, Password: s.password, Log: slog.New(slog.DiscardHandler),
		OnClient: func(because error) { got.byFFmpeg = because },
	})
	Must(t, err)
	var current score
	see := func(frame *tensor.Frame, _ float64) {
		defer frame.Release()
		switch number, isWhole := s.clean[Checksum(frame)]; {
		case frame.Damaged:
		case !isWhole:
			got.wrong++
		case number < min(current.last, countedFrames): // it has connected by another route
			current = score{}
			fallthrough
		default:
			current.add(number)
		}
		if current.count() >= got.best.count() {
			got.best = current
		}
		if got.wrong > 0 || current.isOver && current.matches(want) {
			cancel()
		}
	}
	for ctx.Err() == nil && ingest.Reason(got.cause) != failure.Unauthorized {
		current = score{}
		another := time.AfterFunc(anotherChance, s.link.Disconnect)
		if err := source.Run(ctx, see); ctx.Err() == nil {
			got.cause = err
			time.Sleep(200 * time.Millisecond)
		}
		another.Stop()
	}
	return got
}

func (o outcome) String() string {
	return fmt.Sprintf("%s (FFmpeg's client because: %v; last failure: %v)", o.best, o.byFFmpeg, o.cause)
}
