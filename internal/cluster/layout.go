package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// DescribeTopics describes the named topics, or all of them, down to their replicas
// and in order of name. Each has a name, and its own error code.
func (c *Cluster) DescribeTopics(ctx context.Context, names ...string) ([]kmsg.MetadataResponseTopic, error) {
	names = distinct(names)
	resp, err := sendAny[*kmsg.MetadataResponse](ctx, c, func() kmsg.Request {
		req := kmsg.NewPtrMetadataRequest()
		req.AllowAutoTopicCreation = false
		for _, name := range names {
			req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
		}
		return req
	})
	if err != nil {
		return nil, err
	}
	if len(resp.Topics) < len(names) || slices.ContainsFunc(resp.Topics, func(t kmsg.MetadataResponseTopic) bool { return t.Topic == nil }) {
		return nil, errors.New("the broker's answer leaves out a topic")
	}
	slices.SortFunc(resp.Topics, func(a, b kmsg.MetadataResponseTopic) int { return strings.Compare(*a.Topic, *b.Topic) })
	return resp.Topics, nil
}

// TopicOverrides reads the settings that are set on each topic itself.
func (c *Cluster) TopicOverrides(ctx context.Context, topics []string) map[string]Result[Config] {
	out := make(answers[string, Config], len(topics))
	if len(topics) == 0 {
		return out
	}
	resp, err := sendAny[*kmsg.DescribeConfigsResponse](ctx, c, func() kmsg.Request {
		return configRequest(kmsg.ConfigResourceTypeTopic, distinct(topics), nil)
	})
	if err != nil {
		return fillGaps(out, topics, err)
	}
	for _, r := range resp.Resources {
		r.Configs = slices.DeleteFunc(r.Configs, func(entry kmsg.DescribeConfigsResponseResourceConfig) bool {
			return entry.Source != kmsg.ConfigSourceDynamicTopicConfig
		})
		out[r.ResourceName] = configFrom(r)
	}
	return fillGaps(out, topics, nil)
}
