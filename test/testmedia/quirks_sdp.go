package testmedia

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

func replacing(name, group, pattern, with string, codecs ...string) Quirk {
	matcher := regexp.MustCompile(pattern)
	return Quirk{Name: name, Group: group, Codecs: codecs, SDP: func(_ *Visit, sdp string) string {
		return matcher.ReplaceAllString(sdp, with)
	}}
}

func otherTrack(name string, isFirst bool, lines ...string) Quirk {
	track := strings.Join(lines, "\r\n") + "\r\na=control:" + OtherControl + "\r\n"
	return Quirk{Name: name, Group: "other track", SDP: func(_ *Visit, sdp string) string {
		if isFirst {
			return strings.Replace(sdp, "m=video", track+"m=video", 1)
		}
		return sdp + track
	}}
}

// withSprop puts the parameter sets in the description, as spelled. If alone, they are not in the stream.
func withSprop(name string, alone bool, spell func(set []byte) string) Quirk {
	isSet := func(v *Visit, unit []byte) bool {
		if v.Camera.Showing().Codec == "hevc" {
			return unit[0]>>1 >= 32 && unit[0]>>1 <= 34
		}
		return unit[0]&0x1f == 7 || unit[0]&0x1f == 8
	}
	return Quirk{
		Name: name, Group: "format", Codecs: []string{"h264", "hevc"},
		SDP: func(v *Visit, sdp string) string {
			var sets []string
			for _, unit := range v.Camera.Showing().Units(0) {
				if isSet(v, unit) {
					sets = append(sets, spell(unit))
				}
			}
			if v.Camera.Showing().Codec != "hevc" {
				return strings.Replace(sdp, "mode=1", "mode=1; sprop-parameter-sets="+strings.Join(sets, ","), 1)
			}
			const line = "a=fmtp:%d sprop-vps=%s; sprop-sps=%s; sprop-pps=%s\r\n"
			return strings.Replace(sdp, "H265/90000\r\n",
				"H265/90000\r\n"+fmt.Sprintf(line, v.PayloadType, sets[0], sets[1], sets[2]), 1)
		},
		Units: func(v *Visit, _ int, units [][]byte) [][]byte {
			return slices.DeleteFunc(units, func(unit []byte) bool { return alone && isSet(v, unit) })
		},
	}
}

// controlled is a camera that announces a Content-Base and a control, and takes one URL in SETUP. In each, URL stands
// for its own and ROOT for that without the path.
func controlled(name, contentBase, control, wanted string) Quirk {
	fill := func(v *Visit, text string) string {
		root := strings.TrimSuffix(v.Camera.URL, v.Camera.Path)
		return strings.NewReplacer("URL", v.Camera.URL, "ROOT", root).Replace(text)
	}
	return Quirk{
		Name: name, Group: "control",
		SDP: func(v *Visit, sdp string) string {
			sdp = strings.Replace(sdp, "a=control:"+VideoControl, "a=control:"+fill(v, control), 1)
			return strings.Replace(sdp, "a=control:\r\n", "", 1)
		},
		Answer: func(v *Visit, r *Request, a *Answer) {
			if a.Delete("Content-Base"); r.Method == "DESCRIBE" && contentBase != "" {
				a.Set("Content-Base", fill(v, contentBase))
			}
			if r.Method == "SETUP" && a.Status == 200 && r.URL != fill(v, wanted) && !strings.Contains(r.URL, OtherControl) {
				a.Refuse(404, "Not Found")
			}
		},
	}
}

var toBase64 = base64.StdEncoding.EncodeToString

