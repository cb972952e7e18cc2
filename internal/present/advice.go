package present

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

// Step is something to do next. Its command is safe to paste: one that could
// change anything lacks --execute. In place of a command it may have an entry for tidemark.yaml.
type Step struct{ Why, Command, Entry string }

// adviser words the steps for one group.
type adviser struct {
	*lag.Group
	target Target
}

func (a adviser) run(why, verb string, flags ...string) Step {
	return Step{Why: why, Command: a.target.Command("group "+verb, []string{a.Name}, flags...)}
}

func (a adviser) follow(why string) Step { return a.run(why, "describe", "--watch") }

func (a adviser) idle() bool { return a.Members != nil && len(a.Members) == 0 }

// Advise says what to do about a group, whose rows it needs. One that is ok gets no steps.
func Advise(g *lag.Group, target Target) []Step {
	a := adviser{g, target}
	switch g.Verdict {
	case lag.OK:
		return nil
	case lag.DataLost, lag.PastEnd:
		why := "Plan to resume at the oldest record that is left"
		if !a.idle() {
			why = "Stop its consumers, then plan to resume at the oldest record that is left"
		}
		return []Step{a.run(why, "reset", append(topicFlags(g), "--to-earliest")...)}
	case lag.AtRisk:
		return a.atRisk()
	case lag.Missing:
		return []Step{{Why: "See why its application does not start or commit, and whether it goes by another name", Command: target.Command("group list", nil)}}
	case lag.Stuck:
		return a.stuck()
	case lag.Rebalancing:
		return a.rebalancing()
	case lag.Stopped:
		return a.stopped()
	case lag.Blocked:
		return a.blocked()
	case lag.FallingBehind:
		return []Step{a.follow(a.toSpeedUp() + ", and follow the backlog")}
	case lag.Behind:
		return []Step{a.follow("Follow its progress")}
	case lag.Expiring:
		backup := a.run("Save its offsets while they last", "backup")
		backup.Command += " > " + text.ShellQuote("offsets-"+url.QueryEscape(g.Name)+".json")
		return []Step{backup}
	}
	return []Step{a.run("See each partition", "describe")}
}

func (a adviser) atRisk() []Step {
	limit, then := "retention.ms=MILLISECONDS", "Get its consumers reading, and follow them"
	switch a.Cause {
	case lag.RetentionBySize:
		limit = "retention.bytes=BYTES"
	case lag.Tombstones:
		limit, then = "delete.retention.ms=MILLISECONDS", "If the time has passed, rebuild what its consumers keep from the start of the topic. "+then
	}
	// The broker refuses the word that stands for the number.
	raise := a.target.Command("topic alter", []string{a.Worst().Topic}, "--set", limit)
	return []Step{{Why: "Raise the topic's retention: put in a number, and this acts at once", Command: raise}, a.follow(then)}
}

func (a adviser) peek(why string) Step { return a.run(why, "peek", "--topic", RowName(a.Worst())) }

// stuck offers to skip a record only where that record is the likeliest fault, and never without a condition.
func (a adviser) stuck() []Step {
	if a.Share() { // Kafka itself gives up on a record that keeps failing.
		return []Step{a.peek("Its members acknowledge nothing there, so they hang, crash or wait for something that is down. Read their logs, and see the oldest record")}
	}
	skip := a.run("Only if its log shows it failing on that record, stop its consumers and plan to skip it", "skip", "--topic", RowName(a.Worst()))
	switch a.Cause {
	case lag.PoisonRecord:
		return []Step{a.peek("See the record that it would read next"), skip}
	case lag.OwnerStands:
		return []Step{a.peek("Either the consumer hangs, or it cannot process one record. See the record that it would read next"), skip}
	case lag.CrashLoop:
		return []Step{a.peek(crashReadings), skip}
	case lag.NeverCommits:
		return []Step{a.peek("Either it cannot process the first record there, or it has paused that partition. Read its log, and see the oldest record")}
	}
	return []Step{a.peek("Either the consumer hangs or waits for something that is down, or one record holds up all of its partitions. Read its log, and see the record that it would read next")}
}

const crashReadings = "Either it crashes, perhaps on one record, or it takes longer than max.poll.interval.ms over a batch. Read its log, and see the record that it would read next"

func (a adviser) rebalancing() []Step {
	switch a.Cause {
	case lag.CrashLoop:
		return []Step{a.peek(crashReadings)}
	case lag.HeldInRebalance:
		return []Step{a.follow("A rebalance waits for its slowest member, for up to max.poll.interval.ms. Follow it, and restart a member that does not rejoin")}
	}
	return []Step{a.run("Either a member overruns max.poll.interval.ms, so raise that or lower max.poll.records, or it keeps crashing or losing its connection. Read its log, and see who comes and goes", "events")}
}

func (a adviser) blocked() []Step {
	steps := []Step{a.follow("Have the producer end its transaction, and see the group go on")}
	if !a.Policy.Sets("max_time_lag") {
		steps = append(steps, Step{Why: "Or, if the producer ends one only at each checkpoint, allow for two of those in tidemark.yaml", Entry: entry(a.Name, "max_time_lag: 12m")})
	}
	return steps
}

func (a adviser) stopped() []Step {
	if !a.idle() && a.Share() {
		return []Step{a.run("No member reads these partitions. See what its members subscribe to", "describe")}
	}
	if !a.idle() {
		return []Step{
			a.run("Either a member that read these partitions has died, so see what its members own", "describe"),
			a.run("Or the group has left the topic for good, so plan to delete its commits there", "delete-offsets", topicFlags(a.Group)...),
		}
	}
	steps := []Step{a.follow("Start its consumers, and follow them")}
	if !a.Policy.Sets("max_time_lag") && a.Allowance <= a.Policy.MaxTimeLag {
		steps = append(steps, Step{Why: "Or, if it is a batch job, give it its period and some more in tidemark.yaml", Entry: entry(a.Name, "max_time_lag: 26h")})
	}
	return steps
}

func (a adviser) toSpeedUp() string {
	if a.Share() {
		return "Add consumers, which a share group can have more of than partitions, or speed them up"
	}
	switch a.Cause {
	case lag.HotPartition:
		return "More consumers will not help one partition. Spread the producer's keys, or make the consumer faster"
	case lag.SlowMember:
		return "Look at that member and its host, or give it fewer partitions"
	case lag.TooFewConsumers:
		return "Add consumers, up to one for each partition, or speed them up"
	case lag.SlowConsumers:
		if a.IdleMembers() > 0 {
			return "Some members are idle already. Make the consumers faster, or give the topic more partitions"
		}
		return "Each partition has its own member. Make them faster, or add partitions and members together"
	}
	return "Speed up its consumers, or give it more if it has partitions to share"
}

// topicFlags names exactly the partitions that have the group's verdict, since a
// reset of their whole topic would move healthy ones too.
func topicFlags(g *lag.Group) []string {
	var topics []string
	partitions := map[string][]string{}
	for i := range g.Rows {
		if r := &g.Rows[i]; r.Verdict == g.Verdict {
			topics = append(topics, r.Topic)
			partitions[r.Topic] = append(partitions[r.Topic], strconv.Itoa(int(r.Partition)))
		}
	}
	var flags []string
	for _, topic := range slices.Compact(topics) {
		flags = append(flags, "--topic", topic+":"+strings.Join(partitions[topic], ","))
	}
	return flags
}
