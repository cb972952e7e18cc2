package monitor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/timeline/timelinetest"
)

func TestRecordedCommitsAreNeverLaterThanTheTruth(t *testing.T) {
	t.Parallel()
	var tally timelinetest.Tally
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			w := timelinetest.NewWorld(t, seed)
			s := monitortest.On(t, w.Broker)
			s.Options.HistorySize = history.MinSize
			for range 80 {
				w.Step()
				w.Broker.Advance(5 * time.Millisecond)
				switch n := w.Rand.IntN(20); {
				case n < 12:
					s.Sample()
				case n < 14:
					s.Stop()
				case n == 14 && s.Monitor != nil:
					killWhileWriting(s, w.Rand.Int64N(30))
				}
			}
			s.Sample()
			w.Check(s.Monitor, true, &tally)
		})
	}
	if tally.True == 0 || tally.Earlier == 0 || tally.Refused == 0 {
		t.Errorf("some kind of answer was never given: %+v", tally)
	}
}

// killWhileWriting leaves the newest segment as a kill in the middle of a write would.
func killWhileWriting(s *scene, missing int64) {
	newest := func() (string, int64) {
		segments, err := filepath.Glob(filepath.Join(s.Options.DataDir, "*.commits", "0*.commits"))
		s.Must(err)
		info, err := os.Stat(segments[len(segments)-1])
		s.Must(err)
		return segments[len(segments)-1], info.Size()
	}
	before, sizeBefore := newest()
	s.Sample()
	s.Stop()
	if path, size := newest(); path == before {
		s.Must(os.Truncate(path, max(size-missing, sizeBefore)))
	} else {
		s.Must(os.Remove(path))
	}
}
