//go:build long

package test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

var (
	bucketKeys   = aws.Credentials{AccessKeyID: "trainer", SecretAccessKey: "hunter2/hunter2"}
	bucketSigner = v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
)

// bucket is one named videos, on SeaweedFS.
type bucket struct {
	t        *testing.T
	endpoint string
}

func startBucket(t *testing.T) bucket {
	const accounts = `{"identities": [{"name": "t", "actions": ["Admin", "Read", "List", "Write"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`
	folder, port := t.TempDir(), testnats.FreePort(t)
	args := []string{
		"-logdir=" + folder, "server", "-dir=" + folder, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=1MiB",
		"-filer.localSocket=" + folder + "/f", "-s3.localSocket=" + folder + "/s", "-s3", "-s3.port.iceberg=0",
		"-s3.config=" + write(t, "s3.json", fmt.Sprintf(accounts, bucketKeys.AccessKeyID, bucketKeys.SecretAccessKey)),
		fmt.Sprint("-s3.port=", port),
	}
	for _, name := range strings.Fields("master.port master.port.grpc volume.port volume.port.grpc " +
		"filer.port filer.port.grpc s3.port.grpc") {
		args = append(args, fmt.Sprintf("-%s=%d", name, testnats.FreePort(t)))
	}
	startProgram(t, "../.deps/s3/bin/weed", args...)
	b := bucket{t, fmt.Sprint("http://127.0.0.1:", port)}
	b.put("", nil)
	return b
}

func (b bucket) request(method, key string, data []byte) *http.Request {
	r, err := http.NewRequest(method, b.endpoint+"/videos/"+httpbinding.EscapePath(key, false), bytes.NewReader(data))
	must(b.t, err)
	return r
}

// put waits for the server to start.
func (b bucket) put(key string, data []byte) {
	testnats.Eventually(b.t, "the bucket takes "+key, func() bool {
		r := b.request(http.MethodPut, key, data)
		r.Header.Set("X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD")
		must(b.t, bucketSigner.SignHTTP(r.Context(), bucketKeys, r, "UNSIGNED-PAYLOAD", "s3", "us-east-1", time.Now()))
		answer, err := http.DefaultClient.Do(r)
		return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
	})
}

func (b bucket) presigned(key string) string {
	r := b.request(http.MethodGet, key, nil)
	r.URL.RawQuery = "X-Amz-Expires=3600"
	url, _, err := bucketSigner.PresignHTTP(r.Context(), bucketKeys, r, "UNSIGNED-PAYLOAD", "s3", "us-east-1", time.Now())
	must(b.t, err)
	return url
}

func TestLongADatasetInABucket(t *testing.T) {
	b, videos, manifest := startBucket(t), map[string][]byte{}, "path,label\n"
	local := t.TempDir()
	for i, name := range []string{"é a+b=c/1 %41.mp4", "é a+b=c/2.mkv", "ü/3.ts"} {
		path := testmedia.Recordings[2+i].Write(t)
		videos[name] = testmedia.ReadFile(t, path)
		must(t, os.MkdirAll(filepath.Dir(local+"/"+name), 0o700))
		must(t, os.Symlink(path, local+"/"+name))
		b.put("v/"+name, videos[name])
		manifest += b.presigned("v/"+name) + "," + filepath.Dir(name) + "\n"
	}
	b.put("shards/000.tar", testmedia.Tar(t, tar.FormatPAX, videos))
	t.Setenv("AWS_ENDPOINT_URL_S3", b.endpoint)
	t.Setenv("AWS_ACCESS_KEY_ID", bucketKeys.AccessKeyID)
	t.Setenv("AWS_SECRET_ACCESS_KEY", bucketKeys.SecretAccessKey)
	t.Setenv("AWS_SESSION_TOKEN", "")
	const keys = "clip: {frames: 4, stride: 2}, per_video: 4, shuffle: true, batch_size: 12"
	cache := t.TempDir()
	config := func(source string) string {
		return configFilef(t, "datasets: {d: {%s, cache: %q, %s}}", source, cache, keys)
	}
	want := decode(t, exported(t, export(t, config("files: '"+local+"/**'"), "--dataset", "d"), "d")[0])
	for _, source := range []string{
		"files: 's3://videos/v/**/*.{mp4,mkv,ts}'", "files: ['s3://videos/v/é a+b=c/*', 's3://videos/v/ü/3.ts']",
		"files: 's3://videos/shards/*.tar'", "files: '" + b.presigned("shards/000.tar") + "'",
		"manifest: " + write(t, "list.csv", manifest),
	} {
		body := exported(t, export(t, config(source), "--dataset", "d"), "d")[0]
		got := decode(t, body)
		sameClass := slices.EqualFunc(got.Samples, want.Samples, func(a, b tensor.Sample) bool { return a.Class == b.Class })
		if !sameClass || !bytes.Equal(got.Tensors["image"].Data, want.Tensors["image"].Data) {
			t.Errorf("%s differs from the local files", source)
		}
		if bytes.Contains(body, []byte("X-Amz")) {
			t.Errorf("the samples of %s have its signature", source)
		}
	}
	missing := write(t, "list.csv", "s3://videos/v/ü/3.ts\ns3://videos/v/gone.mp4\n")
	for source, words := range map[string]string{
		"manifest: " + missing:     "list.csv:2: s3://videos/v/gone.mp4: the server has no such file (404 NoSuchKey)",
		"files: 's3://nowhere/**'": "no such bucket",
		"on_error: skip, s3: {access_key_id: trainer, secret_access_key: hunter3}, manifest: " + missing: "403 Signature",
	} {
		p := start(t, "export", config(source), "--dataset", "d", "--out", t.TempDir())
		p.await(regexp.QuoteMeta(words))
		if p.printed("hunter") {
			t.Error("it has printed a secret")
		}
	}
}
