package harness

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// toolClasses maps NAME in Kafka's bin/kafka-NAME.sh to the class that it runs.
var toolClasses = map[string]string{
	"acls":                   "org.apache.kafka.tools.AclCommand",
	"broker-api-versions":    "org.apache.kafka.tools.BrokerApiVersionsCommand",
	"cluster":                "org.apache.kafka.tools.ClusterTool",
	"configs":                "org.apache.kafka.tools.ConfigCommand",
	"console-consumer":       "org.apache.kafka.tools.consumer.ConsoleConsumer",
	"console-share-consumer": "org.apache.kafka.tools.consumer.ConsoleShareConsumer",
	"console-producer":       "org.apache.kafka.tools.ConsoleProducer",
	"consumer-groups":        "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
	"consumer-perf-test":     "org.apache.kafka.tools.ConsumerPerformance",
	"delete-records":         "org.apache.kafka.tools.DeleteRecordsCommand",
	"get-offsets":            "org.apache.kafka.tools.GetOffsetShell",
	"groups":                 "org.apache.kafka.tools.GroupsCommand",
	"producer-perf-test":     "org.apache.kafka.tools.ProducerPerformance",
	"share-groups":           "org.apache.kafka.tools.consumer.group.ShareGroupCommand",
	"storage":                "kafka.tools.StorageTool",
	"topics":                 "org.apache.kafka.tools.TopicCommand",
	"transactions":           "org.apache.kafka.tools.TransactionsCommand",
}

// cheapJVM trades peak speed for a quick start and a small footprint.
var cheapJVM = []string{
	"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms64m", "-Xmx512m",
	"-Xlog:disable", "-Dfile.encoding=UTF-8", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
}

// jvm is a way to start Java.
type jvm struct {
	classPath string
	options   []string
}

// mavenJVM puts all that peers/name/pom.xml depends on in the class path.
func mavenJVM(t testing.TB, name string, properties ...string) jvm {
	t.Helper()
	dir := installVariant(t, name, strings.Join(properties, " "), Program("mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies").WithArgs(properties...))
	jars, err := filepath.Glob(filepath.Join(dir, "target", "dependency", "*.jar"))
	check(t, err)
	return jvm{classPath: strings.Join(jars, ":"), options: cheapJVM}
}

var sharedJVM once[jvm]

func kafkaJVM(t testing.TB) jvm {
	t.Helper()
	return sharedJVM.get(t, func() jvm {
		plain := mavenJVM(t, "kafka")
		key := plain.classPath + Program("java", "-version").Run(t).Stderr
		archiveDir := cached(t, "classes", key, func(dir string) { plain.archiveClasses(t, dir) })
		return plain.with("-XX:SharedArchiveFile=" + filepath.Join(archiveDir, "kafka.jsa"))
	})
}

func (j jvm) with(options ...string) jvm {
	j.options = slices.Concat(j.options, options)
	return j
}

func (j jvm) command(args ...string) Command {
	return Program("java", j.options...).WithArgs("-cp", j.classPath).WithArgs(args...)
}

func (j jvm) tool(t testing.TB, name string, args ...string) Command {
	t.Helper()
	class, ok := toolClasses[name]
	if !ok {
		t.Fatalf("the harness does not know Kafka's tool %q", name)
	}
	return j.command(class).WithArgs(args...)
}

// archiveClasses notes the classes that a broker and its tools load, and saves
// them already parsed and verified, which spares each later start that work.
func (j jvm) archiveClasses(t testing.TB, dir string) {
	t.Helper()
	lists := t.TempDir()
	training := j.with("-Xshare:off", "-XX:DumpLoadedClassList="+filepath.Join(lists, "%p"))
	c := startKafka(t, training, newConfig(nil), t.TempDir())
	defer c.Node(1).process.Kill()
	run := func(tool string, args ...string) {
		training.tool(t, tool, "--bootstrap-server", c.Addr()).WithArgs(args...).WithStdin("record\n").Output(t)
	}
	run("console-producer", "--topic", "training")
	run("console-consumer", "--topic", "training", "--group", "training", "--from-beginning", "--max-messages", "1")
	run("consumer-groups", "--describe", "--all-groups")
	c.Node(1).Stop(t)

	list := WriteFile(t, "classes", mergeClassLists(t, lists))
	j.with("-Xshare:dump", "-XX:SharedClassListFile="+list, "-XX:SharedArchiveFile="+filepath.Join(dir, "kafka.jsa")).
		command().Output(t)
}

// mergeClassLists joins the lists in dir, without their clashing class ids.
func mergeClassLists(t testing.TB, dir string) string {
	t.Helper()
	lists, err := os.ReadDir(dir)
	check(t, err)
	var merged strings.Builder
	seen := map[string]bool{}
	for _, list := range lists {
		content, err := os.ReadFile(filepath.Join(dir, list.Name()))
		check(t, err)
		for line := range strings.Lines(string(content)) {
			entry, _, _ := strings.Cut(strings.TrimSpace(line), " id: ")
			if !seen[entry] {
				seen[entry] = true
				merged.WriteString(entry + "\n")
			}
		}
	}
	return merged.String()
}

// KafkaTool describes a run of one of Kafka's tools, named as in
// bin/kafka-NAME.sh. [Cluster.Tool] also points it at a cluster.
func KafkaTool(t testing.TB, name string, args ...string) Command {
	t.Helper()
	return kafkaJVM(t).tool(t, name, args...)
}

// Java describes a run of a one-file program in the default package, compiled
// against Kafka's jars. Any compiler warning fails the test.
func Java(t testing.TB, sourceFile string, args ...string) Command {
	t.Helper()
	return kafkaJVM(t).program(t, sourceFile, args...)
}

// KafkaStreams is [Java] for a program that uses Kafka Streams.
func KafkaStreams(t testing.TB, sourceFile string, args ...string) Command {
	t.Helper()
	// RocksDB unpacks its library into the temporary directory, and a killed program leaves it there.
	return mavenJVM(t, "streams").with("-Djava.io.tmpdir="+t.TempDir()).program(t, sourceFile, args...)
}

func (j jvm) program(t testing.TB, sourceFile string, args ...string) Command {
	t.Helper()
	source, err := os.ReadFile(sourceFile)
	check(t, err)
	classes := cached(t, "java", j.classPath+string(source), func(dir string) {
		// The path check is about the manifests of Kafka's dependencies, not our source.
		Program("javac", "-Xlint:all,-path", "-Werror", "-proc:none", "--release", "17",
			"-d", dir, "-cp", j.classPath, sourceFile).Output(t)
	})
	j.classPath += ":" + classes
	return j.command(strings.TrimSuffix(filepath.Base(sourceFile), ".java")).WithArgs(args...)
}
