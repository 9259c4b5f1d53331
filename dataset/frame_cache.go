package dataset

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/streamd-io/streamd/dataset/framecache"
	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
)

const defaultCacheGiB = 16

// FrameCacheSettings are the keys of frame_cache.
type FrameCacheSettings struct {
	Folder string  `key:"folder" doc:"Where the frames are kept. Without it, streamd/frames in the user's cache folder."`
	GiB    float64 `key:"gib" range:"0.0001 1048576" doc:"The most that they take, for all that share the folder. Without it, 16."`
}

func (c *Config) checkFrameCache(node strict.Node) {
	settings := c.FrameCache
	if settings == nil {
		return
	}
	if settings.GiB == 0 {
		settings.GiB = defaultCacheGiB
	}
	if strings.Contains(settings.Folder, "://") {
		node.At("frame_cache").At("folder").Errorf("frames are kept on a disk, so this must be a folder's path, not a URL")
	}
	settings.Folder = node.Resolve(settings.Folder)
	if settings.Folder == "" {
		folder, err := os.UserCacheDir()
		if err != nil {
			node.At("frame_cache").Errorf("there is no cache folder of the user's; set folder")
		}
		settings.Folder = filepath.Join(folder, "streamd", "frames")
	}
}

// frameCache is what a dataset's workers share of its cache of frames.
type frameCache struct {
	*framecache.Store
	cuts         []stages.Cuts // by output
	videos       map[*video]*cachedVideo
	packings     sync.Map // by tensor.Format
	hits, misses atomic.Int64
}

// cachedVideo is a video's key, and what filling has shown of it.
type cachedVideo struct {
	key         framecache.Key
	length      atomic.Int64 // of its longest record
	needsPlanes atomic.Bool  // the decoder's own, and so on the host
	hasFailed   atomic.Bool  // a fill, so from now on only the frames that are asked for are read
}

// FrameCacheStats are those of a dataset in this process.
type FrameCacheStats struct {
	// Hits and Misses count the frames that samples have asked for.
	Hits, Misses int64
	framecache.Bytes
}

// FrameCacheStats returns false for a dataset without frame_cache.
func (d *Dataset) FrameCacheStats() (FrameCacheStats, bool) {
	c := d.frameCache
	if c == nil {
		return FrameCacheStats{}, false
	}
	return FrameCacheStats{c.hits.Load(), c.misses.Load(), c.Bytes()}, true
}

// newFrameCache returns nil for a dataset without one. The videos must be indexed.
func (d *Dataset) newFrameCache() *frameCache {
	if d.FrameCache == nil {
		return nil
	}
	c := &frameCache{videos: map[*video]*cachedVideo{}}
	ffmpeg, _ := ingest.FFmpegVersion()
	recipe := fmt.Appendln(nil, programDigest(), ffmpeg, d.executorKind(), d.Decoder, d.Picture(), d.PixelAspect, d.Fuse)
	if d.Track != nil {
		recipe = fmt.Appendln(recipe, "track", *d.Track)
	}
	for _, output := range d.Outputs {
		cuts := output.Pipeline.Cuts(d.Fuse)
		c.cuts = append(c.cuts, cuts)
		recipe = fmt.Appendln(recipe, output.Pipeline.Conversion(), cuts)
	}
	var keys []framecache.Key
	for _, it := range d.items {
		if c.videos[it.video] == nil && it.err == nil {
			key := sha256.Sum256(slices.Concat(recipe, []byte(it.video.identity()), it.video.index))
			c.videos[it.video] = &cachedVideo{key: key}
			keys = append(keys, key)
		}
	}
	c.Store = framecache.New(d.FrameCache.Folder, int64(d.FrameCache.GiB*(1<<30)), keys, d.log)
	return c
}

func (d *Dataset) executorKind() string { return gpuNumber.ReplaceAllString(d.executor.Name(), "cuda") }

// programDigest stands for all of streamd's arithmetic and for the files' format, which a version would not.
var programDigest = sync.OnceValue(func() string {
	digest := sha256.New()
	program, err := os.Open("/proc/self/exe") // it leads to the running one, even after an upgrade
	if err == nil {
		defer program.Close()
		_, err = io.Copy(digest, program)
	}
	if err != nil {
		return fmt.Sprint(rand.Uint64()) // the frames then serve this process only
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
})

// roundingPrint is what the cache adds to the fingerprint's executor. It is nothing where the bytes are sure to be
// those without a cache. Otherwise they may differ as two executors' do, and so a checkpoint still holds.
func (c *frameCache) roundingPrint() string {
	isInexact := func(cut *stages.Cut) bool { return !cut.IsExact }
	if c != nil && slices.ContainsFunc(slices.Concat(c.cuts...), isInexact) {
		return " with frame_cache"
	}
	return ""
}
