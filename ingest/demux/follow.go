package demux

import (
	"bytes"
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
)

const (
	sniffedBytes = 256 << 10
	// knownPackets at its start tell one recording from another, even if both begin with the same title.
	knownPackets = 1000
)

var (
	// A recorder appends to these. A playlist or a picture is written anew instead.
	appendedFormats = strings.Fields("matroska mov flv avi nut ogg ivf asf mxf obu yuv4mpegpipe")
	// So it does to these, in which only the start of the next frame shows that one is whole.
	unframedFormats = strings.Fields("mpegts mpeg h264 hevc m4v mpegvideo mjpeg")
)

// Follower remembers how much of a growing file has been played, from one opening to the next.
// It knows a recording by its packets and not by its inode, since a longer copy may be put in its place.
type Follower struct {
	patience time.Duration

	sums     []uint32    // of the first packets
	played   int64       // packets
	keyframe int64       // the number of the last among them
	finished fs.FileInfo // the file as it was when it had stopped growing
}

// NewFollower returns one that gives up on a silent writer before stallTimeout is over, so that the frames that the
// demuxer and the decoder still hold come out.
func NewFollower(stallTimeout time.Duration) *Follower {
	return &Follower{patience: stallTimeout * 3 / 4}
}

// following is one opening of a followed file.
type following struct {
	*Follower
	file    *growingFile // nil for an MP4 that has an index, and so cannot grow
	info    fs.FileInfo
	packets int64
	join    joining
}

func (d *Demuxer) isFollowing() bool { return d.following != nil }

// follow returns nil for a format that is not appended to.
func (d *Demuxer) follow(file *os.File, options map[string]string) (io.ReadCloser, error) {
	f := d.options.Local.Follower
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if old := f.finished; os.SameFile(old, info) && old.Size() == info.Size() && old.ModTime().Equal(info.ModTime()) {
		return nil, errNotGrowing
	}
	head := make([]byte, sniffedBytes)
	n, _ := file.ReadAt(head, 0)
	format, _, _ := strings.Cut(cmp.Or(options[av.FormatOption], av.Sniff(file.Name(), head[:n])), ",")
	if !slices.Contains(appendedFormats, format) && !slices.Contains(unframedFormats, format) {
		return nil, nil
	}
	d.following = &following{Follower: f, info: info, join: joining{isOver: d.options.Lossless, lastDTS: av.NoTime}}
	options[av.FormatOption] = format
	if format == "mov" && !bytes.Contains(head, []byte("mvex")) {
		return filePart{io.NewSectionReader(file, 0, info.Size()), file}, nil
	}
	d.following.file = &growingFile{ctx: d.ctx, file: file, patience: f.patience, info: info, changed: time.Now()}
	d.following.join.awaitGrowth(d.following.file)
	return d.following.file, nil
}

// readFollowed is Read for a followed file. It leaves out what an earlier opening has played.
func (d *Demuxer) readFollowed() (*av.Packet, error) {
	f := d.following
	for {
		p, err := d.readMarked()
		if err != nil {
			return nil, f.stop(err)
		}
		if d.mayBeHalfWritten(p) { // it is read again if the file grows
			p.Free()
			continue
		}
		f.join.measure(p, d.track)
		number, err := f.count(p)
		switch {
		case err != nil:
			p.Free()
			return nil, err
		case number < f.keyframe:
			d.leaveOut(p)
			continue
		case number < f.played: // the next frames refer to it
			p.Mark(av.Hidden)
			return p, nil
		}
		f.played++
		if p.Is(av.Key) {
			f.keyframe = number
		}
		if f.join.admits(p, f.file) {
			return p, nil
		}
		d.leaveOut(p)
	}
}

// leaveOut frees a packet that is not played. An orientation message in it still turns those that are.
func (d *Demuxer) leaveOut(p *av.Packet) {
	d.track.Orient(p)
	p.Free()
}

// count returns a packet's number. It fails if that shows the file to be another recording than the one played.
func (f *following) count(p *av.Packet) (number int64, err error) {
	number = f.packets
	f.packets++
	if number >= knownPackets {
		return number, nil
	}
	switch sum := crc32.ChecksumIEEE(p.Data()); {
	case number == int64(len(f.sums)):
		f.sums = append(f.sums, sum)
	case sum == f.sums[number]:
	case number == 0:
		*f.Follower = Follower{patience: f.patience, sums: []uint32{sum}}
	default: // its first packets have been left out, so it must be opened again
		*f.Follower = Follower{patience: f.patience}
		return number, errReplaced
	}
	return number, nil
}

// mayBeHalfWritten reports whether a packet is the last, and nothing shows that the writer has finished it.
func (d *Demuxer) mayBeHalfWritten(p *av.Packet) bool {
	file := d.following.file
	if file == nil || file.end == nil {
		return false
	}
	if _, err := d.Peek(0); err == nil {
		return false
	}
	if d.container.Name == "mpegts" && file.endsWithWholeFrame(d.stream.ID()) {
		return false
	}
	return p.Is(av.Corrupt) || slices.Contains(unframedFormats, d.container.Name)
}

// stop returns why the reading has ended.
func (f *following) stop(err error) error {
	switch {
	case f.file == nil && errors.Is(err, io.EOF):
		f.finished, err = f.info, errNotGrowing
	case f.file != nil && (errors.Is(err, errNotGrowing) || errors.Is(err, io.EOF)):
		f.finished, err = f.file.info, errNotGrowing
	}
	return err
}
