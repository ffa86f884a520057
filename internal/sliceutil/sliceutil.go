// Package sliceutil has what package slices lacks.
package sliceutil

// Map returns what f makes of each item. The result is never nil, so in JSON never null.
func Map[T, V any](items []T, f func(T) V) []V {
	out := make([]V, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// Distinct returns a copy of a list without repeats.
func Distinct[T comparable](list []T) (out []T) {
	seen := make(map[T]bool, len(list))
	for _, v := range list {
		if !seen[v] {
			seen[v], out = true, append(out, v)
		}
	}
	return out
}

// Counted moves one count from one key to another, and returns counts, which it makes if that is nil.
// Either key may be empty.
func Counted[K ~string](counts map[K]int, from, to K) map[K]int {
	if counts == nil {
		counts = map[K]int{}
	}
	counts[from]--
	counts[to]++
	delete(counts, "")
	return counts
}
