package redact

import (
	"encoding/binary"
	"iter"
)

const (
	window     = 8 // bytes hashed at a time, and so the shortest secret
	filterBits = 20
)

// An index finds a fixed set of forms. It never changes once built.
type index struct {
	filter  [1 << filterBits / 64]uint64 // a bit for the hash of each form's first window
	forms   map[uint64][]string          // by first window
	starts  map[string]bool              // every start of a form that is shorter than a window
	longest int
}

func newIndex(secrets iter.Seq[string]) *index {
	x := &index{forms: map[uint64][]string{}, starts: map[string]bool{}}
	for secret := range secrets {
		for _, form := range forms(secret) {
			key := binary.LittleEndian.Uint64([]byte(form[:window]))
			word, bit := slot(key)
			x.filter[word] |= bit
			x.forms[key] = append(x.forms[key], form)
			x.longest = max(x.longest, len(form))
			for n := 1; n < window; n++ {
				x.starts[form[:n]] = true
			}
		}
	}
	return x
}

func slot(key uint64) (word, bit uint64) {
	hash := key * 0x9e3779b97f4a7c15 >> (64 - filterBits)
	return hash / 64, 1 << (hash % 64)
}

// next returns the first and longest form that starts in b[from:to]. The
// length is 0 if there is none.
func (x *index) next(b []byte, from, to int) (at, length int) {
	to = min(to, len(b)-window+1)
	for i := from; i < to; i++ {
		key := binary.LittleEndian.Uint64(b[i:])
		if word, bit := slot(key); x.filter[word]&bit == 0 {
			continue
		}
		for _, form := range x.forms[key] {
			if len(form) <= len(b)-i && string(b[i:i+len(form)]) == form {
				length = max(length, len(form))
			}
		}
		if length > 0 {
			return i, length
		}
	}
	return 0, 0
}

// undecided returns the first offset from which more bytes could complete a
// form, or len(b).
func (x *index) undecided(b []byte) int {
	for i := max(0, len(b)-x.longest); i < len(b); i++ {
		rest := b[i:]
		if len(rest) < window {
			if x.starts[string(rest)] {
				return i
			}
			continue
		}
		key := binary.LittleEndian.Uint64(rest)
		if word, bit := slot(key); x.filter[word]&bit == 0 {
			continue
		}
		for _, form := range x.forms[key] {
			if len(form) > len(rest) && form[:len(rest)] == string(rest) {
				return i
			}
		}
	}
	return len(b)
}

// redact appends b[:n] to out with the forms that start there replaced, and
// overlapping ones replaced as one. The first done bytes of b were replaced
// earlier; it returns the same count for b[n:].
func (x *index) redact(out, b []byte, n, done int) ([]byte, int) {
	for at, length := x.next(b, 0, n); length > 0; at, length = x.next(b, at+1, n) {
		if at >= done {
			out = append(append(out, b[done:at]...), replacement...)
		}
		done = max(done, at+length)
	}
	if done < n {
		return append(out, b[done:n]...), 0
	}
	return out, done - n
}
