package text

import "strings"

// Nearest returns the candidate that name is most likely a misspelling of, if
// any is close enough. Case does not count, and of equals the first wins.
func Nearest(name string, candidates []string) (nearest string, found bool) {
	typed := []rune(strings.ToLower(name))
	allowed := min(2, len(typed)/4) // Among short names, one slip gives another name.
	for _, candidate := range candidates {
		if candidate != name && withinSlips(typed, []rune(strings.ToLower(candidate)), allowed) {
			nearest, found = candidate, true
			for allowed >= 0 && withinSlips(typed, []rune(strings.ToLower(candidate)), allowed) {
				allowed--
			}
		}
	}
	return nearest, found
}

// withinSlips reports whether a becomes b by adding, dropping, replacing or
// swapping at most n characters. It takes linear time for a small n.
func withinSlips(a, b []rune, n int) bool {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if n <= 0 || len(a) == 0 || len(b) == 0 {
		return len(a)+len(b) <= n
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return withinSlips(a[1:], b[1:], n-1) || withinSlips(a[1:], b, n-1) || withinSlips(a, b[1:], n-1) ||
		swapped && withinSlips(a[2:], b[2:], n-1)
}
