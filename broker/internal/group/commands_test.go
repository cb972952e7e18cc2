package group_test

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group"
)

func (w *world) park(cl *client, op func(group.Ticket) group.Change) {
	w.lastTicket++
	w.waiting[w.lastTicket] = cl
	if !w.apply(op(w.lastTicket), group.NoProducer) {
		delete(w.waiting, w.lastTicket)
	}
}

// join defaults to version 3, which needs no round trip for the member id.
func (w *world) join(c command) {
	cl := w.sender(c)
	req := &kmsg.JoinGroupRequest{
		Version: int16(c.number("v", 3)), MemberID: c.text("id", cl.id), InstanceID: cl.instanceID, ProtocolType: c.text("type", "consumer"),
		SessionTimeoutMillis: c.millis("session", "10s"), RebalanceTimeoutMillis: c.millis("rebalance", "30s"),
	}
	subscription := kmsg.ConsumerMemberMetadata{Topics: c.list("topics", "orders")}
	for _, name := range c.list("protocols", "range") {
		metadata := c.text("metadata", string(subscription.AppendTo(nil)))
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: []byte(metadata)})
	}
	w.park(cl, func(ticket group.Ticket) group.Change {
		return w.group.Join(w.now, ticket, group.Client{ID: cl.name, Host: "/127.0.0.1"}, req)
	})
}

// sync assigns, if the client leads, "share-N" to the Nth member.
func (w *world) sync(c command) {
	cl := w.sender(c)
	req := &kmsg.SyncGroupRequest{
		MemberID: cl.id, InstanceID: cl.instanceID, Generation: c.number("generation", cl.generation), Protocol: c.pointer("protocol"),
	}
	for i, id := range cl.members {
		req.GroupAssignment = append(req.GroupAssignment,
			kmsg.SyncGroupRequestGroupAssignment{MemberID: id, MemberAssignment: fmt.Append(nil, "share-", i+1)})
	}
	w.park(cl, func(ticket group.Ticket) group.Change { return w.group.Sync(w.now, ticket, req) })
}

func (w *world) hear(a group.Answer) {
	cl := w.waiting[a.Ticket]
	if cl == nil {
		w.t.Fatalf("an answer for ticket %d, which nobody holds", a.Ticket)
		return
	}
	delete(w.waiting, a.Ticket)
	switch resp := a.Response.(type) {
	case *kmsg.SyncGroupResponse:
		w.say("%s sync: %s %s", cl.name, outcome(resp.ErrorCode), resp.MemberAssignment)
	case *kmsg.JoinGroupResponse:
		cl.id, cl.members = resp.MemberID, nil
		if resp.ErrorCode != 0 {
			w.say("%s join: %s %s", cl.name, outcome(resp.ErrorCode), resp.MemberID)
			return
		}
		cl.generation = resp.Generation
		line := fmt.Sprintf("%s join: %s in generation %d, %s, led by %s", cl.name, cl.id, cl.generation, *resp.Protocol, resp.LeaderID)
		for _, m := range resp.Members {
			cl.members = append(cl.members, m.MemberID)
		}
		if cl.members != nil {
			line += fmt.Sprint(", members ", cl.members)
		}
		if resp.SkipAssignment {
			line += ", skip assignment"
		}
		w.say("%s", line)
	}
}

func (w *world) heartbeat(c command) {
	cl := w.sender(c)
	req := &kmsg.HeartbeatRequest{MemberID: cl.id, InstanceID: cl.instanceID, Generation: c.number("generation", cl.generation)}
	w.say("%s", outcome(group.Code(w.group.Heartbeat(w.now, req))))
}

func (w *world) leave(c command) {
	cl := w.sender(c)
	errs, change := w.group.Leave(w.now, []kmsg.LeaveGroupRequestMember{{MemberID: cl.id, InstanceID: cl.instanceID}})
	if w.apply(change, group.NoProducer) {
		w.say("%s", outcome(group.Code(errs[0])))
	}
}

// beat is ConsumerGroupHeartbeat. A client without an epoch joins; any other claims
// what it was last given, or with the word "silent" claims nothing either way.
func (w *world) beat(c command) {
	cl := w.sender(c)
	req := &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: "g", MemberID: cl.name, InstanceID: cl.instanceID, MemberEpoch: c.number("epoch", max(cl.generation, 0)),
		RebalanceTimeoutMillis: -1, SubscribedTopicNames: c.list("topics", ""), SubscribedTopicRegex: c.pointer("regex"),
		ServerAssignor: c.pointer("assignor"), Topics: cl.owned,
	}
	if req.MemberEpoch == 0 {
		req.RebalanceTimeoutMillis, req.Topics = c.millis("rebalance", "30s"), []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		if req.SubscribedTopicRegex == nil {
			req.SubscribedTopicNames = c.list("topics", "orders")
		}
	}
	if len(c.words) > 1 {
		req.Topics = nil
	}
	resp, change := w.group.ConsumerHeartbeat(w.now, group.Client{ID: cl.name, Host: "/127.0.0.1"}, req)
	if !w.apply(change, group.NoProducer) {
		return
	}
	if resp.ErrorCode != 0 {
		w.say("%s: %s", outcome(resp.ErrorCode), *resp.ErrorMessage)
		return
	}
	cl.id, cl.generation = *resp.MemberID, resp.MemberEpoch
	if resp.Assignment == nil {
		w.say("epoch %d", resp.MemberEpoch)
		return
	}
	var given kmsg.Assignment
	cl.owned = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	for _, t := range resp.Assignment.Topics {
		topic, _ := w.topics.ByID(t.TopicID)
		cl.owned = append(cl.owned, kmsg.ConsumerGroupHeartbeatRequestTopic(t))
		given.TopicPartitions = append(given.TopicPartitions, kmsg.AssignmentTopicPartition{Topic: topic.Name, Partitions: t.Partitions})
	}
	w.say("epoch %d, assigned %s", resp.MemberEpoch, showAssignment(given))
}

