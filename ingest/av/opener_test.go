package av

import (
	"reflect"
	"strings"
	"testing"

	"github.com/asticode/go-astiav"
)

func TestTheWrappersThatTheOpenerReachesIntoBeginWithTheirCPointer(t *testing.T) {
	for want, wrapper := range map[string]reflect.Type{
		"AVIOInterruptCB": reflect.TypeFor[astiav.IOInterrupter](),
		"AVInputFormat":   reflect.TypeFor[astiav.InputFormat](),
	} {
		field := wrapper.Field(0).Type
		if field.Kind() != reflect.Pointer || !strings.HasSuffix(field.Elem().Name(), want) {
			t.Errorf("%s begins with a %s", wrapper, field)
		}
	}
}
