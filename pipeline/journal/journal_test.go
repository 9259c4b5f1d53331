package journal

import (
	"bytes"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFlappingStreamLogsLittleAndItsLastState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, log := New(), &bytes.Buffer{}
		logger := slog.New(slog.NewTextHandler(log, nil))
		const changes = 36000
		for n := range changes {
			j.Write(logger, slog.LevelInfo, "changed", "n", n)
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(interval)
		synctest.Wait()
		lines, told := strings.Split(strings.TrimSpace(log.String()), "\n"), 0
		for _, line := range lines {
			_, count, _ := strings.Cut(line, "unlogged_changes=")
			unlogged, _ := strconv.Atoi(count)
			told += 1 + unlogged
		}
		last := lines[len(lines)-1]
		if len(lines) > burst+121 || told != changes || !strings.Contains(last, fmt.Sprint("n=", changes-1)) {
			t.Errorf("%d lines tell of %d changes, and the last is %s", len(lines), told, last)
		}
	})
}
