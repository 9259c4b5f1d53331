package dataset

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/test/testmedia"
)

// tryElsewhere is try with short pauses between retries. It also returns the errors of listing.
func (f folder) tryElsewhere(keys string) (*Loader, error) {
	cfg, err := LoadConfig(f.write("c.yaml", fmt.Appendf(nil, "datasets: {d: {cache: cache, %s}}", keys)))
	must(f, err)
	cfg.Store.Pause = time.Millisecond
	listing, err := List(cfg)
	if err != nil {
		return nil, err
	}
	executor, err := cpu.New("")
	must(f, err)
	d, err := Open(f.Context(), listing, executor, func(int, int) {})
	if err != nil {
		return nil, err
	}
	l := d.NewLoader(nil)
	f.Cleanup(l.Close)
	return l, nil
}

func (f folder) openElsewhere(keys string) *Loader {
	f.Helper()
	l, err := f.tryElsewhere(keys)
	must(f, err)
	return l
}

func s3Of(server *testmedia.FileServer) string {
	return fmt.Sprintf("s3: {endpoint: '%s', access_key_id: id, secret_access_key: hunter2}, ", server.URL)
}

func TestVideosElsewhereGiveWhatLocalOnesDo(t *testing.T) {
	t.Parallel()
	f, videos, served := newFolder(t), map[string][]byte{}, map[string][]byte{}
	chosen := []string{"edited.mp4", "fragments.mp4", "open.mkv", "joined-late.ts", "open.h264", "mpeg4.avi"}
	for _, r := range testmedia.Recordings {
		if slices.Contains(chosen, r.Name) {
			videos["v/a b+c/"+r.Name] = testmedia.ReadFile(t, r.Write(t))
		}
	}
	videos["v/b/padded.MKV"] = slices.Concat(videos["v/a b+c/open.mkv"], make([]byte, 70_000))
	for name, data := range videos {
		f.write(name, data)
		served["bucket/"+name] = data
	}
	videos["v/b/._hidden.mp4"], videos["v/b/0.json"] = []byte("no video"), []byte("{}")
	served["bucket/000.tar"] = testmedia.Tar(t, tar.FormatPAX, videos)
	f.write("shards/000.tar", served["bucket/000.tar"])
	server := testmedia.NewFileServer(t, served)
	const keys = ", clip: {frames: 3, stride: 2}, per_video: 2, shuffle: true, batch_size: 7"
	local := f.openElsewhere("files: 'v/**'" + keys)
	want, sameData := epoch(t, local), func(a, b row) bool { return bytes.Equal(a.data, b.data) }
	manifest := "path,label\n"
	for _, it := range local.items {
		manifest += it.Name + "," + it.Class + "\n"
	}
	f.write("list.csv", []byte(manifest))
	for _, source := range []string{
		"files: shards/*.tar", "files: 'shards/{000..000}.tar/v/*/*.{mp4,mkv,ts,h264,avi}'",
		"files: '" + server.URL + "/bucket/{000..000}.tar?Signature=1'",
		s3Of(server) + "files: 's3://bucket/v/**'", s3Of(server) + "files: 's3://bucket/*.tar'",
		"manifest: {file: list.csv, root: '" + server.URL + "/bucket'}",
		s3Of(server) + "manifest: {file: list.csv, root: 's3://bucket/000.tar'}",
	} {
		l := f.openElsewhere(source + keys)
		sameIndex := func(a, b item) bool { return bytes.Equal(a.video.index, b.video.index) && a.Class == b.Class }
		if !slices.EqualFunc(l.items, local.items, sameIndex) {
			t.Fatalf("%s: the videos, their classes or their indexes differ", source)
		}
		if !slices.EqualFunc(epoch(t, l), want, sameData) {
			t.Errorf("%s: the samples differ", source)
		}
		if strings.Contains(source, "manifest") && l.Parts.Files != local.Parts.Files {
			t.Errorf("%s: a checkpoint would not survive the move", source)
		}
	}
	ordered := epoch(t, f.openElsewhere("files: 'v/**', batch_size: 64"))
	got := epoch(t, f.openElsewhere("files: '"+server.URL+"/bucket/000.tar', batch_size: 64"))
	if !slices.EqualFunc(got, ordered, sameData) {
		t.Error("the frames in order differ")
	}
}

// noisyClip has ten keyframes with some 50 kB from each to the next, and its header at its end.
func noisyClip(t *testing.T) []byte {
	const source = "-f lavfi -i color=gray:s=64x48:r=25,trim=end_frame=200,noise=alls=60:allf=t"
	return testmedia.ReadFile(t, testmedia.FFmpeg(t, "a.mp4", source+" -c:v libx264 -preset ultrafast -g 20 -bf 2 -qp 20"))
}

