package lagtest

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/pattern"
)

const (
	// Interval is the monitor's default, as are the limits below.
	Interval   = 10 * time.Second
	maxTimeLag = time.Minute
	window     = 10 * time.Second

	day = 24 * time.Hour
)

// Faults are the kinds that Inject knows.
var Faults = []string{"stopped", "poison record", "hung member", "too slow", "hot partition", "rebalance storm", "crash loop", "open transaction"}

// Workload is a healthy group with a life of its own: daily swings, bursts, deploys and failed commits.
type Workload struct {
	*Model
	Kind  string
	Rules lag.Rules
	// Allowance is how long its records may wait, given how it truly commits.
	Allowance time.Duration
	// WarmUp is the time that it takes to show its cadence to a judge that has no history of it.
	WarmUp time.Duration

	random      *rand.Rand
	agenda      []appointment // by time
	burst       float64
	recoveredAt time.Duration
	swing       float64
}

type appointment struct {
	at time.Duration
	do func()
}

// Generate makes the workload of a seed.
func Generate(seed uint64) *Workload {
	w := &Workload{random: rand.New(rand.NewPCG(seed, 1)), burst: 1, Rules: lag.Rules{MaxTimeLag: maxTimeLag, Window: window}}
	partitions := 1 + w.random.IntN(6)
	members, rate := 1+w.random.IntN(partitions), w.spread(0.5, 2000)
	every := pick(w, 2*time.Second, 5*time.Second, 5*time.Second, 5*time.Second, 15*time.Second, 30*time.Second, time.Minute)
	switch w.Kind = pick(w, "service", "service", "service", "service", "service", "sparse", "checkpointing", "checkpointing", "batch"); w.Kind {
	case "sparse":
		rate = w.spread(1.0/1800, 1.0/20)
	case "checkpointing":
		members, rate, every = 1, w.spread(0.01, 2000), w.between(time.Minute, 15*time.Minute)
	case "batch":
		members, every = 1, 5*time.Second
	}
	w.Model = New(seed, partitions, members, rate, every)
	w.Standalone, w.Recommits, w.swing = w.Kind == "checkpointing", w.Kind == "checkpointing" || w.random.IntN(2) == 0, 0.5*w.random.Float64()
	w.EventAge, w.Unstamped = pick(w, 0, 0, 0, 0, 0, 10*time.Minute, 6*day, -time.Hour), w.random.IntN(20) == 0
	headroom := w.spread(2, 10)
	for i := range w.Members {
		w.Members[i].Capacity = headroom*rate*math.Ceil(float64(partitions)/float64(members)) + 1
	}
	w.Allowance, w.WarmUp = max(maxTimeLag, 2*every+every/4), 5*every+5*time.Minute
	if w.Kind == "batch" {
		w.runInBatches()
	} else {
		w.every(6*time.Hour, w.bursts)
		w.every(day, w.dump)
		w.every(12*time.Hour, func() { w.interrupt(w.deploy) })
		w.every(12*time.Hour, func() { w.interrupt(func() { w.SkipCommit(0) }) })
	}
	if rate < 0.1 {
		w.WarmUp += min(time.Duration(8/rate/float64(partitions))*time.Second, 2*time.Hour)
	}
	return w
}

func pick[T any](w *Workload, from ...T) T { return from[w.random.IntN(len(from))] }

// spread picks a number with every order of magnitude as likely as the next.
func (w *Workload) spread(least, most float64) float64 {
	return least * math.Pow(most/least, w.random.Float64())
}

func (w *Workload) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.random.Int64N(int64(most-least)))
}

func (w *Workload) after(d time.Duration, do func()) {
	at := w.Clock + d
	i, _ := slices.BinarySearchFunc(w.agenda, at+1, func(a appointment, at time.Duration) int { return cmp.Compare(a.at, at) })
	w.agenda = slices.Insert(w.agenda, i, appointment{at, do})
}

// every does something at random times, a mean time apart, while the group is healthy.
func (w *Workload) every(mean time.Duration, do func()) {
	w.after(time.Duration(w.random.ExpFloat64()*float64(mean)), func() {
		do()
		w.every(mean, do)
	})
}

// Next lets one interval pass, give or take what a sample's timing varies by.
func (w *Workload) Next() {
	for len(w.agenda) > 0 && w.agenda[0].at <= w.Clock {
		do := w.agenda[0].do
		w.agenda = w.agenda[1:]
		do()
	}
	w.Surge = w.burst * (1 + w.swing*math.Sin(2*math.Pi*w.Clock.Seconds()/day.Seconds()))
	w.Step(w.between(Interval-100*time.Millisecond, Interval+300*time.Millisecond))
}

// interrupt does something that costs a commit, unless the last such thing may still be doing so.
// A group that misses two in a row is not healthy.
func (w *Workload) interrupt(do func()) {
	if w.Clock >= w.recoveredAt {
		w.recoveredAt = w.Clock + 3*w.CommitEvery + time.Duration(len(w.Members))*2*time.Minute
		do()
	}
}

// bursts raises the rate up to tenfold, for up to two minutes.
func (w *Workload) bursts() {
	w.burst = w.spread(2, 10)
	w.after(w.between(10*time.Second, 2*time.Minute), func() { w.burst = 1 })
}

