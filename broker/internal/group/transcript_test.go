package group_test

import (
	"testing"

	"example.com/tidemark/broker/internal/transcript"
)

// TestTranscripts plays each file's commands against one group. world.do lists the commands.
func TestTranscripts(t *testing.T) {
	transcript.Run(t, func(t *testing.T) transcript.Machine { return newWorld(t).do })
}