func TestAClipCostsOneRequestAndASecondStartNoBytes(t *testing.T) {
	t.Parallel()
	f, clip := newFolder(t), noisyClip(t)
	members := map[string][]byte{}
	for i := range 8 {
		members[fmt.Sprintf("%d.mp4", i)] = clip
	}
	server := testmedia.NewFileServer(t, map[string][]byte{"b/0.tar": testmedia.Tar(t, tar.FormatGNU, members)})
	keys := s3Of(server) + "files: 's3://b/*.tar', clip: {frames: 4}, per_video: 4, shuffle: true, workers: 1"
	f.openElsewhere(keys)
	if requests, sent := server.Count(); requests > 2*len(members)+2 || sent > len(members)*len(clip)*5/4 {
		t.Errorf("indexing took %d requests and %d bytes", requests, sent)
	}
	l := f.openElsewhere(keys)
	if requests, sent := server.Count(); requests != 1 || sent != 0 {
		t.Errorf("the second start took %d requests and %d bytes", requests, sent)
	}
	epoch(t, l) // which reads the headers
	server.Count()
	clips := len(epoch(t, l))
	requests, sent := server.Count()
	t.Logf("%d clips took %d requests and %d bytes, of files of %d", clips, requests, sent, len(clip))
	if requests > clips*5/4 || sent > clips*len(clip)/10 {
		t.Errorf("%d clips took %d requests and %d bytes", clips, requests, sent)
	}
}

func TestAnOutageIsNoBadVideo(t *testing.T) {
	t.Parallel()
	f, clip := newFolder(t), noisyClip(t)
	server := testmedia.NewFileServer(t, map[string][]byte{"a.mp4": clip, "b.mp4": clip})
	login := strings.Replace(server.URL, "://", "://me:hunter2@", 1)
	f.write("list.csv", fmt.Appendf(nil, "%s/a.mp4?token=hunter2\n%[1]s/b.mp4?Signature=hunter2\n%[1]s/gone.mp4\n", login))
	const keys = "manifest: list.csv, on_error: skip, shuffle: true, clip: {frames: 60}, per_video: 1, workers: 1"
	failing := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/b.mp4" || r.Header.Get("Range") == "bytes=0-0" {
				server.Serve(w, r)
			} else {
				http.Error(w, r.URL.String(), status)
			}
		}
	}
	for _, status := range []int{403, 429, 503} {
		server.Answer(failing(status))
		_, err := f.tryElsewhere(keys)
		if text := fmt.Sprint(err); !strings.Contains(text, "list.csv:2: ") || !strings.Contains(text, fmt.Sprint(status)) ||
			strings.Contains(text, "hunter2") {
			t.Errorf("a start with %d gives %v", status, err)
		}
	}
	server.Answer(nil)
	l := f.openElsewhere(keys)
	if l.Samples() != 2 || !strings.Contains(l.items[2].err.Error(), "404") {
		t.Fatalf("%d samples, and the missing video has %v", l.Samples(), l.items[2].err)
	}
	want, request := bodies(t, l, l.firstOrder()), Request{Order: l.firstOrder()}
	request.Batch = slices.IndexFunc(rowsOf(t, want), func(r row) bool { return r.Path == server.URL+"/b.mp4" })
	server.Answer(failing(500))
	if _, err := get(t, l, request); !errors.Is(err, ErrDevice) || !strings.Contains(err.Error(), "list.csv:2: ") {
		t.Errorf("a batch during an outage gives %v", err)
	}
	server.Answer(nil)
	if got, err := get(t, l, request); err != nil || !bytes.Equal(got, want[request.Batch]) {
		t.Errorf("after the outage the batch differs, or fails with %v", err)
	}
	server.Put("b.mp4", slices.Concat(clip[:len(clip)-1], []byte{1}))
	got, err := get(t, l, request)
	must(t, err)
	if cause := rowsOf(t, [][]byte{got})[0].Skipped; !strings.Contains(cause, "has changed") {
		t.Errorf("a video that has changed is skipped for %q", cause)
	}
	must(t, filepath.WalkDir(filepath.Join(f.path, "cache"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			want = append(want, testmedia.ReadFile(t, path))
		}
		return err
	}))
	if bytes.Contains(slices.Concat(append(want, got, []byte(l.items[0].video.identity()))...), []byte("hunter2")) {
		t.Error("a batch or the cache has the secret")
	}
}

