package mjpeg

import (
	"bytes"
	"errors"
	"image"
	"image/jpeg"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/streamd-io/streamd/test/testmedia"
)

func noise(seed uint64) []byte {
	picture := image.NewRGBA(image.Rect(0, 0, 32, 32))
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(picture.Pix)
	var coded bytes.Buffer
	_ = jpeg.Encode(&coded, picture, nil)
	return coded.Bytes()
}

func scanAll(from io.Reader) (whole [][]byte, cut int, err error) {
	var s Scanner
	for s.Reset(from, 0); ; {
		picture, err := s.Next()
		switch {
		case err != nil:
			return whole, cut, err
		case picture.Cut:
			cut++
		default:
			whole = append(whole, bytes.Clone(picture.Data))
		}
	}
}

// asSent returns a picture with the changes that a dialect makes within it.
func asSent(d testmedia.Dialect, picture []byte) []byte {
	d.Bare, d.Trailer = true, ""
	return d.Frame(picture)
}

func TestEveryMixOfDialectsGivesEachPicture(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		quirks := slices.DeleteFunc(slices.Clone(testmedia.WebQuirks), func(testmedia.WebQuirk) bool {
			return random.IntN(4) > 0
		})
		d := testmedia.NewDialect(quirks...)
		var stream []byte
		var want [][]byte
		for n := range uint64(4) {
			stream, want = append(stream, d.Frame(noise(n))...), append(want, asSent(*d, noise(n)))
		}
		for _, from := range []io.Reader{bytes.NewReader(stream), iotest.OneByteReader(bytes.NewReader(stream))} {
			if whole, cut, _ := scanAll(from); cut > 0 || !slices.EqualFunc(whole, want, bytes.Equal) {
				t.Fatalf("%+v gives %d whole and %d cut", d, len(whole), cut)
			}
		}
	}
}

func TestAPictureCutAnywhereCostsOnlyItself(t *testing.T) {
	d := testmedia.NewDialect()
	d.Thumbnail = true
	first, second, third := asSent(*d, noise(1)), asSent(*d, noise(2)), asSent(*d, noise(3))
	d.Thumbnail = false
	for kept := 4; kept < len(second); kept++ {
		stream := slices.Concat(d.Frame(first), d.Frame(second[:kept]), d.Frame(third), d.Frame(first))
		whole, cut, _ := scanAll(bytes.NewReader(stream))
		if cut == 0 || !slices.EqualFunc(whole, [][]byte{first, third, first}, bytes.Equal) {
			t.Errorf("cut at %d of %d, it gives %d whole and %d cut", kept, len(second), len(whole), cut)
		}
	}
}

func TestACameraThatSendsNoEndMarkers(t *testing.T) {
	for _, length := range []string{"Content-Length: %d", ""} {
		d := testmedia.NewDialect()
		d.NoEnd, d.PartLength = true, length
		stream := slices.Concat(d.Frame(noise(1)), d.Frame(noise(2)), d.Frame(noise(3)))
		want := [][]byte{asSent(*d, noise(1)), asSent(*d, noise(2)), asSent(*d, noise(3))}
		if length == "" { // nothing shows that the last is whole
			want = want[:2]
		}
		whole, _, _ := scanAll(iotest.OneByteReader(bytes.NewReader(stream)))
		if !slices.EqualFunc(whole, want, bytes.Equal) {
			t.Errorf("with %q, %d are whole", length, len(whole))
		}
	}
}

type endless byte

func (e endless) Read(to []byte) (int, error) {
	return copy(to, bytes.Repeat([]byte{byte(e)}, len(to))), nil
}

func TestAnEndlessPictureIsRefused(t *testing.T) {
	_, _, err := scanAll(io.MultiReader(bytes.NewReader(noise(1)[:700]), endless(1)))
	if !errors.Is(err, errTooLarge) {
		t.Error(err)
	}
}

func TestSniff(t *testing.T) {
	for head, want := range map[string]Form{
		"": Undecided, "\xff\xd8": Undecided, "--a\r\nb: c": Undecided, "\xff\xd8\xff": Bare,
		"\r\n--a\n\n\xff\xd8\xff\xe0": Multipart, "#EXTM3U": Other, "G@\x00": Other, "\xff\xf1": Other,
	} {
		if got := Sniff([]byte(head)); got != want {
			t.Errorf("%q is %d, want %d", head, got, want)
		}
	}
}

func FuzzScanner(f *testing.F) {
	const tiny = "\xff\xd8\xff\xe0\x00\x03a\xff\xda\x00\x02b\xff\x00c"
	f.Add("--a\r\nContent-Length: 15\r\n\r\n" + tiny + "\r\n--a\r\nContent-Length: 15\r\n\r\n" + tiny)
	f.Add(tiny + "\xff\xd9" + tiny[:9] + tiny + "\xff\xd9")
	f.Fuzz(func(t *testing.T, stream string) {
		Sniff([]byte(stream))
		for _, from := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			whole, cut, err := scanAll(from)
			if !errors.Is(err, io.EOF) || len(whole)+cut > strings.Count(stream, "\xff\xd8") {
				t.Fatalf("%d whole, %d cut, and %v", len(whole), cut, err)
			}
			for _, picture := range whole {
				if !strings.Contains(stream, string(picture)) {
					t.Fatalf("%q was not sent", picture)
				}
			}
		}
	})
}
