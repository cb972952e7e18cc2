package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/change/translate"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

// align finds the groups' places by comparing the two clusters' records.
func (m Migration) align(ctx context.Context, e *Engine) (map[string]*migrate, []LeftOut, error) {
	source := newSnapshot()
	groups, leftOut, err := m.readSource(ctx, source)
	if err != nil {
		return nil, nil, err
	}
	jobs := map[Partition]*translate.Job{}
	for _, g := range groups {
		for p, commit := range g.commits {
			if jobs[p] == nil {
				jobs[p] = &translate.Job{Source: p, Target: m.copyOf(p)}
			}
			jobs[p].Commits = append(jobs[p].Commits, commit.Offset)
		}
	}
	ordered := slices.SortedFunc(maps.Values(jobs), func(a, b *translate.Job) int { return a.Source.Compare(b.Source) })
	if err := m.checkCopies(ctx, e, source, ordered); err != nil {
		return nil, nil, err
	}
	for _, job := range ordered {
		slices.Sort(job.Commits)
		job.Commits = slices.Compact(job.Commits)
	}
	mirror := translate.Mirror{Source: m.Source.Cluster, Target: e.Cluster}
	if m.Progress != nil {
		mirror.Progress = func(done int, bytes int64) {
			m.Progress(fmt.Sprintf("comparing records: %s of %s, %s read", text.Count(int64(done)), text.Plural(len(jobs), "partition"), text.Bytes(bytes)))
		}
	}
	mirror.Run(ctx, ordered)
	if err := untranslated(ordered, groups); err != nil {
		return nil, nil, err
	}
	actions := make(map[string]*migrate, len(groups))
	for _, g := range groups {
		actions[g.name] = aligned(g, jobs, "from cluster "+cmp.Or(m.Source.Cluster.Name(), source.clusterID))
	}
	return actions, leftOut, nil
}

