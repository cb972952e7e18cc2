// Package commits records every commit that a monitor sees on one cluster, whole, so that
// a group can be put back where it was. It is a directory of segments, which thin with age,
// and one file of positions that are kept whatever is thinned. A kill loses at most the
// sample in progress, and damage only the rest of its file.
package commits

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/tidemark/internal/files"
	"example.com/tidemark/internal/lag"
)

const (
	segmentName = "%010d.commits"
	keptName    = "kept.commits"

	// slip is the furthest that the clock may go back before the times already recorded
	// are taken to be wrong. Up to that, new times wait for it.
	slip = time.Minute
)

// Store is the recorded commits of one cluster. One goroutine writes, and any may read.
type Store struct {
	dir, cluster string

	mu       sync.RWMutex // guards the files, and what is known of them
	segments []*file      // in the order written
	kept     *file

	encoder      *encoder
	active       *file // the segment that the encoder continues, if any
	snapshotSize int64
	lastAt       int64
	unbroken     bool    // no sample was missed since lastAt
	unkept       []frame // positions that wait for the disk
	keptTidiedAt time.Time
	rows         []row
}

// Open reads a directory, which is made at the first write. The caller keeps other writers away.
func Open(dir, clusterID string) (*Store, error) {
	s := &Store{dir: dir, cluster: clusterID, encoder: newEncoder()}
	s.kept = &file{header: header{Version: formatVersion, Cluster: clusterID}, path: filepath.Join(dir, keptName)}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var newest contents
	for _, entry := range entries {
		c, err := s.load(entry.Name())
		if err != nil {
			return nil, err
		}
		if len(c.frames) > 0 && entry.Name() != keptName {
			newest = c
		}
	}
	s.resume(newest.frames)
	return s, nil
}

// load takes in one file, and removes what a kill in the middle of a rewrite left behind.
func (s *Store) load(name string) (c contents, err error) {
	path := filepath.Join(s.dir, name)
	var number int64
	if _, err := fmt.Sscanf(name, segmentName, &number); name != keptName && (err != nil || path != s.segmentPath(number)) {
		if strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".tmp") {
			return c, os.Remove(path)
		}
		return c, nil
	}
	if name != keptName && number <= s.lastNumber() {
		return c, os.Remove(path)
	}
	if c, err = readFile(path); err != nil {
		return c, err
	}
	if c.header.Version != 0 && c.header.Cluster != s.cluster {
		return c, fmt.Errorf("%s has the commits of cluster %q, not of %q", path, c.header.Cluster, s.cluster)
	}
	f := &file{path: path, size: c.size, damage: c.damage, header: header{
		Version: formatVersion, Cluster: s.cluster, First: number, Last: max(c.header.Last, number), Tier: min(max(c.header.Tier, 0), len(tiers)-1),
	}}
	if f.span(c.frames); name == keptName {
		s.kept = f
	} else {
		s.segments = append(s.segments, f)
	}
	return c, nil
}

// resume recalls where the groups last stood, to keep it if they moved while no monitor ran.
func (s *Store) resume(frames []frame) {
	d := newDecoder(nil)
	for _, f := range frames {
		if d.apply(f) != nil {
			return // a reader will report it
		}
	}
	if len(frames) > 0 {
		last := frames[len(frames)-1]
		s.encoder.copyFrom(d, last)
		s.lastAt = last.at
	}
}

func (s *Store) lastNumber() int64 {
	if len(s.segments) == 0 {
		return 0
	}
	return s.segments[len(s.segments)-1].Last
}

// SeenAt is a recent time as of which a replay gives the group's latest commits; zero if it has none.
func (s *Store) SeenAt(group string) time.Time {
	if g := s.encoder.groups[group]; g != nil && len(g.rows) > 0 {
		return timeOf(g.stood.at)
	}
	return time.Time{}
}

// Keep saves the groups' positions as of SeenAt from thinning, for 30 days. Call it before
// adding the sample in which they have moved. What it cannot write, it tries again next time.
func (s *Store) Keep(groups []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range groups {
		g := s.encoder.groups[name]
		if g == nil || len(g.rows) == 0 || g.keptAt == g.stood.at {
			continue
		}
		e := newEncoder()
		e.read(name, g.rows, g.stood)
		s.unkept, g.keptAt = append(s.unkept, frame{sighting: g.stood, segment: s.lastNumber()}.with(e.entries)), g.stood.at
	}
	if len(s.unkept) == 0 {
		return nil
	}
	if s.kept.size == 0 || s.kept.damage != nil {
		if err := s.rewriteKept(func(frames []frame) []frame { return frames }); err != nil {
			return err
		}
	}
	err := s.kept.extend(s.unkept...)
	if err == nil {
		s.unkept = nil
	}
	return err
}

