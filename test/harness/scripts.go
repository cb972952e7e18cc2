package harness

import (
	"path/filepath"
	"testing"
)

// Python describes a run of Python with confluent-kafka and kafka-python
// installed. Its output is unbuffered.
func Python(t testing.TB, args ...string) Command {
	t.Helper()
	dir := installPeer(t, "python",
		Program("python3", "-m", "venv", "venv"),
		Program("venv/bin/python", "-m", "pip", "install", "--quiet", "--requirement", "requirements.txt"))
	return Program(filepath.Join(dir, "venv", "bin", "python"), "-u", "-B").WithArgs(args...)
}

// NodeJS describes a run of Node.js in which require finds KafkaJS.
func NodeJS(t testing.TB, args ...string) Command {
	t.Helper()
	dir := installPeer(t, "node", Program("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"))
	return Program("node", args...).WithEnv("NODE_PATH=" + filepath.Join(dir, "node_modules"))
}
