package tensor

// Allocator provides the memory that messages are built in. An executor supplies it, because a GPU
// can write only to pinned memory, and a sink lends that memory back for each result.
type Allocator interface {
	// Allocate returns size bytes that are aligned to 64, and the function that frees them.
	Allocate(size int) (memory []byte, free func(), err error)
	// Adopt makes other memory fit for results until release is called, if it can.
	Adopt(memory []byte) (release func(), err error)
}
