package storage

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"
)

const (
	usualRegion = "us-east-1"
	emptySHA256 = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
)

var (
	regionName = regexp.MustCompile(`^[\w-]{1,64}$`)
	hostLabel  = regexp.MustCompile(`^[a-z0-9-]{3,63}$`)
	signer     = v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
)

// S3 says where buckets are, and who reads them.
type S3 struct {
	Endpoint        string `key:"endpoint" doc:"The server's URL. Without it, AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL, and otherwise AWS."`
	Region          string `key:"region" doc:"Without it, AWS_REGION or AWS_DEFAULT_REGION, and otherwise what the server says."`
	AccessKeyID     string `key:"access_key_id" doc:"Without it, AWS_ACCESS_KEY_ID. With neither, requests are anonymous."`
	SecretAccessKey string `key:"secret_access_key" doc:"Without access_key_id, AWS_SECRET_ACCESS_KEY."`
	SessionToken    string `key:"session_token" doc:"For temporary keys. Without access_key_id, AWS_SESSION_TOKEN."`
}

// WithEnvironment fills in what is not set. The keys and the token come from one place.
func (c S3) WithEnvironment() S3 {
	c.Endpoint = cmp.Or(c.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	c.Region = cmp.Or(c.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	if c.AccessKeyID+c.SecretAccessKey == "" {
		c.AccessKeyID, c.SecretAccessKey = os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
		c.SessionToken = os.Getenv("AWS_SESSION_TOKEN")
	}
	for _, value := range []*string{&c.Endpoint, &c.Region, &c.AccessKeyID, &c.SecretAccessKey, &c.SessionToken} {
		*value = strings.TrimSpace(*value) // one that is read from a file brings its line's end
	}
	return c
}

// Check returns an error that repeats no value.
func (c S3) Check() error {
	switch {
	case c.Endpoint != "" && (!IsWeb(c.Endpoint) || Public(c.Endpoint) != c.Endpoint):
		return errors.New("the S3 endpoint must be a URL such as https://s3.example.com, with no login and no query")
	case c.Region != "" && !regionName.MatchString(c.Region):
		return errors.New("the S3 region must be a name such as eu-west-1")
	case (c.AccessKeyID == "") != (c.SecretAccessKey == ""):
		return errors.New("the S3 access key's id and its secret go together; set both or neither")
	default:
		return nil
	}
}

func (s *Store) regionOf(path string) string {
	bucket, _ := splitS3(path)
	if region, is := s.regions.Load(bucket); is {
		return region.(string)
	}
	return cmp.Or(s.S3.Region, usualRegion)
}

// learnRegion reports whether a refusal names another region for the bucket than the request had.
func (s *Store) learnRegion(r request, answer *http.Response) bool {
	region := answer.Header.Get("X-Amz-Bucket-Region")
	if !isS3(r.path) || !regionName.MatchString(region) || region == r.region {
		return false
	}
	bucket, _ := splitS3(r.path)
	s.regions.Store(bucket, region)
	return true
}

func (s *Store) s3URL(r request) (*url.URL, error) {
	if err := s.S3.Check(); err != nil {
		return nil, marked{err, ErrUnavailable}
	}
	bucket, key := splitS3(r.path)
	host := "s3." + r.region + ".amazonaws.com"
	if strings.HasPrefix(r.region, "cn-") {
		host += ".cn"
	}
	base := strings.TrimSuffix(cmp.Or(s.S3.Endpoint, "https://"+host), "/") + "/" + bucket
	if s.S3.Endpoint == "" && hostLabel.MatchString(bucket) { // the certificate covers no name with dots
		base = "https://" + bucket + "." + host
	}
	target, _ := url.Parse(base + "/" + httpbinding.EscapePath(key, false)) // all its parts have been checked
	target.RawQuery = strings.ReplaceAll(r.query.Encode(), "+", "%20")
	return target, nil
}

func (s *Store) sign(sent *http.Request, region string) {
	if s.S3.AccessKeyID == "" {
		return
	}
	keys := aws.Credentials{
		AccessKeyID: s.S3.AccessKeyID, SecretAccessKey: s.S3.SecretAccessKey, SessionToken: s.S3.SessionToken,
	}
	sent.Header.Set("X-Amz-Content-Sha256", emptySHA256)
	_ = signer.SignHTTP(sent.Context(), keys, sent, emptySHA256, "s3", region, time.Now()) // the server would refuse it
}
