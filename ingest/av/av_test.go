package av

import (
	"reflect"
	"strings"
	"testing"

	"github.com/asticode/go-astiav"
)

func TestAstiavsWrappersAreOneCPointer(t *testing.T) {
	for want, wrapper := range map[string]reflect.Type{
		"AVPacket":          reflect.TypeFor[astiav.Packet](),
		"AVFormatContext":   reflect.TypeFor[astiav.FormatContext](),
		"AVCodecParameters": reflect.TypeFor[astiav.CodecParameters](),
		"AVDictionary":      reflect.TypeFor[astiav.Dictionary](),
	} {
		field := wrapper.Field(0).Type
		if wrapper.NumField() != 1 || field.Kind() != reflect.Pointer || !strings.HasSuffix(field.Elem().Name(), want) {
			t.Errorf("%s has %d fields, and the first is a %s", wrapper, wrapper.NumField(), field)
		}
	}
}

func TestAPacketsDataIsNotCopied(t *testing.T) {
	p := NewPacket("h264", []byte{1, 2, 3})
	defer p.Free()
	if &p.Data()[0] != &p.Data()[0] { //nolint:staticcheck // a copy would differ
		t.Error("each call gives other memory")
	}
}
