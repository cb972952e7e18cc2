// Package dropin checks tidemark consumer-groups against Kafka's own tool.
package dropin

import (
	"encoding/hex"
	"errors"
	"flag"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

var oldKafka = flag.String("kafka", "", "run on this older release of the broker, such as 3.9.1; Kafka's tool stays the same")

func TestMain(m *testing.M) {
	harness.Main(m,
		harness.Setting("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
		harness.Setting("allow.everyone.if.no.acl.found", "true"))
}

// javaTool is Kafka's tool in a JVM that stays up between runs.
type javaTool struct {
	process *harness.Process
	runs    int
}

func startJavaTool(t *testing.T) *javaTool {
	return &javaTool{process: harness.Java(t, "testdata/ToolDriver.java").Start(t)}
}

func (j *javaTool) run(t *testing.T, args []string) harness.Result {
	t.Helper()
	request := "run"
	for _, arg := range args {
		request += "," + hex.EncodeToString([]byte(arg))
	}
	j.process.Send(t, request)
	j.runs++
	j.process.Await(t, "Kafka's tool", func() error {
		if strings.Count(j.process.Stdout(), "\n") < j.runs {
			return errors.New("it is still running")
		}
		return nil
	})
	fields := strings.Split(j.process.Lines()[j.runs-1], ",")
	code, codeErr := strconv.Atoi(fields[0])
	stdout, stdoutErr := hex.DecodeString(fields[1])
	stderr, stderrErr := hex.DecodeString(fields[2])
	check(t, errors.Join(codeErr, stdoutErr, stderrErr))
	return harness.Result{Stdout: string(stdout), Stderr: string(stderr), ExitCode: code}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// failed reports whether Kafka's tool said so, whatever its exit code.
func failed(r harness.Result) bool {
	return r.ExitCode != 0 || strings.Contains(r.Stdout, "Error: ") || strings.Contains(r.Stdout, "` is invalid: ")
}

var (
	warning   = regexp.MustCompile(`\nWarn: .*\n`)
	nameList  = regexp.MustCompile(`'.*'(, '.*')+`)
	fixedLine = regexp.MustCompile(`^(GROUP .*|Error: Deletion .*|These consumer groups .*|)$`)
)

// inOrder sorts what Kafka's tool prints in the order of a hash table: the
// groups of --list, --delete and --reset-offsets, and the partitions of the
// last. Headings and blank lines keep their places, and so do notices as a
// whole. Nothing else is touched.
func inOrder(args []string, stdout string) string {
	if !slices.ContainsFunc(args, regexp.MustCompile(`^--?(list|delete|reset-offsets)$`).MatchString) {
		return stdout
	}
	lines := strings.Split(stdout, "\n")
	var rows, notices []int
	for i, line := range lines {
		lines[i] = nameList.ReplaceAllStringFunc(line, func(list string) string {
			return strings.Join(slices.Sorted(strings.SplitSeq(list, ", ")), ", ")
		})
		switch {
		case fixedLine.MatchString(line):
		case strings.HasPrefix(line, "Error: "), strings.HasPrefix(line, "Warn: "):
			notices = append(notices, i)
		default:
			rows = append(rows, i)
		}
	}
	sortPlaces(lines, rows)
	sortPlaces(lines, notices)
	return strings.Join(lines, "\n")
}

func sortPlaces(lines []string, places []int) {
	var chosen []string
	for _, i := range places {
		chosen = append(chosen, lines[i])
	}
	slices.Sort(chosen)
	for n, i := range places {
		lines[i] = chosen[n]
	}
}
