package offsetslog

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/lag"
)

// kip848Group is a group on one host, and the records that its coordinator writes as members come and go.
type kip848Group struct {
	members []lag.Member
	epoch   int32
	records []*kgo.Record
}

func (g *kip848Group) toggle(m lag.Member, at time.Time) {
	const epochKey, memberKey = 3, 5
	key := func(kind int16) []byte { return kbin.AppendString(kbin.AppendInt16(nil, kind), "g") }
	record := &kgo.Record{Key: kbin.AppendString(key(memberKey), m.ID), Timestamp: at}
	if i := slices.IndexFunc(g.members, func(o lag.Member) bool { return o.ID == m.ID }); i >= 0 {
		g.members = slices.Delete(slices.Clone(g.members), i, i+1)
	} else {
		versionInstanceAndRack := []byte{0, 0, 0, 0}
		g.members, record.Value = append(g.members, m), kbin.AppendCompactString(kbin.AppendCompactString(versionInstanceAndRack, m.ClientID), m.Host)
	}
	g.epoch, g.records = g.epoch+1, append(g.records, record, &kgo.Record{Key: key(epochKey), Value: []byte{0, 0}, Timestamp: at})
}

// read has the group's history since a time, unless that is zero.
func (g *kip848Group) read(now, since time.Time) *lag.Reading {
	state := lag.GroupState{Name: "g", Type: "consumer", ProtocolType: "consumer", State: "Stable", Epoch: g.epoch, Members: g.members, ReadAt: now}
	if !since.IsZero() {
		state.Recent = lag.NewRecent(&state)
		tail := slices.DeleteFunc(slices.Clone(g.records), func(r *kgo.Record) bool { return r.Timestamp.Before(since) })
		log := newGroupLog("g", state.Recent.Add)
		log.seatEarlierMembers(tail, state.Roster())
		log.replay(tail)
	}
	return &lag.Reading{At: now, Groups: []lag.GroupState{state}}
}

// overrun has one of two members leave and come back every turn for half an hour. It is read every ten
// seconds, and so is the tail of its history every minute.
type overrun struct {
	turn, away, tail time.Duration
	newIDs           bool
}

func (o overrun) judge() error {
	const storming = 30 * time.Minute
	steady, overrunning := lag.Member{ID: "a", ClientID: "app-1", Host: "/h"}, lag.Member{ID: "b", ClientID: "app-2", Host: "/h"}
	g, judge, returns := &kip848Group{}, lag.Judge{Rules: lag.Rules{MaxTimeLag: time.Minute}}, 0
	g.toggle(steady, ten)
	g.toggle(overrunning, ten.Add(time.Millisecond))
	for clock := time.Second; clock < storming+3*o.turn+2*time.Minute; clock += time.Second {
		now, since := ten.Add(clock), time.Time{}
		switch {
		case clock > storming:
		case clock%o.turn == o.turn-o.away:
			g.toggle(overrunning, now)
		case clock%o.turn == 0:
			if returns++; o.newIDs {
				overrunning.ID += "'"
			}
			g.toggle(overrunning, now)
		}
		if clock%time.Minute == 0 {
			since = now.Add(-o.tail)
		} else if clock%(10*time.Second) != 0 {
			continue
		}
		s := judge.Evaluate(g.read(now.Add(time.Millisecond), since)).Groups[0].Rebalances.Storm
		switch {
		case clock > storming+3*o.turn+80*time.Second && s != nil:
			return fmt.Errorf("at %s the storm is still %+v", clock, s)
		case clock > storming || clock < 4*o.turn+2*time.Minute:
		case s == nil || s.ClientID != "app-2" || s.Times > returns || (s.Period-o.turn).Abs() > o.turn/3:
			return fmt.Errorf("at %s, after %d returns, the storm is %+v", clock, returns, s)
		}
	}
	return nil
}

func TestAStormIsFollowedThoughATailLacksItsSteadyMembers(t *testing.T) {
	// The first is what a Java consumer did on Apache Kafka, with a max.poll.interval.ms of 20 seconds.
	cases := []overrun{{turn: 37 * time.Second, away: 14 * time.Second, tail: 100 * time.Second}}
	random := rand.New(rand.NewPCG(1, 0))
	seconds := func(least, most int) time.Duration { return time.Duration(least+random.IntN(most-least)) * time.Second }
	for range 60 {
		o := overrun{turn: seconds(20, 330), tail: seconds(65, 900), newIDs: random.IntN(2) == 0}
		o.away = seconds(1, min(int(o.turn.Seconds())-10, 60))
		cases = append(cases, o)
	}
	for _, o := range cases {
		if err := o.judge(); err != nil {
			t.Errorf("%s a turn, %s away, %s of tail, new ids %t: %v", o.turn, o.away, o.tail, o.newIDs, err)
		}
	}
}
