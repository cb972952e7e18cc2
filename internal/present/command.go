package present

import (
	"slices"
	"strings"

	"example.com/tidemark/internal/text"
)

// Target is the flags with which the user named a cluster. Suggested commands repeat them.
type Target struct {
	Config        string   // --config
	Cluster       string   // --cluster
	Bootstrap     string   // -b
	CommandConfig string   // --command-config
	Properties    []string // -X, each as key=value
}

// publicProperties are the -X keys whose values may be repeated in a suggestion.
var publicProperties = []string{
	"bootstrap.servers", "metadata.broker.list", "client.id", "security.protocol", "sasl.mechanism", "sasl.mechanisms",
	"sasl.username", "ssl.endpoint.identification.algorithm", "enable.ssl.certificate.verification",
	"ssl.ca.location", "ssl.certificate.location", "ssl.key.location",
	"ssl.keystore.location", "ssl.keystore.type", "ssl.truststore.location", "ssl.truststore.type",
	"compression.type", "compression.codec", "enable.idempotence",
}

// Command returns a command to paste, such as "tidemark group peek GROUP --topic
// t:0", that reaches the target. Any -X value that might be a secret is
// left for the user to fill in.
func (t Target) Command(command string, operands []string, flags ...string) string {
	flags = slices.Clone(flags)
	if t.Config != "" {
		flags = append(flags, "--config", t.Config)
	}
	if t.Cluster != "" {
		flags = append(flags, "--cluster", t.Cluster)
	}
	if t.Bootstrap != "" {
		flags = append(flags, "-b", t.Bootstrap)
	}
	if t.CommandConfig != "" {
		flags = append(flags, "--command-config", t.CommandConfig)
	}
	for _, property := range t.Properties {
		if key, value, _ := strings.Cut(property, "="); value != "" && !slices.Contains(publicProperties, key) {
			property = key + "=..."
		}
		flags = append(flags, "-X", property)
	}
	words := slices.Concat(operands, flags)
	if slices.ContainsFunc(operands, func(s string) bool { return strings.HasPrefix(s, "-") }) {
		words = slices.Concat(flags, []string{"--"}, operands)
	}
	return strings.TrimSpace("tidemark " + command + " " + text.ShellJoin(words...))
}
