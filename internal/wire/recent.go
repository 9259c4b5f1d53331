package wire

import "strconv"

// Ring is the shared memory that a body lies in, which keeps bodies for as long as their readers may need.
type Ring interface {
	NoteSent(subscribers int)
	NoteFetch(generation uint64)
}

// maxRecent is half a second of a thousand cameras' bodies.
const maxRecent = 1 << 14

// recentBodies remembers where the last bodies lay, even once they have expired.
type recentBodies []recentBody

type recentBody struct {
	number, generation uint64
	ring               Ring
}

func (r *recentBodies) add(number uint64, body Body) {
	if body.Ring == nil {
		return
	}
	if *r == nil {
		*r = make(recentBodies, maxRecent)
	}
	(*r)[number%maxRecent] = recentBody{number, body.Place.Generation, body.Ring}
}

// noteFetch takes the last word of a body's subject.
func (r recentBodies) noteFetch(word string) {
	number, err := strconv.ParseUint(word, 10, 64)
	if err != nil || r == nil {
		return
	}
	if body := r[number%maxRecent]; body.ring != nil && body.number == number {
		body.ring.NoteFetch(body.generation)
	}
}
