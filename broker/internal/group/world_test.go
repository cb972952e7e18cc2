package group_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group"
	"example.com/tidemark/broker/internal/group/grouptest"
	"example.com/tidemark/broker/internal/group/record"
)

type failer interface {
	Fatalf(format string, args ...any)
}

// world is one group with its log, clock, topics and clients.
type world struct {
	t      failer
	env    *group.Env
	topics *grouptest.Topics
	group  *group.Group
	now    time.Time
	log    []logged

	clients    map[string]*client
	waiting    map[group.Ticket]*client
	lastTicket group.Ticket
	diskFull   bool
	said       []string
}

// logged is a record, or a marker if it has no key.
type logged struct {
	position, producer int64
	key, value         []byte
	committed          bool
}

// client remembers what the group has told it.
type client struct {
	name, id   string
	instanceID *string
	generation int32 // or member epoch
	members    []string
	owned      []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func newWorld(t failer) *world {
	w := &world{
		t: t, topics: &grouptest.Topics{}, now: time.UnixMilli(1_700_000_000_000),
		clients: map[string]*client{}, waiting: map[group.Ticket]*client{},
	}
	var ids uint16
	w.env = &group.Env{
		Settings: group.DefaultSettings(), Topics: w.topics, TopicsVersion: w.topics.Version,
		Random: func() [16]byte { ids++; return [16]byte{14: byte(ids >> 8), 15: byte(ids)} },
	}
	w.env.Settings.ConsumerAssignmentInterval = 0
	w.topics.Set("orders", 4)
	w.topics.Set("refunds", 2)
	w.group = group.New("g", w.env)
	return w
}

// command is a line: a verb, plain words, and options as name=value.
type command struct {
	t       failer
	words   []string
	options map[string]string
}

func (c command) text(name, otherwise string) string {
	if value, ok := c.options[name]; ok {
		return value
	}
	return otherwise
}

func (c command) pointer(name string) *string {
	if value, ok := c.options[name]; ok {
		return &value
	}
	return nil
}

// list is nil only if the option is absent and has no default.
func (c command) list(name, otherwise string) []string {
	if c.pointer(name) == nil && otherwise == "" {
		return nil
	}
	return append([]string{}, strings.FieldsFunc(c.text(name, otherwise), func(r rune) bool { return r == ',' })...)
}

func (c command) number(name string, otherwise int32) int32 {
	return c.parseInt(c.text(name, fmt.Sprint(otherwise)))
}

func (c command) parseInt(s string) int32 {
	n, err := strconv.ParseInt(s, 10, 32)
	if err != nil {
		c.t.Fatalf("%v", err)
	}
	return int32(n)
}

func (c command) parseDuration(s string) time.Duration {
	d, err := time.ParseDuration(s)
	if err != nil {
		c.t.Fatalf("%v", err)
	}
	return d
}

func (c command) millis(name, otherwise string) int32 {
	return int32(c.parseDuration(c.text(name, otherwise)).Milliseconds())
}

// do runs a command and returns what happened. With the option disk=full, a
// change that has records is dropped.
func (w *world) do(line string) []string {
	c := command{t: w.t, options: map[string]string{}}
	fields := strings.Fields(line)
	for _, field := range fields[1:] {
		if name, value, ok := strings.Cut(field, "="); ok {
			c.options[name] = value
		} else {
			c.words = append(c.words, field)
		}
	}
	run := map[string]func(command){
		"join": w.join, "sync": w.sync, "heartbeat": w.heartbeat, "leave": w.leave, "beat": w.beat,
		"commit": w.commit, "end": w.endTxn, "fetch": w.fetch, "delete-offsets": w.deleteOffsets,
		"describe": w.describe, "delete": w.deleteGroup, "sweep": w.sweep,
		"set": w.set, "topic": w.topic, "wait": w.wait, "restart": w.restart,
	}[fields[0]]
	if run == nil {
		w.t.Fatalf("unknown command %q", line)
	}
	w.said, w.diskFull = nil, c.text("disk", "") == "full"
	run(c)
	return w.said
}

var zerosOfID = regexp.MustCompile(`00000000-0000-0000-0000-0*`)

func (w *world) say(format string, args ...any) {
	w.said = append(w.said, strings.TrimSpace(zerosOfID.ReplaceAllString(fmt.Sprintf(format, args...), "")))
}

func outcome(code int16) string {
	if code == 0 {
		return "ok"
	}
	return kerr.TypedErrorForCode(code).Message
}

// sender returns the client that a command names first.
func (w *world) sender(c command) *client {
	name := c.words[0]
	if w.clients[name] == nil {
		w.clients[name] = &client{name: name, generation: -1}
	}
	cl := w.clients[name]
	if id := c.pointer("instance"); id != nil {
		cl.instanceID = id
	}
	return cl
}

func (w *world) apply(change group.Change, producer int64) (applied bool) {
	if w.diskFull && len(change.Records) > 0 {
		w.say("not written")
		return false
	}
	w.group.Apply(change, int64(len(w.log)), producer)
	for _, r := range change.Records {
		_, key, value, err := r.Append(nil)
		if err != nil {
			w.t.Fatalf("%v", err)
		}
		w.log = append(w.log, logged{position: int64(len(w.log)), producer: producer, key: key, value: value})
	}
	for _, x := range change.Expelled {
		w.say("expelled %s: %s", x.Member, x.Reason)
	}
	for _, a := range change.Answers {
		w.hear(a)
	}
	return true
}

func (w *world) set(c command) {
	s := &w.env.Settings
	s.MaxSize = int(c.number("max-size", int32(s.MaxSize)))
	s.ConsumerMaxSize = s.MaxSize
	s.InitialRebalanceDelay = c.parseDuration(c.text("initial-delay", s.InitialRebalanceDelay.String()))
	s.ConsumerAssignmentInterval = c.parseDuration(c.text("assignment-interval", s.ConsumerAssignmentInterval.String()))
	s.OffsetsRetention = c.parseDuration(c.text("retention", s.OffsetsRetention.String()))
}

// topic sets a topic's size. Zero deletes it.
func (w *world) topic(c command) {
	if partitions := c.parseInt(c.words[1]); partitions > 0 {
		w.topics.Set(c.words[0], partitions)
		return
	}
	w.topics.Delete(c.words[0])
	for _, topic := range slices.Sorted(slices.Values(w.group.TopicsWithCommits())) {
		w.apply(w.group.DropStaleCommits(topic), group.NoProducer)
	}
}

// wait lets time pass, and fires each timer at its moment.
func (w *world) wait(c command) {
	end := w.now.Add(c.parseDuration(c.words[0]))
	for due := w.group.Deadline(); group.Passed(due, end); due = w.group.Deadline() {
		if due.After(w.now) {
			w.now = due
		}
		if !w.apply(w.group.Expire(w.now), group.NoProducer) {
			break
		}
	}
	w.now = end
}

func (w *world) restart(command) {
	w.group = w.replay(w.compacted(len(w.log), true))
	clear(w.waiting)
}

func (w *world) replay(log []logged) *group.Group {
	g := group.New("g", w.env)
	for _, l := range log {
		if l.key == nil {
			g.EndTxn(l.producer, l.committed)
			continue
		}
		r, err := record.Decode(l.key, l.value)
		if err != nil {
			w.t.Fatalf("%v", err)
		}
		g.Replay(r, l.position, l.producer)
	}
	g.Resume(w.now)
	return g
}

// compacted returns the log with its first n entries compacted as Kafka does it,
// which stops at the first open transaction.
func (w *world) compacted(n int, dropTombstones bool) []logged {
	newest := map[string]int64{}
	for i, l := range w.log[:n] {
		marker := slices.IndexFunc(w.log[i:], func(m logged) bool { return m.key == nil && m.producer == l.producer })
		if l.producer != group.NoProducer && marker < 0 {
			n = i
			break
		}
		if l.producer == group.NoProducer || w.log[i+marker].committed {
			newest[string(l.key)] = l.position + 1
		}
	}
	return slices.DeleteFunc(slices.Clone(w.log), func(l logged) bool {
		superseded := newest[string(l.key)] != l.position+1
		return l.position < int64(n) && l.key != nil && (superseded || dropTombstones && l.value == nil)
	})
}
