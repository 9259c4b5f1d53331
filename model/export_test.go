package model

// Waiting returns how many turns wait for a worker of a model.
func Waiting(m Model) int {
	p := m.(*caller).pool
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return len(p.waiting)
}
