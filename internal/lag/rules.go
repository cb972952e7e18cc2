package lag

import "time"

const (
	// riskyShare is where the last quarter of retention.bytes begins.
	riskyShare = 0.75
	// crashLoopOwners in turn that all stand at one commit are a crash loop.
	crashLoopOwners = 3
	// fairTry is how long each of them must stay for the row to be stuck, and not just passed around.
	fairTry = 30 * time.Second
	// usualCheckpoint stands in for the cadence of consumers that assign their own partitions, until they have shown it.
	usualCheckpoint = 5 * time.Minute
)

// missedTwo is when something that is due at an interval has been missed twice.
func missedTwo(interval time.Duration) time.Duration { return 2*interval + interval/4 }

// allowance is how long the records of a group with a cadence may wait. An entry that
// leaves room for that cadence is taken at its word.
func (p *Policy) allowance(cadence time.Duration) time.Duration {
	if p.Sets("max_time_lag") && p.MaxTimeLag > cadence {
		return p.MaxTimeLag
	}
	return max(p.MaxTimeLag, missedTwo(cadence))
}

// readsFromStart reports whether the group is expected to commit on records that were there before it.
func (p *Policy) readsFromStart() bool {
	return p.AutoOffsetReset == ResetEarliest || p.Required && p.AutoOffsetReset != ResetLatest
}

// subject is one row under judgement.
type subject struct {
	*Position
	row   *Row
	watch *rowWatch
	// wait is how long it has been waiting, by the best evidence.
	wait time.Duration
	// stamped is set if that rests on a timestamp, and undated if there is no good evidence.
	stamped, undated bool
}

// subject weighs the evidence of how long a row has waited. A timestamp counts only where the
// arrival was not seen, and only if it can be the time of arrival.
func (j *evaluation) subject(i int, r *Row) subject {
	s := subject{Position: &j.Positions[i], row: r, watch: j.watchOf(i)}
	w, stamp := s.watch, s.Log.HeldSince
	if w.waiting == forNothing {
		return s
	}
	if s.wait = w.waited; w.slack.duration() <= closeWatch {
		return s
	}
	if w.waiting == forRecords {
		stamp = time.Time{}
		if b := s.Backlog; b != nil && s.Next() < s.Log.LastStable {
			if stamp = b.Oldest.Time(); !b.Later.IsZero() && (stamp.IsZero() || b.Later.Time().Before(stamp)) {
				stamp = b.Later.Time()
			}
		}
	}
	switch age := j.ReadAt.Sub(stamp).Truncate(time.Millisecond); {
	case stamp.IsZero() || age < -closeWatch:
		s.undated = w.slack == forever && s.Committed <= s.Log.LastStable
	case age > s.wait && (w.slack == forever || age <= w.waited+w.slack.duration()):
		s.wait, s.stamped = age, true
	}
	return s
}

func (j *evaluation) late(s *subject) bool {
	wait := s.wait
	if s.watch.trend.growing() { // it must not seem to recover at each commit
		wait += max(j.cadence-s.watch.still.duration(), 0)
	}
	return s.watch.waiting == forRecords && wait > j.allowance && (s.Backlog == nil || s.Backlog.Obstacle != ReadFailed)
}

func (j *evaluation) verdict(s *subject) (Verdict, Cause) {
	r := s.row
	if r.Lost != nil && *r.Lost > 0 {
		return DataLost, NoCause
	}
	if cause := j.risk(s); cause != NoCause {
		return AtRisk, cause
	}
	switch {
	case s.Committed > s.Log.HighWatermark:
		return PastEnd, NoCause
	case r.Committed != nil && j.late(s):
		return j.lateVerdict(s)
	case r.Committed == nil && j.neverCommits(s):
		return Stuck, NeverCommits
	case s.watch.waiting == forTransaction && s.wait > j.MaxTimeLag:
		return Blocked, NoCause
	case r.Committed == nil && (r.Unread == nil || *r.Unread > 0) && !j.firstCommitIsDue(s):
		return Uncommitted, NoCause
	case j.unjudged(s):
		return Unknown, NoCause
	}
	return OK, NoCause
}

// unjudged reports whether too little is known of a row that is not seen to be late.
func (j *evaluation) unjudged(s *subject) bool {
	r := s.row
	if s.undated || s.Backlog != nil && s.Backlog.Obstacle == ReadFailed && r.Error != nil {
		return true
	}
	// An estimate stands in for records that may not be read, and so does their arrival.
	return r.Error != nil && s.watch.waiting == forNothing && r.TimeLag == nil
}

