package harness

import "testing"

// MirrorMaker describes a run of MirrorMaker 2, as bin/connect-mirror-maker.sh starts it.
func MirrorMaker(t testing.TB, properties string) Command {
	t.Helper()
	return mavenJVM(t, "mirror").command("org.apache.kafka.connect.mirror.MirrorMaker", WriteFile(t, "mm2.properties", properties))
}
