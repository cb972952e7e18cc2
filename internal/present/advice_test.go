package present

import (
	"strings"
	"testing"

	"example.com/tidemark/internal/lag"
)

func TestAdviceNamesOnlyThePartitionsInTrouble(t *testing.T) {
	for verdict, want := range map[lag.Verdict]string{
		lag.OK:       "",
		lag.Unknown:  "tidemark group describe 'a b'",
		lag.DataLost: "tidemark group reset 'a b' --topic orders:1,2 --topic refunds:0 --to-earliest",
		lag.Stuck:    "tidemark group peek 'a b' --topic orders:1; tidemark group skip 'a b' --topic orders:1",
		lag.Expiring: "tidemark group backup 'a b' > offsets-a+b.json",
	} {
		g := &lag.Group{Name: "a b", Verdict: verdict, Cause: lag.PoisonRecord, Rows: []lag.Row{
			{Topic: "orders", Partition: 0, Verdict: lag.OK}, {Topic: "orders", Partition: 1, Verdict: verdict},
			{Topic: "orders", Partition: 2, Verdict: verdict}, {Topic: "refunds", Partition: 0, Verdict: verdict},
		}}
		var commands []string
		for _, step := range Advise(g, Target{}) {
			commands = append(commands, step.Command)
		}
		if got := strings.Join(commands, "; "); got != want {
			t.Errorf("%s: got %q, want %q", verdict, got, want)
		}
	}
}

func TestACommandReachesTheSameClusterAndHoldsNoSecret(t *testing.T) {
	target := Target{Bootstrap: "kafka:9092", CommandConfig: "my prod.properties", Properties: []string{"sasl.username=ops", "sasl.password=hunter2"}}
	const flags = "--watch -b kafka:9092 --command-config 'my prod.properties' -X sasl.username=ops -X sasl.password=..."
	for group, want := range map[string]string{"billing": "billing " + flags, "--execute": flags + " -- --execute"} {
		if got := target.Command("group describe", []string{group}, "--watch"); got != "tidemark group describe "+want {
			t.Errorf("got %s, want it to end with %s", got, want)
		}
	}
}
