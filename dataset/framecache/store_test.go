package framecache

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const length, frames = 3000, 4

var chunkCost = cost(int64(headerBytes + frames*length))

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func keyOf(video int) Key { return sha256.Sum256(fmt.Append(nil, video)) }

func recordOf(video, frame int) []byte {
	record := make([]byte, length)
	_, _ = rand.NewChaCha8(keyOf(1000*video + frame)).Read(record)
	return record
}

// dataset is a store for the videos from first to before end.
type dataset struct {
	*Store
	first, end int
	logged     *bytes.Buffer
	release    func()
}

// room returns a limit that so many chunks fit in, beside two claims.
func room(chunks int64) int64 { return chunks*chunkCost + 2*cost(1) }

func open(t testing.TB, folder string, limit int64, first, end int) dataset {
	d := dataset{first: first, end: end, logged: &bytes.Buffer{}}
	var keys []Key
	for video := first; video < end; video++ {
		keys = append(keys, keyOf(video))
	}
	d.Store = New(folder, limit, keys, slog.New(slog.NewTextHandler(d.logged, nil)))
	d.release = sync.OnceFunc(d.Hold())
	t.Cleanup(d.release)
	return d
}

func (d dataset) write(video int) *Draft {
	draft, _ := d.Create(keyOf(video), 0, frames, length/2) // so it must grow
	for frame := 0; frame < frames && draft != nil; frame++ {
		draft.Add(2*frame, recordOf(video, 2*frame))
	}
	return draft
}

// has fails the test if a record is wrong.
func (d dataset) has(t testing.TB, video int) bool {
	chunk := d.Open(keyOf(video), 0)
	defer chunk.Close()
	found := 0
	for frame := range ChunkFrames {
		record := make([]byte, chunk.Length(frame))
		if len(record) > 0 && chunk.Read(frame, record) {
			found++
			if !bytes.Equal(record, recordOf(video, frame)) {
				t.Errorf("frame %d of video %d is wrong", frame, video)
			}
		}
	}
	return found == frames
}

// epoch asks for every video in a random order, and fills the misses.
func (d dataset) epoch(t testing.TB, seed uint64) (hits int) {
	for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(d.end - d.first) {
		if d.has(t, d.first+i) {
			hits++
		} else if draft := d.write(d.first + i); draft != nil {
			draft.Keep()
		}
	}
	return hits
}

func (d dataset) warnings() int { return strings.Count(d.logged.String(), "level=WARN") }

// sizeOf returns the bytes of all in a folder, with those of its folders.
func sizeOf(folder string) (total int64) {
	_ = filepath.Walk(folder, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}

func TestADatasetOverTheLimitKeepsWhatItHas(t *testing.T) {
	folder := t.TempDir()
	d := open(t, folder, room(10), 0, 40)
	d.epoch(t, 0)
	read := d.Bytes().Read
	for seed := range uint64(3) {
		if hits := d.epoch(t, 1+seed); hits != 10 || sizeOf(folder) > d.limit {
			t.Errorf("%d hits, and %d of %d bytes", hits, sizeOf(folder), d.limit)
		}
	}
	want := Bytes{10*chunkCost + cost(1), d.limit, read + 30*frames*length, int64(10 * (headerBytes + frames*length))}
	if d.Bytes() != want || d.warnings() > 0 || strings.Count(d.logged.String(), "is full") != 1 {
		t.Errorf("got %+v, want %+v, and the log\n%s", d.Bytes(), want, d.logged)
	}
}

func TestOnlyWhatNoRunningDatasetClaimsMakesRoom(t *testing.T) {
	folder := t.TempDir()
	foreign := []string{"notes.txt", "00/a.frames", "videos/" + strings.Repeat("0", 24) + "-0.frames"}
	for _, name := range foreign {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(folder, name), nil, 0o600))
	}
	old := open(t, folder, room(10), 0, 8)
	old.epoch(t, 0)
	next := open(t, folder, room(10), 8, 14)
	next.epoch(t, 0)
	if a, b := old.epoch(t, 1), next.epoch(t, 1); a != 8 || b != 2 {
		t.Errorf("while both run, they have %d and %d hits", a, b)
	}
	old.release()
	next.nextSweep = time.Now()
	next.epoch(t, 2)
	if b, a := next.epoch(t, 3), old.epoch(t, 1); a != 4 || b != 6 {
		t.Errorf("after one has ended, they have %d and %d hits", a, b)
	}
	next.release()
	if hits := open(t, folder, room(3), 8, 14).epoch(t, 4); hits != 3 {
		t.Errorf("%d hits within a lower limit", hits)
	}
	for _, name := range foreign {
		_, err := os.Stat(filepath.Join(folder, name))
		must(t, err)
	}
}

