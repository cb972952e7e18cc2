package alert

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/lagtest"
	"example.com/tidemark/internal/monitor"
)

var (
	simulatedDays = flag.Int("days", 16, "healthy group-days to simulate, and as many faults")
	firstSeed     = flag.Uint64("seed", 0, "the first seed. The rules were tuned on those below 200,000")
	explain       = flag.Bool("explain", false, "log each of the judge's false alarms and misses")
)

var watchers = []string{"Tidemark", "offset lag over 1,000", "offset lag over 100,000", "Burrow's rules"}

// simulation watches one workload with the judge and a default route, and with each baseline.
type simulation struct {
	*lagtest.Workload
	judge   lag.Judge
	machine machine
	group   lag.Group
	burrow  []burrowRow
	holds   [4]held
}

func newSimulation(seed uint64) *simulation {
	s := &simulation{Workload: lagtest.Generate(seed)}
	s.judge.Rules, s.burrow = s.Rules, make([]burrowRow, len(s.Partitions))
	s.machine = machine{Incidents: map[string]*incident{}, route: &route{verdicts: defaultVerdicts, hold: defaultHold}}
	s.OnCommit = func(partition int, offset int64, at time.Duration) { s.burrow[partition].commit(offset, at) }
	for s.Clock < s.WarmUp {
		s.sample()
	}
	return s
}

// sample says for which watchers an alert starts.
func (s *simulation) sample() (fired [4]bool) {
	s.Next()
	reading := s.Read()
	s.group = s.judge.Evaluate(reading).Groups[0]
	if s.group.Verdict != lag.OK || len(s.machine.Incidents) > 0 {
		s.machine.step(&monitor.Snapshot{At: reading.At, Reachable: true, Groups: []*monitor.Group{{Group: s.group}}})
	}
	fired[0] = slices.ContainsFunc(s.machine.Outbox, func(n notice) bool { return n.Status == firing && n.Previous == nil })
	s.machine.Outbox = nil
	troubled := false
	for i := range s.burrow {
		troubled = s.burrow[i].troubled(s.Partitions[i].End, s.Clock) || troubled
	}
	total := offsetLag(s.Model)
	for i, on := range []bool{total > 1000, total > 100_000, troubled} {
		fired[i+1] = s.holds[i+1].fires(on, s.Clock)
	}
	return fired
}

func (s *simulation) firing(watcher int) bool {
	if watcher == 0 {
		return len(s.machine.active()) > 0
	}
	return s.holds[watcher].firing
}

func (s *simulation) String() string {
	return fmt.Sprintf("%s, %d partitions at %.3g/s, %d members, commits every %s, at %s: %s. %s",
		s.Kind, len(s.Partitions), s.Partitions[0].Rate, len(s.Members), s.CommitEvery, s.Clock.Round(time.Second), s.group.Verdict, s.group.Reason)
}

// score is how one watcher did.
type score struct {
	falseAlarms, inTime, missed int
	delays                      []time.Duration
}

func healthyDay(t *testing.T, seed uint64, scores *[4]score) {
	s := newSimulation(seed)
	for end := s.Clock + 24*time.Hour; s.Clock < end; {
		for i, fired := range s.sample() {
			if fired {
				scores[i].falseAlarms++
			}
			if fired && i == 0 && *explain {
				t.Logf("false alarm, seed %d: %s", seed, s)
			}
		}
	}
}

// oneFault counts from the arrival of the first record that then waits longer than the allowance, or from
// the start of a storm. An alert is in time if its hold began within twice the allowance of that.
// An alarm that is already firing counts as found at once.
func oneFault(t *testing.T, seed uint64, scores *[4]score) {
	s, fault := newSimulation(seed), ""
	for settled := s.Clock + time.Duration(seed%60)*time.Minute; s.Clock < settled || !s.Calm() || s.firing(0); {
		s.sample()
	}
	for n := seed; !s.Inject(fault); n = n*6364136223846793005 + 1442695040888963407 {
		fault = lagtest.Faults[(n^n>>40)%uint64(len(lagtest.Faults))]
	}
	var onset time.Duration
	var alertedAt [4]time.Duration
	if fault == "rebalance storm" {
		onset = s.Clock
	}
	for onset == 0 || s.Clock < onset+4*s.Allowance+time.Hour && slices.Contains(alertedAt[:], 0) {
		s.sample()
		if arrival := s.ArrivalOfOldest(); onset == 0 && s.Clock-arrival > s.Allowance {
			onset = arrival
		}
		for i := range alertedAt {
			if alertedAt[i] == 0 && s.firing(i) {
				alertedAt[i] = s.Clock
			}
		}
	}
	for i, at := range alertedAt {
		delay := max(at-onset, 0)
		if at == 0 {
			scores[i].missed++
		} else if scores[i].delays = append(scores[i].delays, delay); delay <= 2*s.Allowance+defaultHold {
			scores[i].inTime++
			continue
		}
		if i == 0 && *explain {
			t.Logf("%s found after %s, with an allowance of %s, seed %d: %s", fault, delay.Round(time.Second), s.Allowance.Round(time.Second), seed, s)
		}
	}
}

// make simulate runs this on 1,000 seeds.
func TestSimulatedGroupsRaiseNoFalseAlarmAndNoFaultIsMissed(t *testing.T) {
	t.Parallel()
	var scores [4]score
	days := *simulatedDays
	parts := make([][4]score, runtime.GOMAXPROCS(0))
	var wg sync.WaitGroup
	for part := range parts {
		wg.Go(func() {
			for n := part; n < days; n += len(parts) {
				healthyDay(t, *firstSeed+uint64(n), &parts[part])
				oneFault(t, *firstSeed+uint64(n), &parts[part])
			}
		})
	}
	wg.Wait()
	for _, part := range parts {
		for i, s := range part {
			scores[i] = score{scores[i].falseAlarms + s.falseAlarms, scores[i].inTime + s.inTime, scores[i].missed + s.missed, append(scores[i].delays, s.delays...)}
		}
	}
	var report strings.Builder
	table := tabwriter.NewWriter(&report, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tfalse alarms in 100 group-days\tfaults found in time\tnever found\tmedian time to alert\t90th percentile")
	for i, s := range scores {
		slices.Sort(s.delays)
		s.delays = append(s.delays, 0)
		fmt.Fprintf(table, "%s\t%.1f\t%.1f%%\t%d\t%s\t%s\n", watchers[i], 100*float64(s.falseAlarms)/float64(days), 100*float64(s.inTime)/float64(days),
			s.missed, s.delays[(len(s.delays)-1)/2].Round(time.Second), s.delays[(len(s.delays)-1)*9/10].Round(time.Second))
	}
	must(t, table.Flush())
	t.Logf("%d healthy group-days and %d faults, from seed %d:\n%s", days, days, *firstSeed, &report)
	if ours := scores[0]; 100*ours.falseAlarms >= days || 100*ours.inTime < 99*days {
		t.Error("the aim is under 1 false alarm in 100 group-days, and 99% of faults found in time; -explain lists the failures")
	}
}
