// Package harness runs Tidemark next to its real peers: Apache Kafka, Kafka's
// own tools, and clients written in other languages. Peers are installed on
// first use into the user's cache directory, under tidemark-test. A peer that
// cannot be installed fails the test.
//
// Every test package hands its TestMain to the harness:
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
// Most tests use the package's one shared Apache Kafka node, and keep out of
// each other's way by naming topics and groups after themselves:
//
//	func TestDescribe(t *testing.T) {
//		t.Parallel()
//		kafka, name := harness.SharedKafka(t), harness.Name(t)
//		kafka.CreateTopic(t, name, 3)
//		kafka.Kcat(t, "-P", "-t", name).WithStdin("one\ntwo\n").Output(t)
//
//		ours := kafka.Tidemark(t, "group", "list").Output(t)
//		theirs := kafka.Tool(t, "consumer-groups", "--list").Run(t) // Stdout, Stderr, ExitCode
//		...
//	}
//
// [OnBoth] runs a scenario on Apache Kafka and on the embedded broker, and
// [Compare] also requires the same result from each:
//
//	harness.Compare(t, func(t *testing.T, c *harness.Cluster) string {
//		c.CreateTopic(t, harness.Name(t), 1)
//		return c.Tool(t, "get-offsets", "--topic", harness.Name(t)).Output(t)
//	})
//
// A test that needs other settings, or breaks things, starts its own cluster:
//
//	c := harness.StartKafka(t, harness.Nodes(3), harness.Setting("offsets.retention.minutes", "1"))
//	c.Node(2).Freeze(t)
//	harness.Eventually(t, "a new leader", func() error { ... })
//	c.Node(2).Kill(t)
//	c.Node(2).Restart(t)
//
// No process outlives the test binary, however that ends.
package harness
