// Package index finds values by a key that several may share.
package index

import "slices"

// Of maps a key to a few values. A slice is far smaller than a set.
type Of[K, V comparable] map[K][]V

// File adds the value under the key, or takes it out again.
func (x Of[K, V]) File(key K, value V, add bool) {
	values := x[key]
	if add {
		x[key] = append(values, value)
		return
	}
	if i := slices.Index(values, value); i >= 0 {
		values = slices.Delete(values, i, i+1)
	}
	if x[key] = values; len(values) == 0 {
		delete(x, key)
	}
}