func TestADamagedFileIsAMissAndIsMadeAgain(t *testing.T) {
	d := open(t, t.TempDir(), room(1), 0, 1)
	d.epoch(t, 0)
	path := d.pathOf(keyOf(0), 0) + chunkSuffix
	sound, err := os.ReadFile(path)
	must(t, err)
	zeroed := append(bytes.Clone(sound[:block]), make([]byte, len(sound)-block)...)
	damaged := [][]byte{nil, sound[:headerBytes-1], sound[:len(sound)-1], append(bytes.Clone(sound), 0), zeroed}
	for at := 0; at < len(sound); at += 1 + at/8 {
		flipped := bytes.Clone(sound)
		flipped[at] ^= 1 << (at % 8)
		damaged = append(damaged, flipped)
	}
	for i, data := range damaged {
		must(t, os.WriteFile(path, data, 0o600))
		d.nextSweep = time.Now() // the ledger knows nothing of the change in size
		if d.epoch(t, 0) != 0 || d.epoch(t, 0) != 1 {
			t.Fatalf("damage %d is not mended", i)
		}
	}

	other := d.pathOf(keyOf(1), 0) + chunkSuffix
	must(t, os.MkdirAll(filepath.Dir(other), 0o700))
	must(t, os.WriteFile(other, sound, 0o600))
	if d.has(t, 1) {
		t.Error("another video's file is taken")
	}
	chunk := d.Open(keyOf(0), 0)
	defer chunk.Close()
	must(t, os.Truncate(path, block))
	if chunk.Read(2, make([]byte, length)) {
		t.Error("a file that was cut while it was open is read")
	}
}

func TestTheFolderMayBeDeletedAtAnyTime(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "frames")
	ranks := []dataset{open(t, folder, room(12), 0, 20), open(t, folder, room(12), 0, 20)}
	var running sync.WaitGroup
	for i, d := range ranks {
		running.Go(func() {
			for seed := range 10 {
				d.epoch(t, uint64(10*i+seed))
				_ = os.RemoveAll(folder) // the other may be adding to it
			}
		})
	}
	running.Wait()
	d := ranks[0]
	d.nextSweep = time.Now()
	d.epoch(t, 0)
	if hits := d.epoch(t, 1); hits != 12 || d.warnings()+ranks[1].warnings() > 0 {
		t.Errorf("%d hits, and the logs\n%s%s", hits, d.logged, ranks[1].logged)
	}
}

func TestAFolderThatCannotBeWrittenCostsOneWarning(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	for _, folder := range []string{file, filepath.Join(file, "frames"), "/proc/frames", "/proc"} {
		d := open(t, folder, room(10), 0, 5)
		d.epoch(t, 0)
		d.paused = time.Time{}
		if hits := d.epoch(t, 1); hits != 0 || d.warnings() != 1 {
			t.Errorf("%s: %d hits, and the log\n%s", folder, hits, d.logged)
		}
	}
}

// inProcess returns a command that runs the test's binary as another user of a folder.
func inProcess(t *testing.T, part, folder string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^TestProcess$")
	command.Env = append(os.Environ(), "FRAMES_PART="+part, "FRAMES_FOLDER="+folder)
	return command
}

func TestProcess(t *testing.T) {
	part, folder := os.Getenv("FRAMES_PART"), os.Getenv("FRAMES_FOLDER")
	switch part {
	case "":
		t.Skip("other tests run this one")
	case "stalls":
		d := open(t, folder, room(3), 0, 3)
		drafts := []*Draft{d.write(0), d.write(1)}
		_, _ = os.Stdout.WriteString("written\n")
		time.Sleep(time.Minute)
		t.Error("nobody has killed the filler of", drafts)
	case "limited":
		must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 3 * length, Max: 3 * length}))
		d := open(t, folder, room(3), 0, 3)
		if d.epoch(t, 0); d.epoch(t, 1) != 0 || d.warnings() != 1 {
			t.Error(d.logged)
		}
	default:
		first := 100 * len(part)
		d := open(t, folder, room(50), first, first+100)
		for seed := range uint64(3) {
			d.epoch(t, seed)
			must(t, d.change(func(*ledger) error {
				if size := sizeOf(folder); size > d.limit {
					t.Errorf("%d of %d bytes", size, d.limit)
				}
				return nil
			}))
		}
	}
}

func TestAFillerThatIsKilledLeavesItsRoom(t *testing.T) {
	folder := t.TempDir()
	filler := inProcess(t, "stalls", folder)
	out, err := filler.StdoutPipe()
	must(t, err)
	must(t, filler.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	d := open(t, folder, room(3), 0, 3)
	if d.epoch(t, 0); d.epoch(t, 1) != 1 {
		t.Error("the chunks that it is filling are not left to it")
	}
	must(t, filler.Process.Kill())
	_ = filler.Wait()
	d.nextSweep = time.Now()
	if hits := d.epoch(t, 2); hits != 1 || d.epoch(t, 3) != 3 {
		t.Errorf("%d hits after its end, and then not all", hits)
	}
}

func TestAWriteThatFailsLeavesNothing(t *testing.T) {
	folder := t.TempDir()
	if out, err := inProcess(t, "limited", folder).CombinedOutput(); err != nil {
		t.Errorf("%s", out)
	}
	if files := list(folder, 1); len(files) != 1 || filepath.Ext(files[0].path) != claimSuffix {
		t.Errorf("it has left %v", files)
	}
}

func TestProcessesShareTheLimit(t *testing.T) {
	folder := t.TempDir()
	var running sync.WaitGroup
	for _, part := range []string{"a", "b", "other"} {
		running.Go(func() {
			if out, err := inProcess(t, part, folder).CombinedOutput(); err != nil {
				t.Errorf("%s", out)
			}
		})
	}
	running.Wait()
	var total int64
	for _, file := range list(folder, 1) {
		total += cost(file.size)
	}
	d := open(t, folder, room(51), 0, 0)
	if entered := d.Bytes().Used - cost(0); entered != total || total > room(50) || total < room(48) {
		t.Errorf("the files take %d bytes of %d, and the ledger says %d", total, room(50), entered)
	}
}
