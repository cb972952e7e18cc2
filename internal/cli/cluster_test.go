package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tidemark/internal/cli/clitest"
	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/monitor/web/webtest"
)

// namedClusters are two brokers in the user's own tidemark.yaml. Group billing stands at 4 on each.
type namedClusters struct {
	clitest.Runner
	prod, stage *monitortest.Scene
	prodID      string
	path        string
}

func newNamedClusters(t *testing.T) *namedClusters {
	home := t.TempDir()
	n := &namedClusters{
		Runner: clitest.Runner{Env: map[string]string{"XDG_CONFIG_HOME": home, "TIDEMARK_STATE_DIR": t.TempDir()}, Stdin: "a record\n"},
		prod:   monitortest.Embedded(t), stage: monitortest.Embedded(t), path: filepath.Join(home, "tidemark", "tidemark.yaml"),
	}
	for name, scene := range map[string]*monitortest.Scene{"of-prod": n.prod, "of-stage": n.stage} {
		scene.Produce(0, 10)
		scene.Commit("billing", 4)
		scene.Commit(name, 0)
	}
	m, err := n.prod.Admin.BrokerMetadata(t.Context())
	n.prod.Must(err)
	n.prodID = m.Cluster
	n.prod.Must(os.Mkdir(filepath.Dir(n.path), 0o700))
	n.prod.Must(os.WriteFile(filepath.Join(filepath.Dir(n.path), "stage.properties"), []byte("bootstrap.servers="+n.stage.Addrs[0]), 0o600))
	n.write("# ours\nclusters:\n- {name: prod, bootstrap_servers: [%q], read_only: true} # careful\n- {name: stage, command_config: stage.properties}\n", n.prod.Addrs[0])
	return n
}

func (n *namedClusters) write(format string, args ...any) {
	n.prod.Must(os.WriteFile(n.path, fmt.Appendf(nil, format, args...), 0o600))
}

// says runs a command, and wants an exit code and some text on either stream.
func (n *namedClusters) says(t *testing.T, code int, command string, parts ...string) {
	t.Helper()
	res := n.Expect(t, code, strings.Fields(command)...)
	for _, part := range parts {
		if !strings.Contains(res.Stdout+res.Stderr, part) {
			t.Errorf("%s: want %q, got %s", command, part, res)
		}
	}
}

func TestAClusterIsChosenByFlagThenVariableThenDefault(t *testing.T) {
	t.Parallel()
	n := newNamedClusters(t)
	n.says(t, 2, "group list", "has the clusters prod, stage", "cluster use")
	n.says(t, 2, "group list --cluster prood", "did you mean prod?")
	n.says(t, 2, "group list --cluster=", "the name is empty")
	n.says(t, 2, "group list --cluster prod -X metadata.broker.list="+n.stage.Addrs[0], "give one of them")
	n.says(t, 0, "__complete group list --cluster st", "stage")

	before, _ := os.ReadFile(n.path)
	n.says(t, 0, "cluster use stage")
	if after, _ := os.ReadFile(n.path); string(after) != string(before) {
		t.Errorf("the file became\n%s", after)
	}
	n.says(t, 0, "group list", "of-stage")
	n.Env["TIDEMARK_CLUSTER"], n.Env["TIDEMARK_COMMAND_CONFIG"] = "prod", "the-login-of-another-cluster"
	n.says(t, 0, "group list", "of-prod")
	n.says(t, 0, "group list --cluster stage", "of-stage")
	delete(n.Env, "TIDEMARK_COMMAND_CONFIG")
	n.says(t, 0, "group list -b "+n.stage.Addrs[0], "of-stage")
	n.Env["TIDEMARK_BOOTSTRAP_SERVER"] = n.stage.Addrs[0]
	n.says(t, 2, "group list", "are both set")

	delete(n.Env, "TIDEMARK_BOOTSTRAP_SERVER")
	delete(n.Env, "TIDEMARK_CLUSTER")
	n.write("clusters: [{name: prod, bootstrap_servers: %q}]", n.prod.Addrs[0])
	n.says(t, 2, "group list", "stage, is no longer in")
	n.write("{")
	n.says(t, 1, "group list -b "+n.stage.Addrs[0], "tidemark.yaml: line 1")
	n.says(t, 0, "consumer-groups --list --bootstrap-server "+n.stage.Addrs[0], "of-stage")
}

func TestPlansAndSuggestionsNameTheCluster(t *testing.T) {
	t.Parallel()
	n := newNamedClusters(t)
	n.says(t, 0, "cluster use stage")
	n.says(t, 0, "group reset billing --all-topics --to-earliest --execute", "Plan for group billing on cluster stage", "group undo billing", "--cluster stage")
	n.says(t, 0, "group undo billing -o json", `"cluster": "stage"`)
}