// firstCommitIsDue reports whether a row with no commit has only just got its first records, and a member to read them.
func (j *evaluation) firstCommitIsDue(s *subject) bool {
	return s.Owner != nil && s.watch.waiting == forRecords && s.watch.dated() && !j.late(s)
}

// neverCommits reports whether an owner leaves a row with no commit, though records arrive
// on it. Some applications commit nowhere, and that alone is no fault.
func (j *evaluation) neverCommits(s *subject) bool {
	w := s.watch
	if s.Owner == nil || !j.commits && !j.Required || !j.ownerHadItsChance(w) || w.waiting != forRecords || j.workOf(s.Owner).busy {
		return false
	}
	if j.readsFromStart() {
		return j.late(s)
	}
	if w.slack == forever {
		return false
	}
	// One window is too short to wait out the allowance, so the oldest record's age stands in.
	b := s.Backlog
	return w.waited > j.allowance || j.waitedOut && j.justCommitted && w.inflow*float32(j.Window.Seconds()) >= steadyMoves &&
		b != nil && !b.Oldest.IsZero() && j.ReadAt.Sub(b.Oldest.Time()) > j.allowance && j.stall <= j.Window
}

// moving reports whether a row's commit has moved as lately as it is expected to.
func (j *evaluation) moving(w *rowWatch) bool {
	stall := j.stall
	if w.trend != nil && !j.waitedOut {
		stall = max(stall, 2*j.windowAge()) // a slow reader's commits are uneven
	}
	return w.moved && (w.still == 0 || w.still.duration() < stall)
}

// ownerHadItsChance reports whether the present owner has been watched for a window, and has had time to commit.
func (j *evaluation) ownerHadItsChance(w *rowWatch) bool {
	owned := w.owned.duration()
	return j.Window > 0 && owned >= j.windowAge() && owned > 0 && (owned >= j.stall || j.ReadAt.Sub(j.rebalances.Last) >= j.stall)
}

func (j *evaluation) lateVerdict(s *subject) (Verdict, Cause) {
	w, storm := s.watch, j.rebalances.Storm
	tenure, looping := j.crashLoop(s)
	switch work := j.workOf(s.Owner); {
	case j.moving(w) && w.trend.growing():
		return FallingBehind, NoCause
	case j.moving(w):
		return Behind, NoCause
	case work.busy && work.inflow > work.outflow:
		return FallingBehind, NoCause
	case work.busy:
		return Behind, NoCause
	case looping && tenure >= fairTry:
		return Stuck, CrashLoop
	case looping:
		return Rebalancing, CrashLoop
	case storm != nil:
		return Rebalancing, RebalanceStorm
	case j.rebalancing():
		return Rebalancing, HeldInRebalance
	case j.mayBeBetweenCheckpoints(s):
		return Behind, NoCause
	case s.Owner == nil && j.ownersKnown && len(j.Members) > 0:
		return Stopped, Unowned
	case s.Owner == nil && j.ownersKnown:
		return Stopped, NoMembers
	case s.Owner != nil && j.ownerHadItsChance(w):
		return Stuck, OwnerStands
	}
	return Behind, NoCause
}

// mayBeBetweenCheckpoints reports whether a row may be waiting for the next commit of a consumer that never joins, and
// whose cadence is not known. Consumers commit the leader epoch of what they read, and Kafka's tool has none.
func (j *evaluation) mayBeBetweenCheckpoints(s *subject) bool {
	return j.neverJoined() && s.LeaderEpoch >= 0 && !j.paced && !j.Sets("max_time_lag") && s.wait <= missedTwo(usualCheckpoint)
}

// crashLoop reports whether one owner after another has stood at a row's commit while records waited, and how long each stayed.
func (j *evaluation) crashLoop(s *subject) (tenure time.Duration, looping bool) {
	w := s.watch
	stood := min(w.still.duration(), s.wait)
	if j.stormReaches(s) && stood >= 2*j.rebalances.Storm.Period {
		return j.rebalances.Storm.Period, true
	}
	return stood / time.Duration(max(w.owners, 1)), w.owners >= crashLoopOwners && (w.owner != 0 || w.owned.duration() <= shortLife)
}

// stormReaches reports whether a member keeps leaving and joining, and may have had a row.
func (j *evaluation) stormReaches(s *subject) bool {
	switch storm := j.rebalances.Storm; {
	case storm == nil || storm.Host == "":
		return false
	case s.watch.owners > 1:
		return true
	case s.Owner != nil:
		return s.Owner.ClientID == storm.ClientID && s.Owner.Host == storm.Host
	}
	return len(j.Members) == 0 || j.rebalancing()
}

func lastQuarter(left, period time.Duration) bool { return left < period/4 }
