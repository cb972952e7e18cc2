package change

import (
	"context"

	"example.com/tidemark/internal/change/journal"
)

// History is the one way to read the journal: this machine's entries for every
// cluster, and those that the engine's cluster shares. With an error it still
// returns what could be read.
func (e *Engine) History(_ context.Context) (journal.History, error) {
	return e.Journal.Read()
}
