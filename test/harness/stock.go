package harness

import "testing"

// stockJVM has the options of Kafka's bin/kafka-run-class.sh, for comparisons of speed.
func stockJVM(t testing.TB, heap ...string) jvm {
	t.Helper()
	j := mavenJVM(t, "kafka")
	j.options = heap
	return j.with("-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
		"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
}

// StockKafkaTool is [KafkaTool] on the JVM that Kafka's own script starts.
func StockKafkaTool(t testing.TB, name string, args ...string) Command {
	t.Helper()
	return stockJVM(t, "-Xmx256M").tool(t, name, args...)
}

// StockKafka describes how to format and how to run one Apache Kafka node as its own
// scripts would, where the heap is 1G. The settings go over Kafka's defaults.
func StockKafka(t testing.TB, addr, dataDir, heap string, settings map[string]string) (format, run Command) {
	t.Helper()
	addrs := map[string]string{plaintext: addr, controller: FreeAddr(t)}
	file := WriteFile(t, "server.properties", propertiesText(assignments(
		quorumSettings(1, dataDir, []string{"1@" + addrs[controller]}),
		listenerSettings([]listener{{plaintext, plaintext}, {controller, plaintext}}, addrs),
		settings)))
	return StockKafkaTool(t, "storage", "format", "--cluster-id", clusterID, "--config", file),
		stockJVM(t, "-Xms"+heap, "-Xmx"+heap).command("kafka.Kafka", file)
}
