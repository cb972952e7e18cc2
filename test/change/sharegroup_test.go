package change

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/test/harness"
)

func TestAShareGroupOnKafka(t *testing.T) {
	t.Parallel()
	c := harness.SharedKafka(t)
	s := newScene(t, c)
	queue := s.name + "-queue"
	run := func(code int, verb string, args ...string) string {
		t.Helper()
		r := s.cli.Expect(t, code, append([]string{"group", verb, queue}, args...)...)
		return r.Stdout + r.Stderr
	}
	judged := func() lag.Group {
		var report lag.Report
		s.Must(json.Unmarshal([]byte(s.cli.OK(t, "status", queue, "--window", "0", "-o", "json").Stdout), &report))
		return report.Groups[0]
	}
	// kafkaRow is the start offset and the lag on partition 0, as Kafka's tool has them.
	kafkaRow := func() (start, lag string) {
		out := c.Tool(t, "share-groups", "--describe", "--group", queue).Output(t)
		for line := range strings.Lines(out) {
			if f := strings.Fields(line); len(f) >= 5 && f[0] == queue && f[2] == "0" {
				return f[3], f[len(f)-1]
			}
		}
		t.Fatalf("no row in:\n%s", out)
		return "", ""
	}

	file := `{"format":"tidemark-offsets","version":2,"groups":[{"group":"` + queue + `","type":"share","offsets":[{"topic":"` + s.name + `","partition":0,"offset":0}]}]}`
	s.cli.OK(t, "group", "restore", harness.WriteFile(t, "queue.json", file), "--execute")
	run(0, "reset", "--topic", s.p1, "--to-latest", "--execute")
	run(0, "undo", "--execute")
	if g := judged(); g.Rows[1].Committed != nil || *g.Rows[0].Committed != 0 {
		t.Fatalf("after the undo: %+v", g.Rows)
	}
	run(0, "reset", "--topic", s.p1, "--to-latest", "--execute")

	consumer := c.Tool(t, "console-share-consumer", "--group", queue, "--topic", s.name).Start(t)
	run(0, "wait", "--timeout", "2m")
	if g := judged(); g.Verdict != lag.OK || len(g.Members) != 1 || *g.Lag != 0 || *g.TimeLag != 0 {
		t.Errorf("while it runs: %+v", g)
	}
	says(t, s.cli.Expect(t, 1, "group", "delete", queue, "--execute"), "is active")
	consumer.Stop(t)
	harness.EventuallyEqual(t, "its members", 0, func() int { return len(judged().Members) })

	s.Fill(s.name, 0, 1200, nine.Add(time.Hour))
	start, kafkaLag := kafkaRow()
	g := judged()
	if off := time.Since(nine.Add(time.Hour)) - g.TimeLag.Duration(); kafkaLag != "1200" || *g.Lag != 1200 || g.Verdict != lag.Stopped || off.Abs() > 10*time.Minute {
		t.Errorf("Kafka's lag is %s, and we have %+v", kafkaLag, g)
	}
	says(t, s.cli.OK(t, "group", "peek", queue, "--topic", s.p0, "-o", "json"), `"offset": 10`)
	t.Log(run(0, "describe", "--window", "0"))
	for _, args := range [][]string{{"reset", "--topic", s.p0, "--to-latest"}, {"delete-offsets", "--topic", s.name}, {"delete"}} {
		t.Log(run(0, args[0], append(args[1:], "--execute")...))
		run(0, "undo", "--execute")
	}
	if again, _ := kafkaRow(); again != start {
		t.Errorf("the start offset is %s, and was %s", again, start)
	}
}
