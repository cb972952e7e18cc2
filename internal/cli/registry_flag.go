package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster/decode"
	"example.com/tidemark/internal/connect"
	"example.com/tidemark/internal/present"
)

// addRegistryFlag is for commands that show records.
func (c *clientFlags) addRegistryFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.registryURL, "schema-registry", "",
		"decode records with the registry at this `URL` (else the cluster's schema_registry, schema.registry.url)")
}

// decoder returns a new decoder for the chosen cluster, which is nil if it has no registry.
func (c *clientFlags) decoder() *decode.Decoder {
	target, err := c.chosen()
	if err != nil {
		return nil // Connecting reports it.
	}
	return c.decoderFor(target)
}

// decoderFor only warns of bad settings: records can still be shown, and skipped, without a registry.
func (c *clientFlags) decoderFor(target *connect.Target) (decoder *decode.Decoder) {
	registry, err := target.Registry(c.registryURL)
	if err == nil {
		decoder, err = decode.New(registry, c.app.Now)
	}
	if err != nil {
		c.app.warnf("records are not decoded: %v", err)
	}
	return decoder
}

// skippedRecord is the view of a plan's record. An interrupt ends the process, not this short wait.
func (c *clientFlags) skippedRecord(r *kgo.Record) present.Record {
	return present.NewRecord(r).DecodedInTime(context.Background(), c.decoder())
}
