package sink

// Flush reports whether the server has all that was sent since the connection was last made.
func (n *NATS) Flush() bool { return n.Connected() && flush(n.conn.Conn, maxSilence) }

// Reconnects counts the times that the connection was made again. Each may have lost the messages before it.
func (n *NATS) Reconnects() uint64 { return n.conn.Stats().Reconnects }
