package av

// PictureOptions say what is done to a decoded frame before any stage sees it. Training loaders do as the
// zero value does.
type PictureOptions struct {
	AsStored    bool // it is not turned upright
	Deinterlace bool
	ToneMap     bool
}
