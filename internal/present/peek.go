package present

import (
	"fmt"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/collect"
	"example.com/tidemark/internal/text"
)

// PeekNote explains why there is no next record, or why it is not the one at the
// committed offset. It is nil if there is nothing to explain.
func PeekNote(next collect.Next) *string {
	say := lag.TermsOf(next.Share)
	reset := say.Reset + " decides where a consumer starts."
	switch {
	case next.Committed != nil && *next.Committed > next.HighWatermark:
		return new(fmt.Sprintf("The %s lies past the end of the log, at %d, so %s", say.Position, next.HighWatermark, reset))
	case next.Record == nil && next.LastStable < next.HighWatermark:
		return new(fmt.Sprintf("There is nothing to read until the transaction that opened at offset %d ends.", next.LastStable))
	case next.Record == nil:
		return new("There is nothing to read.")
	case next.Share && next.Committed != nil:
		return new(sharePeekNote(next))
	case next.Committed == nil:
		return new("This is the oldest record. The group has no " + say.Position + " here, so " + reset)
	case *next.Committed < next.Start:
		return new("This is the oldest record that is left. The commit lies before it, so " + reset)
	case *next.Committed < next.Record.Offset:
		return new("The offsets before it hold no records for a consumer: they are transaction markers, aborted or compacted away.")
	}
	return nil
}

func sharePeekNote(next collect.Next) string {
	if next.Acknowledged == 0 {
		return "This is the first record left from the share group's start offset on. A member may hold it, or have just acknowledged it."
	}
	return fmt.Sprintf("The share group has acknowledged %s from its start offset on, and Kafka does not tell which. "+
		"This record is next if they were the first; otherwise an earlier one is.", text.Plural(next.Acknowledged, "offset"))
}
