package demux

// JPEGCarrier is that of an answer that begins with a picture, and may hold no other.
const JPEGCarrier = "JPEG over HTTP"
