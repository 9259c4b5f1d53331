package ingest_test

// beyondFFmpeg names the quirks that alone keep the ffmpeg program from playing. Most seeds leave them out, or few
// cameras would be compared.
var beyondFFmpeg = []string{
	"each packet twice", "the wrong codec in the description", "JPEG described as H.264", "JPEG with 16-bit tables",
	"Digest with two qops and opaque", "Digest with auth-int", "Digest with SHA-256", "Digest with SHA-256-sess",
	"Digest with SHA-512-256", "three challenges in a line", "odd Digest spelling", "a nonce that changes unannounced",
	"decoding order numbers", "whole JPEG files with no header", "JPEG with ONVIF's extension",
	"a Content-Base that is a path", "a Content-Base that is no URL", "a Content-Base that is wrong",
	"a control that is a star", "a control that is a query", "a control that is a path",
	"a control in place of the last segment", "OPTIONS is not implemented", "OPTIONS is not allowed",
	"an empty line before answers", "100 Continue", "answers come twice", "no Transport",
	"interleaved, but not called TCP", "other channels than agreed", "zeros between packets",
	"a stray $ between packets", "no first boundary", "boundary without dashes", "no boundaries", "length too small",
	"no part type", "wrong part type", "oddly spelt part type", "another payload type than announced", "sound parts",
	"text parts", "URL with .jpg",
}
