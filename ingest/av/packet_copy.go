package av

// #include <libavcodec/avcodec.h>
import "C"

import "github.com/asticode/go-astiav"

// Copy returns another reference to a packet that has not been sent to a decoder.
func (p *Packet) Copy() *Packet {
	other := *p
	other.Packet = *astiav.AllocPacket()
	C.av_packet_ref(other.c(), p.c()) // only memory can fail it
	return &other
}
