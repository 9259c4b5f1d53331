package storage

import (
	"context"
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const maxPageBytes = 16 << 20

// page is a part of a bucket's list.
type page struct {
	XMLName  xml.Name `xml:"ListBucketResult"`
	Contents []struct {
		Key, ETag    string
		Size         int64
		LastModified string
	}
	EncodingType, NextContinuationToken string
	IsTruncated                         bool
}

// List offers each object whose s3:// URL begins with prefix, and without isDeep only those with no further slash.
// The objects that are taken cost Stat no request.
func (s *Store) List(ctx context.Context, prefix string, isDeep bool, take func(path string) (bool, error)) error {
	bucket, start := splitS3(prefix)
	root := prefix[:len("s3://")] + bucket + "/"
	query := url.Values{"list-type": {"2"}, "prefix": {start}, "encoding-type": {"url"}}
	if !isDeep {
		query.Set("delimiter", "/")
	}
	for seen := map[string]bool{"": true}; ; {
		p, err := s.page(ctx, request{method: http.MethodGet, path: root, query: query})
		if err != nil {
			return err
		}
		for _, o := range p.objects(root) {
			isTaken, err := take(o.path)
			if err != nil {
				return err
			}
			if isTaken {
				s.listed.Store(o.path, s.remoteFile(o))
			}
		}
		if !p.IsTruncated {
			return nil
		}
		if seen[p.NextContinuationToken] {
			return unavailablef("the server's list never ends; it needs S3's ListObjectsV2")
		}
		seen[p.NextContinuationToken] = true
		query.Set("continuation-token", p.NextContinuationToken)
	}
}

func (s *Store) page(ctx context.Context, r request) (p *page, err error) {
	err = s.retry(ctx, func(ctx context.Context, progress func()) error {
		answer, err := s.send(ctx, r)
		if err != nil {
			return err
		}
		defer finish(answer)
		progress()
		text, err := io.ReadAll(io.LimitReader(answer.Body, maxPageBytes))
		if err != nil {
			return ofNetwork(err)
		}
		if p = (&page{}); xml.Unmarshal(text, p) != nil {
			return passing{error: errors.New("the server's answer is no list of a bucket; check the endpoint")}
		}
		return nil
	})
	return p, err
}

// objects leaves out those that stand for folders.
func (p *page) objects(root string) (all []*object) {
	for _, c := range p.Contents {
		if key, err := url.QueryUnescape(c.Key); err == nil && p.EncodingType == "url" {
			c.Key = key
		}
		o := &object{path: root + c.Key, size: max(c.Size, 0), etag: quoted(c.ETag)}
		if modified, err := time.Parse(time.RFC3339, c.LastModified); err == nil {
			o.modified = modified.Unix()
		}
		if !strings.HasSuffix(o.path, "/") {
			all = append(all, o)
		}
	}
	return all
}
