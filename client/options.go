package client

// Option changes what Subscribe does.
type Option func(*options)

type options struct {
	subjects           []string
	queue              string
	durable            *string
	isNewest, untilEnd bool
}

// Also listens on more subjects. A message that several of them match comes once.
func Also(subjects ...string) Option {
	return func(o *options) { o.subjects = append(o.subjects, subjects...) }
}

// Queue shares the messages among the subscriptions that have the same name.
func Queue(name string) Option { return func(o *options) { o.queue = name } }

// Newest gives a slow reader only the newest message of each subject, and has no file wait for it.
func Newest() Option { return func(o *options) { o.isNewest = true } }

// UntilEnd has Next return ErrEnded after the last message, once the streams have ended.
func UntilEnd() Option { return func(o *options) { o.untilEnd = true } }
