package consumer

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// topicLoop tells the application of topics that are missing or forbidden, on
// which franz-go would wait in silence. Without a group it also takes on each
// partition as it appears.
func (s *session) topicLoop() {
	refresh, _ := s.client.OptValue(kgo.MetadataMaxAge).(time.Duration)
	failing := make(map[string]bool)
	for {
		wait := refresh
		if !s.checkTopics(failing) {
			wait = min(refresh, retryDelay)
		}
		if !s.sleep(wait, nil) {
			return
		}
	}
}

// checkTopics reports whether all topics can be read. failing holds those that
// have been warned of already.
func (s *session) checkTopics(failing map[string]bool) bool {
	req := metadataRequest(s.c.cfg.Topics...)
	req.AllowAutoTopicCreation, _ = s.client.OptValue(kgo.AllowAutoTopicCreation).(bool)
	resp, err := req.RequestWith(s.ctx, s.client)
	if err != nil {
		if !s.ended() && !transient(err) {
			s.c.report(err)
		}
		return false
	}
	found := make(map[string][]int32)
	for _, t := range resp.Topics {
		if t.Topic == nil {
			continue
		}
		name := *t.Topic
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			if !failing[name] {
				s.c.report(fmt.Errorf("topic %q: %w", name, err))
			}
			failing[name] = true
			continue
		}
		if failing[name] {
			delete(failing, name)
			s.client.ForceMetadataRefresh()
		}
		for _, p := range t.Partitions {
			found[name] = append(found[name], p.Partition)
		}
	}
	if s.c.cfg.Group == "" {
		s.onAssigned(s.ctx, s.client, found)
	}
	return len(failing) == 0
}

func metadataRequest(topics ...string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return req
}