// dump adds up to ten minutes of work at once.
func (w *Workload) dump() {
	work := w.between(10*time.Second, 10*time.Minute).Seconds() * w.Members[0].Capacity * float64(len(w.Members)) / float64(len(w.Partitions))
	for i := range w.Partitions {
		w.Dump(i, int64(work))
	}
}

// deploy replaces the members, all at once or one by one, on the same hosts or on new ones. One in five is rolled back.
func (w *Workload) deploy() {
	rolling, newHosts := w.random.IntN(2) == 0, w.random.IntN(2) == 0
	replaceAll := func() {
		down := w.between(10*time.Second, 90*time.Second)
		for i := range w.Members {
			start := time.Duration(0)
			if rolling {
				start = time.Duration(i) * (down + Interval)
			}
			w.after(start, func() { w.Members[i].Away = true })
			w.after(start+down, func() {
				if w.Restart(i); newHosts {
					w.Members[i].Host = fmt.Sprint("/10.1.0.", w.lives)
				}
				w.Rebalancing = !w.Standalone && w.random.IntN(4) == 0
				w.after(time.Second, func() { w.Rebalancing = false })
			})
		}
	}
	if replaceAll(); w.random.IntN(5) == 0 {
		w.after(w.between(2*time.Minute, 30*time.Minute), func() { w.interrupt(replaceAll) })
	}
}

// runInBatches starts the consumer on a schedule, and stops it once it has caught up. Half of such jobs have an entry.
func (w *Workload) runInBatches() {
	period := w.between(15*time.Minute, 2*time.Hour)
	w.Members[0].Capacity = w.Partitions[0].Rate * float64(len(w.Partitions)) * w.spread(10, 100)
	w.Allowance, w.WarmUp = 2*period+period/4, 4*period+5*time.Minute
	if w.random.IntN(2) == 0 {
		w.Allowance, w.WarmUp = period+period/4, period+10*time.Minute
		all, _ := pattern.Parse("*")
		w.Rules.Policies = lag.Policies{{Match: []pattern.Pattern{all}, Keys: []lag.PolicyKey{{
			Setting: lag.Setting{Key: "max_time_lag"}, Apply: func(p *lag.Policy, _ time.Time) { p.MaxTimeLag = w.Allowance },
		}}}}
	}
	var start, finish func()
	start = func() {
		w.Restart(0)
		w.after(Interval, finish)
		w.after(period, start)
	}
	finish = func() {
		if w.Members[0].Away = w.Clock-w.ArrivalOfOldest() < 2*Interval; !w.Members[0].Away {
			w.after(Interval/2, finish)
		}
	}
	start()
}

// canHave reports whether a fault can befall this kind of group.
func (w *Workload) canHave(fault string) bool {
	steady, joins := w.Kind == "service" || w.Kind == "checkpointing" && w.Partitions[0].Rate > 0.5, w.Kind == "service" || w.Kind == "sparse"
	return map[string]bool{
		"stopped": true, "poison record": w.Kind != "batch", "open transaction": w.Kind != "batch",
		"too slow": steady, "hot partition": steady && len(w.Partitions) > 1,
		"hung member": joins, "crash loop": joins, "rebalance storm": joins && len(w.Members) > 1,
	}[fault]
}

// Inject ends the group's healthy life with a fault, unless its kind cannot have that one.
func (w *Workload) Inject(fault string) bool {
	if !w.canHave(fault) {
		return false
	}
	w.agenda, w.burst = nil, 1
	switch fault {
	case "stopped":
		for i := range w.Members {
			w.Members[i].Away = true
		}
	case "poison record":
		w.Partitions[0].Poisoned = true
	case "hung member":
		w.Members[0].Hung = true
	case "too slow":
		w.swing = 0
		for i := range w.Members {
			w.Members[i].Capacity = w.Partitions[0].Rate * float64(len(w.Partitions)/len(w.Members)) * (0.2 + 0.6*w.random.Float64())
		}
	case "hot partition":
		w.swing, w.Partitions[0].Rate = 0, w.Members[0].Capacity*w.spread(1.3, 4)
	case "rebalance storm":
		w.comeAndGo(w.between(20*time.Second, 5*time.Minute), w.between(time.Second, time.Minute), true)
	case "crash loop":
		w.Partitions[0].Poisoned = true
		for i := 1; i < len(w.Members); i++ {
			w.Members[i].Away = true
		}
		w.comeAndGo(w.between(5*time.Second, time.Minute), w.between(time.Second, 2*time.Minute), false)
	case "open transaction":
		w.Partitions[0].Open = true
	}
	return true
}

// comeAndGo has the first member hang, leave and join again, for ever.
func (w *Workload) comeAndGo(stay, away time.Duration, storm bool) {
	if storm { // it shows only once it has come round a few times
		w.Allowance = max(w.Allowance, 2*(stay+away+Interval))
	}
	var join func()
	join = func() {
		w.Restart(0)
		w.Members[0].Hung = true
		w.after(stay, func() {
			w.Members[0].Away = true
			w.after(away, join)
		})
	}
	join()
}

// Calm reports whether the group has caught up, with all its members back from any deploy.
func (w *Workload) Calm() bool {
	away := w.Kind != "batch" && slices.ContainsFunc(w.Members, func(m Member) bool { return m.Away })
	return !away && !w.Rebalancing && w.burst == 1 && w.Clock-w.ArrivalOfOldest() < w.Allowance/2
}
