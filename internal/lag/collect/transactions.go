package collect

import (
	"context"
	"errors"
	"fmt"

	"example.com/tidemark/internal/cluster"
)

// readOpenTransactions dates the record that holds each last stable offset back.
func (r *round) readOpenTransactions(ctx context.Context) {
	scan := cluster.Scan{Until: map[cluster.Partition]int64{}, Budget: r.transactionBudget(), Uncommitted: true}
	for p, log := range r.current {
		if log.Err == nil && log.LastStable < log.HighWatermark {
			scan.From = append(scan.From, cluster.Position{Partition: p, Offset: max(log.LastStable, log.Start)})
			scan.Until[p] = log.HighWatermark
		}
	}
	for at, got := range r.cluster.Scan(ctx, scan) {
		switch log := r.current[at.Partition]; {
		case got.Err != nil:
			log.HeldErr = fmt.Errorf("cannot read the start of its open transaction: %w", got.Err)
		case got.First != nil && got.First.Time.IsZero():
			log.HeldErr = errors.New("its open transaction has no timestamp")
		case got.First != nil:
			log.HeldSince = got.First.Time
		}
	}
}