func TestAVideoElsewhereLeadsToNoOtherFile(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	clip := testmedia.ReadFile(t, testmedia.Clip(t, "a.ts", 10, 10))
	server := testmedia.NewFileServer(t, map[string][]byte{"inner.ts": clip})
	var opened sync.Map
	server.Answer(func(w http.ResponseWriter, r *http.Request) {
		opened.Store(r.URL.Path, true)
		server.Serve(w, r)
	})
	for _, inner := range []string{server.URL + "/inner.ts", f.write("inner.ts", clip), "file:" + f.path + "/inner.ts"} {
		for name, text := range map[string]string{
			"a.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n%s\n#EXT-X-ENDLIST\n",
			"a.mp4":  "ffconcat version 1.0\nfile '%s'\n",
			"a.mpd": `<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011" type="static"><Period><AdaptationSet ` +
				`contentType="video"><Representation id="0"><BaseURL>%s</BaseURL></Representation></AdaptationSet></Period></MPD>`,
		} {
			server.Put(name, fmt.Appendf(nil, text, inner))
			_, err := f.tryElsewhere("files: '" + server.URL + "/" + name + "'")
			if _, isOpened := opened.Load("/inner.ts"); isOpened || !strings.Contains(fmt.Sprint(err), "it is a playlist") {
				t.Fatalf("%s that names %s: opened: %v, %v", name, inner, isOpened, err)
			}
		}
	}
}

func TestPatternsForElsewhere(t *testing.T) {
	t.Parallel()
	f, one := newFolder(t), []byte("x")
	archive := testmedia.Tar(t, tar.FormatUSTAR, map[string][]byte{"./run/a.mp4": one, "b.MP4": one, "b.txt": one})
	labelled := map[string][]byte{"0.mp4": one, "0.cls": []byte("7\n"), "p/1.left.mp4": one, "p/1.cls": []byte("2")}
	f.write("labelled.tar", testmedia.Tar(t, tar.FormatPAX, labelled))
	labelled["2.mp4"] = one
	f.write("partly.tar", testmedia.Tar(t, tar.FormatPAX, labelled))
	f.write("s/08.tar", archive)
	f.write("s/09.tar", archive)
	f.write("folder.tar/run/a.mp4", one)
	f.write("cut.tar", archive[:1024])
	f.write("packed.tar.gz", []byte("\x1f\x8b\x08 and so on"))
	server := testmedia.NewFileServer(t, map[string][]byte{
		"b/v/run/s1/a.mp4": one, "b/v/walk/s2/b.MP4": one, "b/v/walk/": nil, "b/v/.c.mp4": one, "b/d.tar/run/e.mp4": one,
	})
	for keys, want := range map[string]string{
		"s/*.tar": "s/08.tar/b.MP4= s/08.tar/run/a.mp4=run " +
			"s/09.tar/b.MP4= s/09.tar/run/a.mp4=run",
		"labelled.tar":                         "labelled.tar/0.mp4=7 labelled.tar/p/1.left.mp4=2",
		"labelled.tar, class_from: parent":     "labelled.tar/0.mp4= labelled.tar/p/1.left.mp4=p",
		"partly.tar":                           `"partly.tar/2.mp4" has no label in a .cls file`,
		"'s/{08..09}.tar/*.mp4'":               "s/08.tar/b.MP4= s/09.tar/b.MP4=",
		"s/09.tar/*/*, class_from: top":        "s/09.tar/run/a.mp4=run",
		"'*der.tar/*/*'":                       "folder.tar/run/a.mp4=run",
		"folder.tar/*/*":                       "folder.tar/run/a.mp4=run",
		"'s3://b/v/**/*.mp4'":                  "s3://b/v/run/s1/a.mp4=s1 s3://b/v/walk/s2/b.MP4=s2",
		"'s3://b/v/**', class_from: top":       "s3://b/v/run/s1/a.mp4=run s3://b/v/walk/s2/b.MP4=walk",
		"'s3://b/*.tar/*/*'":                   "s3://b/d.tar/run/e.mp4=run",
		"'s3://b/d.tar/*/*'":                   "s3://b/d.tar/run/e.mp4=run",
		"'https://u:p@host/{x,y}/1.mp4?key=2'": "https://host/x/1.mp4=x https://host/y/1.mp4=y",
		"'s/{08..10}.tar'":                     `stands for "s/10.tar", which matches no file`,
		"'" + server.URL + "/{0..0}.tar'":      "(0.tar), and the archive cannot be read: the server has no such file (404)",
		"s/*.tar/*.avi":                        "matches no video in its archives",
		"cut.tar":                              `matches cut.tar, and the archive cannot be read: it is cut short after 1`,
		"packed.tar.gz":                        "compressed with gzip",
		"'s3://b/v/*.mp4'":                     "matches no object",
		"'s3://b/v'":                           "names a folder",
		"'s3://id:hunter2@b/*.mp4'":            "is not s3://BUCKET/KEY",
		"'https://host/*.mp4'":                 "a web server gives none",
		"'https://host/{0..9999999}.mp4'":      "more than",
	} {
		text := fmt.Appendf(nil, "datasets: {d: {cache: c, %sfiles: %s}}", s3Of(server), keys)
		cfg, err := LoadConfig(f.write("c.yaml", text))
		must(t, err)
		var got []string
		if l, err := List(cfg); err == nil {
			for _, e := range l.Catalog.Entries {
				got = append(got, e.Name+"="+e.Class)
			}
		} else if strings.Contains(err.Error(), want) {
			continue
		} else {
			got = []string{err.Error()}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s", keys, got)
		}
	}
}