// readSource returns the groups in order of name, with only their commits that are in scope.
func (m Migration) readSource(ctx context.Context, s *snapshot) (groups []groupState, leftOut []LeftOut, err error) {
	names := m.Groups
	if len(names) == 0 {
		if names, leftOut, err = m.Source.Matching(ctx, m.Selection, nil); err != nil {
			return nil, nil, fmt.Errorf("on the source: %w", err)
		}
	}
	scopes := map[string]Scope{}
	for _, name := range names {
		scopes[name] = m.Scope
	}
	read, err := m.Source.addGroups(ctx, s, scopes)
	if err != nil {
		return nil, nil, fmt.Errorf("on the source: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(scopes)) {
		g, err := m.sourceGroup(s, read[name])
		switch {
		case len(m.Groups) == 0 && (errors.Is(err, ErrNoCommit) || errors.Is(err, ErrNoGroup)):
			leftOut = append(leftOut, LeftOut{name, "no commits to migrate"})
		case err != nil:
			return nil, nil, fmt.Errorf("on the source: %w", err)
		default:
			groups = append(groups, g)
		}
	}
	return groups, leftOut, nil
}

func (m Migration) sourceGroup(s *snapshot, read cluster.Result[groupState]) (groupState, error) {
	g := read.Value
	if read.Err != nil {
		return g, read.Err
	}
	if g.share() {
		return g, fmt.Errorf("%q %w, and only consumer groups can be migrated", g.name, ErrShareGroup)
	}
	partitions, err := s.of(g).resolveExisting(m.Scope)
	if err = cmp.Or(err, g.unsettled(partitions)); err != nil {
		return g, err
	}
	maps.DeleteFunc(g.commits, func(p Partition, _ *cluster.Commit) bool { return !s.has(p) || !m.Scope.Includes(p) })
	switch {
	case len(g.commits) == 0:
		return g, fmt.Errorf("group %q %w to migrate", g.name, ErrNoCommit)
	case m.Final && g.active != nil:
		return g, g.active
	}
	return g, nil
}

// checkCopies refuses a topic whose copy cannot hold its partitions one for one.
func (m Migration) checkCopies(ctx context.Context, e *Engine, source *snapshot, jobs []*translate.Job) error {
	originals := map[string]string{} // by the copy's name
	for _, job := range jobs {
		if other, taken := originals[job.Target.Topic]; taken && other != job.Source.Topic {
			return invalidf("topics %q and %q would both be looked for in %q", other, job.Source.Topic, job.Target.Topic)
		}
		originals[job.Target.Topic] = job.Source.Topic
	}
	read := slices.Collect(maps.Values(originals))
	for _, topic := range slices.Sorted(maps.Keys(m.Renames)) {
		if !slices.Contains(read, topic) {
			return invalidf("topic %q is to be renamed, but no group to migrate has a commit on it", topic)
		}
	}
	copies, target := slices.Sorted(maps.Keys(originals)), newSnapshot()
	if err := e.addTopics(ctx, target, copies); err != nil {
		return err
	}
	for _, name := range copies {
		original := originals[name]
		switch had, has := source.topics[original].partitions, target.topics[name].partitions; {
		case target.clusterID == source.clusterID && name == original:
			return invalidf("the source and the target are the same cluster, %s", source.clusterID)
		case has == 0:
			return fmt.Errorf("on the target, topic %q %w%s", name, ErrNoPartition, likelyCopy(original, e.topicNames(ctx)))
		case has != had:
			return fmt.Errorf("topic %q has %s on the source and %d on the target, so its partitions were not copied one for one", original, text.Plural(had, "partition"), has)
		}
	}
	return nil
}

// likelyCopy points to a topic with the name that MirrorMaker gives a copy.
func likelyCopy(original string, topics []string) string {
	for _, topic := range topics {
		if alias, ok := strings.CutSuffix(topic, "."+original); ok {
			return fmt.Sprintf("; if its copy is %q, give --topic-prefix %s.", topic, alias)
		}
	}
	return ""
}

// untranslated names the first few refusals. Those that no wait would mend come alone, so that nobody waits for them.
func untranslated(jobs []*translate.Job, groups []groupState) error {
	failed := slices.DeleteFunc(slices.Clone(jobs), func(job *translate.Job) bool { return job.Err == nil })
	if final := slices.DeleteFunc(slices.Clone(failed), func(job *translate.Job) bool { return errors.Is(job.Err, translate.ErrBehind) }); len(final) > 0 {
		failed = final
	}
	const most = 5
	var errs []error
	for _, job := range failed[:min(len(failed), most)] {
		i := slices.IndexFunc(groups, func(g groupState) bool { c := g.commits[job.Source]; return c != nil && c.Offset == job.FailedCommit })
		errs = append(errs, fmt.Errorf("group %q on %s: %w", groups[i].name, job.Source, job.Err))
	}
	if len(failed) > most {
		errs = append(errs, fmt.Errorf("and %s", text.Plural(len(failed)-most, "more partition")))
	}
	return errors.Join(errs...)
}

func aligned(g groupState, jobs map[Partition]*translate.Job, summary string) *migrate {
	a := newMigrate(summary, len(g.commits))
	var uncounted []Partition
	for _, p := range g.committed() {
		commit, job := g.commits[p], jobs[p]
		if commit == nil {
			continue // pending, and out of scope
		}
		i, _ := slices.BinarySearch(job.Commits, commit.Offset)
		place := &job.Places[i]
		translated := &Translated{
			SourceTopic: &job.Source.Topic, SourceOffset: commit.Offset, SourceTime: knownTime(recordTime(place.SourceTime)),
			Method: place.Method, Compared: place.Compared, RepeatedAtLeast: place.Repeated,
		}
		switch {
		case !place.AllCounted:
			uncounted = append(uncounted, job.Target)
		case g.active == nil:
			translated.Repeated = new(place.Repeated)
		}
		a.add(job.Target, place.Offset, commit.Metadata, translatedPlace{translated, recordTime(place.Time)})
		if place.Risk != "" {
			a.risks = append(a.risks, fmt.Sprintf("on %s %s", job.Target, place.Risk))
		}
	}
	if len(uncounted) > 0 {
		a.notes = append(a.notes, fmt.Sprintf("On %s the repeats could not all be counted, so there may be more: "+
			"a stretch that a restarted mirror copied twice comes twice to every consumer of the copy.", text.Some(uncounted)))
	}
	if g.active != nil {
		a.notes = append(a.notes, "The group is active on the source. What it reads there from now on is read again on the target, so the repeats are not all counted; --wait holds on until it has stopped.")
	}
	return a
}

func recordTime(millis int64) time.Time { return cluster.RecordTime(time.UnixMilli(millis)) }