// SDPQuirks are faults in a camera's description.
var SDPQuirks = []Quirk{
	otherTrack("AAC with no config", true, "m=audio 0 RTP/AVP 97", "a=rtpmap:97 MPEG4-GENERIC/16000/1"),
	otherTrack("AAC with a bad config",
		false, "m=audio 0 RTP/AVP 97", "a=rtpmap:97 mpeg4-generic/0/", "a=fmtp:97 config=zz"),
	otherTrack("audio with no rtpmap", true, "m=audio 0 RTP/AVP 104"),
	otherTrack("a vendor's track", false, "m=vendor x private/1 smart", "a=rtpmap:tp-link", "a=mid:?", "Media_header"),
	otherTrack("a track with no format", true, "m=application 0 RTP/AVP"),

	replacing("no version, origin, name or time", "lines", `(?m)^[vost]=.*\n`, ""),
	replacing("bad session lines",
		"lines", `(?m)^o=.*\n`, "o=camera\r\nb=AS\r\nc=IN\r\nz=x\r\n\r\nhello\r\na=range:now\r\n"),
	replacing("session lines that end in LF", "lines", `(?m)^([vostc]=.*)\r\n`, "$1\n"),
	replacing("a NUL at the end", "other track", `\z`, "\x00"),
	replacing("spaces after lines", "lines", `(?m)^([tcs]=.*|m=.*)\r\n`, "$1 \r\n"),
	replacing("a port with a count", "lines", `m=video 0`, "m=video 0/2"),
	replacing("video marked sendonly", "", `(m=video.*\n)`, "${1}a=sendonly\r\n"),
	replacing("no rtpmap", "format", `a=rtpmap:\d+ (H264|JPEG).*\n`, "", "h264", "mjpeg"),
	replacing("an rtpmap with no clock rate", "format", `(H26.|JPEG)/90000`, "$1"),
	replacing("an rtpmap for another type", "format", `a=rtpmap:\d+ H26`, "a=rtpmap:99 H26", "h264", "hevc"),
	replacing("a codec in lower case", "format", ` H26(.)/90000`, "  h26$1/90000/1", "h264", "hevc"),
	replacing("no packetization-mode", "format", `a=fmtp:\d+ packetization-mode=1\r\n`, "", "h264"),
	replacing("a bad packetization-mode", "format", `mode=1`, "mode=;;profile-level-id=x", "h264"),

	withSprop("sets in the SDP alone", true, toBase64),
	withSprop("sets with no base64 padding", true, base64.RawStdEncoding.EncodeToString),
	withSprop("sets with start codes",
		true, func(set []byte) string { return toBase64(append([]byte{0, 0, 0, 1}, set...)) }),
	withSprop("sets that are not base64", false, func([]byte) string { return "(null)" }),
	withSprop("empty sets", false, func([]byte) string { return "" }),
	withSprop("sets that are cut short", false, func(set []byte) string { return toBase64(set[:min(5, len(set)-1)]) }),
	withSprop("sets of noise",
		false, func(set []byte) string { return toBase64(append(set[:2:2], "\xff\x01\x07\xfe\x11"...)) }),

	controlled("no Content-Base", "", "video", "URL/video"),
	controlled("a Content-Base with no slash", "URL", "video", "URL/video"),
	controlled("a Content-Base that is a path", "/live/", "video", "ROOT/live/video"),
	controlled("a Content-Base that is no URL", "camera 1", "video", "URL/video"),
	controlled("a Content-Base that is wrong", "rtsp://127.0.0.1/nothing/", "video", "URL/video"),
	controlled("a Content-Base with a query", "URL?channel=1/", "video", "URL?channel=1/video"),
	controlled("no control", "URL/", "", "URL/"),
	controlled("a control that is a star", "URL", "*", "URL"),
	controlled("a control that is a query", "URL", "?track=1", "URL?track=1"),
	controlled("a control that is a path", "URL/", "/live/video", "ROOT/live/video"),
	controlled("a control in place of the last segment", "ROOT/a/b.sdp", "video", "ROOT/a/video"),
	controlled("an absolute control", "", "ROOT/live/video", "ROOT/live/video"),
	controlled("a control with the inner address", "", "rtsp://127.0.0.1/video", "rtsp://127.0.0.1/video"),
	replacing("a relative session control", "control", `a=control:\*`, "a=control:main"),
}
