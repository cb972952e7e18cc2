package cli

import (
	"strings"

	"example.com/tidemark/internal/cluster"
)

// parsePartition reads the "topic:partition" of a --topic flag.
func parsePartition(arg string) (cluster.Partition, error) {
	p, ok := cluster.ParsePartition(arg)
	if !ok {
		return cluster.Partition{}, usageErrorf("--topic must name one partition, as in orders:0; got %q", arg)
	}
	return p, nil
}

// checkTopicNames is for --topic flags that take whole topics.
func checkTopicNames(topics []string) error {
	for _, topic := range topics {
		if topic == "" || strings.Contains(topic, ":") {
			return usageErrorf("--topic takes a topic's name here, without partitions; got %q", topic)
		}
	}
	return nil
}