func TestClusterListTellsWhichAnswer(t *testing.T) {
	t.Parallel()
	n := newNamedClusters(t)
	n.says(t, 0, "cluster use prod")
	n.stage.Broker.Stop()
	n.says(t, 0, "cluster list", "prod *", n.prodID, "read-only", "warning: stage: cannot reach")
	n.says(t, 0, "cluster list --cluster stage -o json", `"reachable": false`, `"cluster_id": null`)
}

var writingCommands = []string{
	"group reset billing --all-topics --to-earliest --execute --wait",
	"group skip billing --topic orders:0 --dead-letter dead --execute",
	"group copy billing other --execute",
	"group delete billing --execute",
	"group delete-offsets billing --topic orders --execute",
	"topic create other",
	"topic delete orders",
	"produce orders",
	"journal share --execute",
	"topic alter orders --set retention.ms=1000000000",
	"replay orders:0 --from-offset 0 --until-offset 2 --to-topic dead --execute",
	"consume orders --group billing --max 1",
	"consume orders -X group.id=billing --max 1",
}

func TestNothingWritesToAForbiddenCluster(t *testing.T) {
	t.Parallel()
	n := newNamedClusters(t)
	for _, scene := range []*monitortest.Scene{n.prod, n.stage} {
		n.OK(t, "topic", "create", "dead", "-b", scene.Addrs[0], "--config", os.DevNull)
	}
	state := func() string {
		return n.OK(t, "topic", "describe", "orders", "-b", n.prod.Addrs[0]).Stdout + n.OK(t, "topic", "list", "-b", n.prod.Addrs[0]).Stdout +
			n.OK(t, "consumer-groups", "--describe", "--all-groups", "--bootstrap-server", n.prod.Addrs[0]).Stdout
	}
	before := state()
	refused := func(flags string, parts ...string) {
		for _, command := range writingCommands {
			n.says(t, 1, command+" "+flags, parts...)
		}
	}
	refused("--cluster prod", "cluster prod is read-only")
	refused("-b "+n.prod.Addrs[0], "belongs to cluster prod, which is read-only")
	n.says(t, 0, "consume orders --max 1 --cluster prod")
	ofProd := filepath.Join(t.TempDir(), "prod.properties")
	n.prod.Must(os.WriteFile(ofProd, []byte("bootstrap.servers="+n.prod.Addrs[0]), 0o600))
	n.says(t, 0, "group list --cluster stage --command-config "+ofProd, "of-stage")
	n.says(t, 0, "topic create other -b "+n.stage.Addrs[0])

	n.write("clusters: [{name: prod, bootstrap_servers: 'elsewhere:0', read_only: true, cluster_id: %q}]", n.prodID)
	refused("-b "+n.prod.Addrs[0], "the id "+n.prodID+" belongs to cluster prod")

	n.write("clusters: [{name: stage, bootstrap_servers: %q, cluster_id: other}]", n.prod.Addrs[0])
	refused("--cluster stage", "this is another cluster", n.prodID)
	n.says(t, 1, "group list", "this is another cluster")

	n.write("")
	both := "-b " + n.prod.Addrs[0] + "," + n.stage.Addrs[0]
	refused(both, "tidemark: the bootstrap servers belong to different clusters")
	n.says(t, 0, "topic list "+both, "warning: the bootstrap servers belong to different clusters", n.prodID)
	n.says(t, 1, "consumer-groups --delete --group billing --bootstrap-server "+both[3:], "different clusters")
	if after := state(); after != before {
		t.Errorf("the cluster was\n%s\nand is\n%s", before, after)
	}
}

func TestTheMonitorWatchesEveryClusterUnlessOneIsChosen(t *testing.T) {
	t.Parallel()
	n := newNamedClusters(t)
	n.write("clusters:\n- {name: prod, bootstrap_servers: %q, read_only: true}\n- {name: stage, command_config: absent.properties}", n.prod.Addrs[0])
	start := func(flags ...string) *webtest.Site {
		p := n.Start(t, append([]string{"monitor", "--http", "127.0.0.1:0", "--interval", "100ms", "--allow-writes", "--data-dir", t.TempDir()}, flags...)...)
		p.Await(t, "Dashboard on ")
		return webtest.At(t, strings.Fields(p.Stdout())[2])
	}
	all := start()
	all.Await("/", 200, "of-prod", "cannot read cluster stage", "absent.properties")
	plan, _ := all.Plan("billing", "cluster=prod&action=delete")
	all.Want(plan, 200, "This plan cannot be applied", "cluster prod is read-only")
	n.prod.Must(os.WriteFile(filepath.Join(filepath.Dir(n.path), "absent.properties"), []byte("bootstrap.servers="+n.stage.Addrs[0]), 0o600))
	all.Await("/", 200, "of-prod", "of-stage")

	start("--cluster", "prod").Await("/metrics", 200, `tidemark_group_lag_offsets{group="billing"} 6`)
}
