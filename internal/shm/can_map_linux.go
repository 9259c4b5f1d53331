package shm

import "os"

// CanMap reports whether this process can read a ring in place, and sees the lock of its maker, as only one on the
// same host does. A ring's name is random, so no other file can be taken for it.
func (r *Rings) CanMap(path string) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.mapped[path] != nil || isNamed(path, Suffix) && isRegular(path) && !isAbandoned(path) && r.add(path) == nil
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
