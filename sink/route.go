// Package sink sends messages out, to NATS or to files, and lends the buffers that they are built in.
// It is not for other programs to import.
package sink

// Route is where messages go: a subject without its prefix, and a folder within an export.
type Route struct{ Subject, Folder string }
