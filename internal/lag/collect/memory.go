package collect

import (
	"maps"
	"sync"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/timeindex"
)

// How long what was read is trusted. Compaction may change it, a bound may become
// countable, and a refusal may be lifted.
const (
	trustLong  = 5 * time.Minute
	trustShort = time.Minute
)

// logMemory is what a Collector keeps of one partition.
type logMemory struct {
	log    *lag.Log  // as it was last read
	readAt time.Time // and when
	round  int       // the last in which a group had a row on it
	topic  *topicMemory

	starts []int64        // where its groups' backlogs start, in order
	stood  []uint8        // for each, the sum of short hashes of those groups
	known  []knownBacklog // those that may be used again

	index     timeindex.Index
	changed   bool      // since spans were last taken from it
	indexedAt time.Time // when the index was last empty

	local cluster.Mark // where a tiered log's own disk began, when it was last read there

	refusal   error // why its records cannot be read
	refusedAt time.Time
}

// topicMemory is what a topic's settings and records have shown of all its partitions.
type topicMemory struct {
	id    lag.TopicID
	round int

	// These are from its settings. It may be compacted if they cannot be read.
	compacted, mayBeCompacted, appendTime, tiered bool

	mu                                         sync.Mutex // for the rest, during a scan
	sampled, transactional, holes, createdTime bool
	batchBytes                                 int64
	backstep                                   int64 // the greatest of its partitions'
}

// rememberLogs notes each log's bounds, and forgets a log that is not the same.
func (r *round) rememberLogs() {
	if r.logs == nil {
		r.logs, r.topics = map[cluster.Partition]*logMemory{}, map[string]*topicMemory{}
	}
	r.rounds++
	now := r.Now()
	for p, log := range r.current {
		m, topic := r.logs[p], r.rememberTopic(log)
		if log.Err == nil {
			if m == nil || m.log.TopicID != log.TopicID || log.LastStable < m.log.LastStable || log.HighWatermark < m.log.HighWatermark {
				m = &logMemory{log: log, indexedAt: now}
				r.logs[p] = m
			}
			m.topic = topic
			m.advance(log, now)
		}
		if m != nil {
			m.round = r.rounds
		}
	}
	maps.DeleteFunc(r.logs, func(_ cluster.Partition, m *logMemory) bool { return m.round != r.rounds })
	maps.DeleteFunc(r.topics, func(_ string, t *topicMemory) bool { return t.round != r.rounds })
}

func (r *round) rememberTopic(log *lag.Log) *topicMemory {
	t := r.topics[log.Topic]
	if t == nil || t.id.Differs(log.TopicID) {
		t = &topicMemory{}
		r.topics[log.Topic] = t
	}
	if t.round != r.rounds {
		config := r.configs[log.Topic].Value
		t.id, t.round = log.TopicID, r.rounds
		t.compacted = config.Compacts()
		t.mayBeCompacted = t.compacted || config[cluster.CleanupPolicy] == ""
		t.appendTime, t.tiered = config[timestampType] == "LogAppendTime", config[remoteStorage] == "true"
	}
	return t
}

func (m *logMemory) advance(log *lag.Log, now time.Time) {
	if log.HighWatermark > m.log.HighWatermark {
		m.index.Grew(m.log.HighWatermark, log.HighWatermark, m.readAt.UnixMilli(), now.UnixMilli())
	}
	if m.topic.compacted && now.Sub(m.indexedAt) >= trustShort { // the records that it names may be gone
		m.index.Forget()
		m.indexedAt = now
	}
	m.topic.transactional = m.topic.transactional || log.LastStable < log.HighWatermark
	m.log, m.readAt = log, now
}

// shape is what the index needs to know of the log.
func (m *logMemory) shape() timeindex.Log {
	t := m.topic
	return timeindex.Log{
		Start: m.log.Start, End: m.log.HighWatermark, Sampled: t.sampled,
		Transactional: t.transactional || t.holes && !t.compacted,
		Compacted:     t.mayBeCompacted, Holes: t.holes && t.compacted,
		AppendTime: t.appendTime && t.sampled && !t.createdTime,
	}
}

// learn takes in what a fetch showed.
func (m *logMemory) learn(s cluster.Stretch, now time.Time) {
	m.index.Read(s.Offset, func(yield func(offset, time int64) bool) {
		for _, r := range s.Records {
			if !yield(r.Offset, cluster.RecordTime(r.Timestamp).UnixMilli()) {
				return
			}
		}
	}, now.UnixMilli())
	m.changed = true
	t := m.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	t.transactional = t.transactional || s.Transactional
	t.holes = t.holes || int64(len(s.Records)) < s.Next-s.Offset
	t.backstep = max(t.backstep, m.index.Backstep())
	if len(s.Records) == 0 {
		return
	}
	t.sampled, t.createdTime = true, t.createdTime || s.Records[0].Attrs.TimestampType() != 1
	// It leans to the small ones, as asking for too little costs no bytes.
	if t.batchBytes == 0 || s.BatchBytes < t.batchBytes {
		t.batchBytes = s.BatchBytes
	} else {
		t.batchBytes += (s.BatchBytes - t.batchBytes) / 4
	}
}

func (m *logMemory) refuses(now time.Time) bool { return now.Sub(m.refusedAt) < trustShort }
