package probe

// hdrNames has the usual names of the transfers that tone_map converts, by FFmpeg's.
var hdrNames = map[string]string{"smpte2084": "PQ", "arib-std-b67": "HLG"}

// suggestKeys returns those that the video calls for, and that are not set yet.
func (v *Video) suggestKeys() []string {
	keys := []string{}
	if v.Interlaced && !v.picture.Deinterlace {
		keys = append(keys, "deinterlace")
	}
	if hdrNames[v.Transfer] != "" && !v.picture.ToneMap {
		keys = append(keys, "tone_map")
	}
	return keys
}

func (v *Video) interlacing() string {
	switch {
	case v.Interlaced && v.picture.Deinterlace:
		return ", interlaced and made progressive"
	case v.Interlaced:
		return ", interlaced; set deinterlace: true"
	case v.picture.Deinterlace:
		return ", not marked as interlaced and so left as it is"
	default:
		return ""
	}
}

func (v *Video) dynamicRange() string {
	switch name := hdrNames[v.Transfer]; {
	case name == "":
		return ""
	case v.picture.ToneMap:
		return ", HDR (" + name + "), tone-mapped"
	default:
		return ", HDR (" + name + "); set tone_map: true"
	}
}
