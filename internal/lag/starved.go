package lag

// backlogWork is how a member that is working off a backlog is doing, over all of its partitions.
type backlogWork struct {
	busy            bool
	backlog         float64 // offsets
	inflow, outflow float32
}

// workOf tells whether a member is moving on a partition where it is well behind. Clients hand over
// one partition's fetched records before the next's, so its others may stand still meanwhile.
func (j *evaluation) workOf(owner *Member) backlogWork {
	if owner == nil {
		return backlogWork{}
	}
	if j.work == nil {
		j.work = make(map[*Member]backlogWork, len(j.Members))
		for i := range j.Positions {
			s := j.subject(i, nil)
			work := j.work[s.Owner]
			work.busy = work.busy || j.moving(s.watch) && s.watch.waiting == forRecords && s.wait > j.allowance/2
			work.inflow, work.outflow = work.inflow+s.watch.inflow, work.outflow+s.watch.outflow
			work.backlog += float64(max(s.Log.LastStable-s.Next(), 0))
			j.work[s.Owner] = work
		}
	}
	return j.work[owner]
}
