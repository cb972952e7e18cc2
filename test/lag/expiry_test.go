package lag_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/tidemark/test/harness"
)

const week = 7 * 24 * time.Hour

// during returns the moments just before and just after work.
func during(work func()) (from, to time.Time) {
	from = time.Now().Truncate(time.Millisecond)
	work()
	return from, time.Now()
}

func TestExpiryCountsFromTheRightMoment(t *testing.T) {
	onBoth(t, 1, nil, func(s *scene) {
		expires := func(name string, from, to time.Time) {
			s.Helper()
			if at := s.describe(name).ExpireAt; at == nil || at.Before(from.Add(week)) || at.After(to.Add(week)) {
				s.Errorf("%s expires at %v, want a week after a moment from %s to %s", name, at, from, to)
			}
		}
		standalone, classic, modern := s.name+"-größe😀", s.name+"-classic", s.name+"-modern"
		s.commit(standalone, 0)
		from, to := during(func() { s.commit(standalone, 0) })
		expires(standalone, from, to)

		member := s.join(modern, kgo.ServerSideBalancer())
		from, to = during(func() { s.check(s.commitAs(member, 0)) })
		member.Close()
		expires(modern, from, to)

		member = s.join(classic)
		s.check(s.commitAs(member, 0))
		from, to = during(func() {
			member.Close()
			harness.EventuallyEqual(s.T, "the record of the emptying", true, func() bool { return s.describe(classic).ExpireAt != nil })
		})
		s.commit(classic, 0) // a reset does not buy an empty classic group more time
		expires(classic, from, to)

		s.now = s.now.Add(6 * 24 * time.Hour)
		s.expectText(s.OK(s.T, "status", classic).Stdout, "expiring", "after the last member left", "tidemark group backup")
	})
}

func TestAnOldClientChoosesItsOwnRetention(t *testing.T) {
	onBoth(t, 1, nil, func(s *scene) {
		req := kmsg.NewPtrOffsetCommitRequest()
		req.Group, req.RetentionTimeMillis = s.name, time.Hour.Milliseconds()
		req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: s.name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{}}}}
		from, to := during(func() {
			_, err := req.RequestWith(s.Context(), s.cluster.Client(s.T, kgo.MaxVersions(kversion.V2_0_0())))
			s.check(err)
		})
		if at := s.describe(s.name).ExpireAt; at == nil || at.Before(from.Add(time.Hour)) || at.After(to.Add(time.Hour)) {
			s.Errorf("it expires at %v, want an hour after %s", at, from)
		}
	})
}

// This waits for Kafka to forget commits, which takes a minute at the least.
func TestKafkaForgetsCommitsWhenPredicted(t *testing.T) {
	t.Parallel()
	s := newScene(t, harness.StartKafka(t,
		harness.Setting("offsets.retention.minutes", "1"), harness.Setting("offsets.retention.check.interval.ms", "100"),
		harness.Setting("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
		harness.Setting("allow.everyone.if.no.acl.found", "true"),
	), 1)
	s.cluster.CreateTopic(t, "other", 1)
	s.commit("standalone", 0)
	var leavers []*kgo.Client
	for kind, opts := range map[string][]kgo.Opt{"classic": nil, "modern": {kgo.ServerSideBalancer()}} {
		s.check(s.commitAs(s.join(kind+"-subscribed", opts...), 0))
		s.commit(kind+"-unsubscribed", 0)
		s.join(kind+"-unsubscribed", append(opts, kgo.ConsumeTopics("other"))...)
		leavers = append(leavers, s.join(kind+"-emptied", opts...))
		s.check(s.commitAs(leavers[len(leavers)-1], 0))
	}
	time.Sleep(5 * time.Second) // sets the two clocks apart
	for _, member := range leavers {
		member.Close()
	}

	predicted := map[string]time.Time{}
	harness.Eventually(t, "five predictions", func() error {
		for _, g := range s.report("group", "describe", "--all-groups").Groups {
			if g.ExpireAt != nil {
				predicted[g.Name] = *g.ExpireAt
			}
		}
		if len(predicted) != 5 {
			return fmt.Errorf("got %v", predicted)
		}
		return nil
	})
	s.awaitExpiry(predicted)
	for _, name := range []string{"classic-subscribed", "modern-subscribed"} {
		if !s.hasCommit(name) {
			t.Errorf("%s lost its commit, which should not expire", name)
		}
	}
	s.checkWhatIsForbidden()
}

func (s *scene) hasCommit(group string) bool {
	offsets, err := s.admin.FetchOffsets(s.Context(), group)
	s.check(err)
	return len(offsets[s.name]) > 0
}

// awaitExpiry requires that no commit goes before its time, and that they go in
// the order predicted, which a prediction from the wrong clock would upset.
func (s *scene) awaitExpiry(predicted map[string]time.Time) {
	harness.Eventually(s.T, "expiry", func() error {
		for name, at := range predicted {
			if s.hasCommit(name) {
				continue
			}
			s.Logf("%s was seen to be gone %s after its time", name, time.Since(at))
			if time.Now().Before(at) {
				s.Errorf("%s expired before %s", name, at)
			}
			delete(predicted, name)
			for other, due := range predicted {
				if due.Before(at.Add(-3*time.Second)) && s.hasCommit(other) {
					s.Errorf("%s, due at %s, outlived %s, due at %s", other, due, name, at)
				}
			}
		}
		if len(predicted) > 0 {
			return fmt.Errorf("still there: %v", predicted)
		}
		return nil
	})
}

// checkWhatIsForbidden shares the node above, to save starting another.
func (s *scene) checkWhatIsForbidden() {
	s.produce(0, 10, time.Hour)
	s.commit("allowed", 4)
	s.commit("secret", 4)
	everyone := func() *kadm.ACLBuilder { return kadm.NewACLs().ResourcePatternType(kadm.ACLPatternLiteral) }
	for _, acl := range []*kadm.ACLBuilder{
		everyone().Topics(s.name).Allow("User:*").Operations(kadm.OpDescribe),
		everyone().Topics("__consumer_offsets").Deny("User:*").Operations(kadm.OpAll),
		everyone().Groups("secret").Deny("User:*").Operations(kadm.OpAll),
	} {
		created, err := s.admin.CreateACLs(s.Context(), acl)
		s.check(err)
		s.check(created[0].Err)
	}
	var r report
	harness.Eventually(s.T, "the last ACL", func() error {
		if r = s.report("status", "allowed", "secret"); !strings.Contains(fmt.Sprint(r.Errors), "GROUP_AUTHORIZATION_FAILED") {
			return errors.New("it is not in force")
		}
		return nil
	})
	r = s.report("status", "allowed", "secret")
	allowed, secret := r.Groups[0], r.Groups[1]
	s.expect(allowed, "stopped [6,null,0]") // Searches by time need no leave to read.
	s.expect(secret, "unknown [null,null,null]")
	s.expectText(*allowed.Rows[0].Error, "TOPIC_AUTHORIZATION_FAILED")
	s.expectText(secret.Reason, "GROUP_AUTHORIZATION_FAILED")
	s.expectText(strings.Join(r.Errors, " "), "cannot tell when offsets expire", "__consumer_offsets: TOPIC_AUTHORIZATION_FAILED", "no warning of loss")
	if allowed.ExpireAt != nil || allowed.TimeLag == nil || *allowed.TimeLag < 3500 {
		s.Errorf("got %+v", allowed)
	}
	s.OK(s.T, "group", "describe", "allowed")
	s.Expect(s.T, 1, "group", "describe", "secret")
	s.Expect(s.T, 1, "group", "wait", "secret")
}
