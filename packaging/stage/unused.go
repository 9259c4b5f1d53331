package main

import (
	"slices"
	"strings"
)

// unusedLibrary is one that FFmpeg links to, and that no camera or video needs.
type unusedLibrary struct {
	name    string
	group   string // by which it can be kept
	purpose string // completes "this build of streamd leaves out"
	// refusals has the C statements that fail each function through which an input can lead FFmpeg into the library,
	// by the start of its name. FFmpeg then only cleans up, so the other functions do nothing and return 0.
	refusals map[string]string
}

// The groups.
const (
	encoders = "encoders"
	svg      = "svg"
)

const (
	null   = "return 0;"
	failed = "return -1;"
	// ICU and librsvg report through an argument: a UErrorCode, and a GError.
	icuFailed = "*(int *)second = 1; return 0;"
	svgFailed = `static struct { int domain, code; char *text; } error = {.text = ""}; *(void **)third = &error; return 0;`
)

// The filter uspp of a lavfi: source can open a codec of the user's choice, if it both encodes and decodes.
var unusedLibraries = []unusedLibrary{
	{"libicuuc", "", "this character set", map[string]string{"ucnv_open": icuFailed}},
	{"libopenvino_c", "", "FFmpeg's OpenVINO filters", map[string]string{"ov_core_create": failed}},
	{"libshaderc", "", "Vulkan filters", map[string]string{"shaderc_compiler_initialize": null}},
	{"libvpl", "", "Intel Quick Sync", map[string]string{"MFXLoad": null}},
	{"libva", "", "VA-API", map[string]string{"vaInitialize": failed}},
	{"libva-drm", "", "VA-API", map[string]string{"vaGetDisplay": null}},
	{"libva-x11", "", "VA-API", map[string]string{"vaGetDisplay": null}},
	{"libX11", "", "X11", map[string]string{"XOpenDisplay": null}},
	{"libasound", "", "sound devices", map[string]string{"snd_pcm_open": failed}},
	{"libpulse", "", "sound devices", map[string]string{"pa_threaded_mainloop_new": null}},
	{name: "libSvtAv1Enc"},

	{"libvpx", encoders, "libvpx", map[string]string{"vpx_codec_dec_init": failed, "vpx_codec_enc_config_": failed}},
	{"libopenh264", encoders, "OpenH264", map[string]string{"WelsCreate": failed}},
	{name: "libx264", group: encoders},
	{name: "libx265", group: encoders},
	{name: "libwebp", group: encoders},
	{name: "libwebpmux", group: encoders},
	{name: "libmp3lame", group: encoders},
	{name: "libvorbisenc", group: encoders},

	{"librsvg-2", svg, "SVG pictures", map[string]string{"rsvg_handle_new": svgFailed}},
	{name: "libcairo", group: svg},
	{name: "libgobject-2.0", group: svg},
	{name: "libglib-2.0", group: svg}, // HarfBuzz links to it too, but has Unicode tables of its own
}

// findUnused looks a library up by its file's name. Those of the kept group count as used.
func findUnused(file, kept string) (unusedLibrary, bool) {
	name, _, _ := strings.Cut(file, ".so")
	i := slices.IndexFunc(unusedLibraries, func(u unusedLibrary) bool {
		return u.name == name && (u.group == "" || u.group != kept)
	})
	if i < 0 {
		return unusedLibrary{}, false
	}
	return unusedLibraries[i], true
}