// Sample is the commits that one look at the cluster found.
type Sample struct {
	// Began is before any of them was read, and Ended after all were.
	Began, Ended time.Time
	Groups       []lag.GroupState
	// MayLackGroups is set if a group that it lacks may exist, as some broker did not answer.
	MayLackGroups bool
	// Filtered is set if the monitor watches only some groups, and Watches then says which.
	Filtered bool
	Watches  func(group string) bool
	// Gap is the longest pause between samples that is not a gap.
	Gap time.Duration
}

// Missed notes that a sample could not be taken.
func (s *Store) Missed() { s.unbroken = false }

// Add records a sample, and thins the rest until all fits in size bytes.
func (s *Store) Add(sample Sample, size int64) error {
	f := s.stamp(sample)
	if a := s.active; a == nil || a.damage != nil || f.at <= a.until || f.at-a.from >= tiers[0].span.Milliseconds() ||
		a.size >= max(size/segmentsPerStore, min(4*s.snapshotSize, size/2)) {
		s.active = nil
		s.encoder.startSegment()
	}
	f = s.encode(f, sample)
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.write(f, size)
	if s.lastAt, s.unbroken = f.at, true; err != nil {
		s.active = nil // the encoder is ahead of the file
	}
	return errors.Join(err, s.tidy(sample.Ended, size))
}

// stamp rounds outwards, so that a commit is never dated before it was made.
func (s *Store) stamp(sample Sample) frame {
	f := frame{partial: sample.MayLackGroups || sample.Filtered}
	f.began, f.at = sample.Began.UnixMilli(), sample.Ended.Add(time.Millisecond-1).UnixMilli()
	if f.at <= s.lastAt && s.lastAt-f.at < slip.Milliseconds() {
		f.at = s.lastAt + 1
	}
	f.at = max(f.at, f.began)
	if s.unbroken && f.at > s.lastAt && f.began-s.lastAt <= sample.Gap.Milliseconds() {
		f.follows = s.lastAt
	}
	return f
}

func (s *Store) encode(f frame, sample Sample) frame {
	e := s.encoder
	for name := range e.groups {
		if sample.Filtered && s.active == nil && !sample.Watches(name) {
			delete(e.groups, name)
		}
	}
	e.startFrame()
	for i := range sample.Groups {
		if g := &sample.Groups[i]; g.CommitsErr != nil {
			e.notRead(e.named(g.Name))
		} else {
			s.rows = appendCommitted(s.rows[:0], g.Positions)
			e.read(g.Name, s.rows, f.sighting)
		}
	}
	return e.finishFrame(f, sample.MayLackGroups)
}

func (s *Store) write(f frame, size int64) error {
	if s.active != nil {
		return s.active.extend(f)
	}
	if int64(len(f.packed)) > size/2 {
		return errors.New("--history-size is too small to record the commits of these groups")
	}
	number := s.lastNumber() + 1
	segment := &file{header: header{Version: formatVersion, Cluster: s.cluster, First: number, Last: number}, path: s.segmentPath(number)}
	if err := files.MkdirAll(s.dir); err != nil {
		return err
	}
	if err := segment.write([]frame{f}); err != nil {
		return err
	}
	s.segments, s.active, s.snapshotSize = append(s.segments, segment), segment, segment.size
	return nil
}

// Reach is how much a store holds.
type Reach struct {
	// From and Until are zero if it is empty. Kept positions may be older than From.
	From, Until time.Time
	Bytes       int64
	// Damage names each file of which a part cannot be read.
	Damage []string
}

// Reach says how far back the store goes.
func (s *Store) Reach() (r Reach) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	r.Bytes = s.size()
	for _, f := range slices.Concat(s.segments, []*file{s.kept}) {
		if f.damage != nil {
			r.Damage = append(r.Damage, fmt.Sprintf("%s is damaged (%v), so the commits in the rest of it are not known", f.path, f.damage))
		}
		if f == s.kept || f.until == 0 {
			continue
		}
		if r.Until = timeOf(f.until); r.From.IsZero() || timeOf(f.from).Before(r.From) {
			r.From = timeOf(f.from)
		}
	}
	return r
}

func (s *Store) size() int64 {
	size := s.kept.size
	for _, f := range s.segments {
		size += f.size
	}
	return size
}
