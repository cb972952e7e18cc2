package collect

import (
	"fmt"
	"slices"
	"sync"

	"example.com/tidemark/internal/text"
)

// errorSet gathers failures, with one line for all that share a cause.
type errorSet struct {
	mu       sync.Mutex
	subjects map[errorKind][]string
}

// errorKind reads as "what subjects: cause".
type errorKind struct{ what, noun, cause string }

// add notes that what befell subject, which is a noun such as "group".
func (e *errorSet) add(what, noun, subject string, cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.subjects == nil {
		e.subjects = map[errorKind][]string{}
	}
	key := errorKind{what, noun, cause.Error()}
	e.subjects[key] = append(e.subjects[key], subject)
}

func (e *errorSet) lines() []string {
	var lines []string
	for key, subjects := range e.subjects {
		about := ""
		if key.noun != "" {
			about = fmt.Sprintf(" %s %q", key.noun, slices.Min(subjects))
			if len(subjects) > 1 {
				about += fmt.Sprintf(" and %s more", text.Count(int64(len(subjects)-1)))
			}
		}
		lines = append(lines, key.what+about+": "+key.cause)
	}
	slices.Sort(lines)
	return lines
}