func showAssignment(a kmsg.Assignment) string {
	if len(a.TopicPartitions) == 0 {
		return "nothing"
	}
	var topics []string
	for _, t := range a.TopicPartitions {
		topics = append(topics, fmt.Sprintf("%s%v", t.Topic, t.Partitions))
	}
	return strings.Join(topics, " ")
}

// commit takes a client, then words like orders:0@42. With txn=N it is transactional.
func (w *world) commit(c command) {
	cl, producer := w.sender(c), int64(c.number("txn", -1))
	commit := &group.Commit{
		Transactional: producer != group.NoProducer, KnowsEpochs: c.text("v", "new") == "new",
		MemberID: cl.id, InstanceID: cl.instanceID, Generation: c.number("generation", cl.generation),
		RetentionMillis: int64(c.millis("retention", "-1ms")),
	}
	metadata := strings.Repeat(c.text("metadata", ""), int(c.number("times", 1)))
	for _, word := range c.words[1:] {
		parts := strings.FieldsFunc(word, func(r rune) bool { return r == ':' || r == '@' })
		commit.Offsets = append(commit.Offsets, group.Offset{
			Topic: parts[0], Partition: c.parseInt(parts[1]), Offset: int64(c.parseInt(parts[2])), LeaderEpoch: -1, Metadata: &metadata,
		})
	}
	if w.apply(w.group.Commit(w.now, commit), producer) {
		for _, o := range commit.Offsets {
			w.say("%s", outcome(group.Code(o.Err)))
		}
	}
}

// endTxn takes a producer id, then commit or abort.
func (w *world) endTxn(c command) {
	marker := logged{position: int64(len(w.log)), producer: int64(c.parseInt(c.words[0])), committed: c.words[1] == "commit"}
	w.log = append(w.log, marker)
	w.group.EndTxn(marker.producer, marker.committed)
}

// fetch reads every commit, or with topic=NAME that topic's first two partitions.
func (w *world) fetch(c command) {
	f := group.Fetch{RequireStable: len(c.words) > 0}
	f.MemberID, f.MemberEpoch = c.pointer("member"), c.number("epoch", -1)
	for _, name := range c.list("topic", "") {
		f.Topics = append(f.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: name, Partitions: []int32{0, 1}})
	}
	w.say("%s", showOffsets(w.group, f))
}

func showOffsets(g *group.Group, f group.Fetch) string {
	topics, err := g.Fetch(f)
	if err != nil {
		return err.Message
	}
	var words []string
	for _, t := range topics {
		for _, p := range t.Partitions {
			word := fmt.Sprintf("%s:%d@%d", t.Topic, p.Partition, p.Offset)
			if *p.Metadata != "" {
				word += fmt.Sprintf("(%.8s)", *p.Metadata)
			}
			if p.ErrorCode != 0 {
				word += "(" + outcome(p.ErrorCode) + ")"
			}
			words = append(words, word)
		}
	}
	if words == nil {
		return "no offsets"
	}
	return strings.Join(words, " ")
}

// deleteOffsets deletes partition 0 of a topic.
func (w *world) deleteOffsets(c command) {
	topics, change, err := w.group.DeleteOffsets([]kmsg.OffsetDeleteRequestTopic{
		{Topic: c.words[0], Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: 0}}},
	})
	if err != nil {
		w.say("group: %s", err.Message)
	} else if w.apply(change, group.NoProducer) {
		w.say("%s", outcome(topics[0].Partitions[0].ErrorCode))
	}
}

func (w *world) deleteGroup(command) {
	if change, err := w.group.Delete(); w.apply(change, group.NoProducer) {
		w.say("%s", outcome(group.Code(err)))
	}
}

func (w *world) sweep(c command) {
	w.apply(w.group.Sweep(w.now), group.NoProducer)
	if w.group.Exists() {
		w.fetch(c)
	} else {
		w.say("no group")
	}
}

func (w *world) describe(command) {
	for _, line := range showGroup(w.group) {
		w.say("%s", line)
	}
}

func showGroup(g *group.Group) (lines []string) {
	if d := g.DescribeConsumer(); d.ErrorCode == 0 {
		lines = append(lines, fmt.Sprintf("%s at epoch %d, %s assignment of epoch %d", d.State, d.Epoch, d.AssignorName, d.AssignmentEpoch))
		for _, m := range d.Members {
			lines = append(lines, fmt.Sprintf("%s at epoch %d has %s, target %s",
				m.MemberID, m.MemberEpoch, showAssignment(m.Assignment), showAssignment(m.TargetAssignment)))
		}
		return lines
	}
	d := g.DescribeClassic(5)
	lines = append(lines, fmt.Sprint(d.State, " ", d.ProtocolType, " ", d.Protocol))
	for _, m := range d.Members {
		lines = append(lines, fmt.Sprintf("%s %s", m.MemberID, m.MemberAssignment))
	}
	return lines
}
