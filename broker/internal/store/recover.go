package store

import (
	"errors"
	"maps"
	"path"
	"slices"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/manifest"
	"example.com/tidemark/broker/internal/segment"
	"example.com/tidemark/broker/internal/wal"
)

// recovery rebuilds the logs from the manifest, the WAL, and what the files hold beyond both.
type recovery struct {
	*Store
	tails map[*Partition]map[int64]*tail // by base offset
	// leftovers are files that no log owns. They go once every log is known to be whole.
	leftovers []string
	grown     []*segment.Segment // those that hold more than the manifest says
}

func (s *Store) recover() (err error) {
	if err := s.prepare(); err != nil {
		return err
	}
	if s.manifest, err = manifest.Open(s.Dir); err != nil {
		return err
	}
	saved, err := readDocuments(s.Dir, s.manifest)
	if err != nil {
		return err
	}
	if err := s.loadCatalog(saved); err != nil {
		return err
	}
	if err := errors.Join(removeFormat1(s.Dir), s.Dir.Mkdir(logsDir)); err != nil {
		return err
	}
	r := recovery{Store: s, tails: map[*Partition]map[int64]*tail{}}
	if err := r.loadPartitions(saved.partitions); err != nil {
		return err
	}
	if err := r.checkFiles(); err != nil {
		return err
	}
	generation, err := wal.Replay(s.Dir, saved.wal.Generation, r.restore)
	if err != nil {
		return err
	}
	if err := r.recoverTails(); err != nil {
		return err
	}
	if err := r.removeLeftovers(); err != nil {
		return err
	}
	s.wal = wal.Start(s.Dir, generation, s.end)
	return r.settle()
}

// settle makes what was recovered durable. It may be only in the page cache, and is about to be served.
func (r *recovery) settle() error {
	if err := r.manifest.Reserve(); err != nil {
		r.logError("The disk is full, so writes are refused", nil, err)
	}
	if !r.Sync && len(r.grown) > 0 {
		r.noteAppended(r.checkpointBytes()) // without Sync the start need not wait: checkpoint in the background
		return nil
	}
	for _, s := range r.grown {
		if err := s.Sync(); err != nil {
			return err
		}
	}
	// The checkpoint only spares the next start some work, so a full disk does not stop this one.
	if err := r.checkpoint(); err != nil {
		r.logError("A checkpoint failed", nil, err)
	}
	return r.Err()
}

func (r *recovery) loadPartitions(all []sizedPartition) error {
	for _, saved := range all {
		p := r.TopicByID(saved.Topic).Partition(saved.Partition)
		if p == nil {
			return manifestDamage(r.Dir, "it lists %s, which belongs to no topic", saved.key())
		}
		p.savedSize = saved.size
		p.logState = logState{start: saved.Start, next: saved.Next, producers: saved.Producers, compaction: saved.Compaction}
		for _, info := range saved.Segments {
			info.Partition = p.index
			p.segments = append(p.segments, segment.Open(r.files, p.topic.dir, info))
			if info.Generation == 0 && info.Next == p.next {
				p.active = p.segments[len(p.segments)-1]
				r.addTail(p, p.active).acknowledged = info.Size
			}
		}
	}
	return nil
}

func (r *recovery) addTail(p *Partition, s *segment.Segment) *tail {
	if r.tails[p] == nil {
		r.tails[p] = map[int64]*tail{}
	}
	added := &tail{segment: s}
	r.tails[p][s.Info().Base] = added
	return added
}

// checkFiles compares the files on disk with the manifest.
func (r *recovery) checkFiles() error {
	owned := map[string]bool{}
	for _, t := range r.Topics() {
		owned[path.Base(t.shared.dir)] = true
		if err := r.checkTopicFiles(t); err != nil {
			return err
		}
	}
	entries, err := r.Dir.List(logsDir)
	for _, entry := range entries {
		if !owned[entry.Name] && topicDirPattern.MatchString(entry.Name) {
			r.leftovers = append(r.leftovers, path.Join(logsDir, entry.Name))
		}
	}
	return err
}

func (r *recovery) checkTopicFiles(t *Topic) error {
	dir := t.shared.dir
	entries, err := r.Dir.List(dir)
	if disk.IsMissing(err) { // some backup tools leave out empty directories
		err = r.makeTopicDirs([]*Topic{t})
	}
	if err != nil {
		return err
	}
	sizes := map[string]int64{}
	for _, entry := range entries {
		sizes[entry.Name] = entry.Size
	}
	listed := map[segment.ID]bool{}
	for _, p := range t.Partitions {
		for _, info := range infos(p.segments) {
			listed[info.ID] = true
			if size := sizes[info.FileName()]; size < info.Size {
				return disk.Damage(r.Dir, path.Join(dir, info.FileName()), size,
					"the file is missing or ends there, and %d bytes of it were acknowledged", info.Size)
			}
		}
	}
	for _, entry := range entries {
		id, isLog, ok := segment.ParseFileName(entry.Name)
		switch p := t.Partition(id.Partition); {
		case !ok || p == nil || listed[id]:
		case isLog && id.Generation == 0 && id.Base >= p.next:
			r.addTail(p, segment.Open(r.files, dir, segment.Empty(id)))
		default:
			r.leftovers = append(r.leftovers, path.Join(dir, entry.Name))
		}
	}
	return nil
}

// restore repeats an acknowledged write from the WAL.
func (r *recovery) restore(w wal.Write) error {
	p := r.TopicByID(w.Topic).Partition(w.Partition)
	if p == nil {
		return nil
	}
	target := r.tails[p][w.Base]
	if target == nil {
		if w.Base < p.next {
			return nil // the manifest covers that segment, or has deleted it
		}
		created, err := segment.Create(r.files, p.topic.dir, segment.ID{Partition: p.index, Base: w.Base})
		if err != nil {
			return err
		}
		target = r.addTail(p, created)
	}
	target.acknowledged = max(target.acknowledged, w.Position+int64(w.Size))
	if w.Data == nil || w.Position < target.segment.Info().Size {
		return nil
	}
	return target.segment.Restore(w.Position, w.Data)
}

// removeLeftovers syncs the removals: a discarded segment that came back could pass for part of the log.
func (r *recovery) removeLeftovers() error {
	dirs := map[string]bool{}
	for _, name := range r.leftovers {
		dirs[path.Dir(name)] = true
		if err := r.Dir.Remove(name); err != nil {
			return err
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if err := r.Dir.SyncDir(dir); err != nil {
			return err
		}
	}
	return nil
}
