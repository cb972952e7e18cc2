package dropin

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// option is one flag. Its value is a placeholder for the help: empty if it
// takes none, and in brackets if it may be left out.
type option struct{ name, value, help string }

var known = []option{
	{"list", "", "list the consumer groups"},
	{"describe", "", "show the groups' offsets, members or state"},
	{"reset-offsets", "", "move the offsets of groups that have no members"},
	{"delete", "", "delete groups that have no members"},
	{"delete-offsets", "", "delete one group's offsets on the given topics"},
	{"validate-regex", "REGEX", "check a subscription pattern, offline"},

	{"bootstrap-server", "HOST:PORT", "the brokers, comma-separated; also -b"},
	{"command-config", "FILE", "client properties"},
	{"property", "KEY=VALUE", "a client property, over the file's; also -X"},
	{"timeout", "MS", "how long to wait for the cluster (30000)"},
	{"group", "GROUP", "a group; repeatable"},
	{"all-groups", "", "every consumer group"},
	{"topic", "TOPIC[:0,1]", "a topic or some of its partitions; repeatable"},
	{"all-topics", "", "reset each partition that has a commit"},

	{"offsets", "", "describe offsets and lag, which is the default"},
	{"members", "", "describe the members"},
	{"state", "[STATES]", "describe the state; or list states, all or these"},
	{"type", "[TYPES]", "list types, all or these: classic, consumer"},
	{"verbose", "", "describe epochs and assignments too"},

	{"to-earliest", "", "reset to the log start"},
	{"to-latest", "", "reset to the log end"},
	{"to-current", "", "reset to the commit, or the end if there is none"},
	{"to-offset", "N", "reset to an offset"},
	{"shift-by", "N", "reset forwards, or backwards if N is negative"},
	{"to-datetime", "TIME", "reset to yyyy-MM-ddTHH:mm:ss.SSS, UTC by default"},
	{"by-duration", "DURATION", "reset to PnDTnHnMnS ago"},
	{"from-file", "FILE", "reset to the offsets in a CSV file"},
	{"dry-run", "", "only show the new offsets, which is the default"},
	{"execute", "", "commit the new offsets"},
	{"export", "", "show the new offsets as CSV"},

	{"help", "", "show this help"},
	{"version", "", "show the release of Kafka whose tool is matched"},
}

// shorthands are those of Tidemark's other commands. Kafka's tool has none.
var shorthands = map[string]string{"-b": "--bootstrap-server", "-X": "--property"}

var (
	actions    = []string{"list", "describe", "delete", "reset-offsets", "delete-offsets", "validate-regex"}
	resetModes = []string{"to-earliest", "to-latest", "to-current", "to-offset", "shift-by", "to-datetime", "by-duration", "from-file"}
)

func help() string {
	var b strings.Builder
	b.WriteString(`A drop-in for kafka-consumer-groups.sh of Apache Kafka ` + KafkaVersion + `: the same options and
the same output. A failure exits 1, and "tidemark group undo" reverses any change.

Usage:
  tidemark consumer-groups --bootstrap-server HOST:PORT ACTION [options]

Examples:
  tidemark consumer-groups --bootstrap-server kafka:9092 --describe --group billing
  tidemark consumer-groups --bootstrap-server kafka:9092 --reset-offsets \
    --group billing --topic orders --to-earliest --execute
  ln -s "$(command -v tidemark)" ~/bin/kafka-consumer-groups.sh

Actions:
`)
	for _, o := range known {
		if o.name == "bootstrap-server" {
			b.WriteString("\nOptions:\n")
		}
		fmt.Fprintf(&b, "  --%-27s %s\n", o.name+" "+o.value, o.help)
	}
	return b.String()
}

// options holds the values of each flag that was given.
type options map[string][]string

// parse follows JOpt Simple, as Kafka configures it: one dash serves as two,
// a value follows = or is the next word whatever that looks like, and other
// words are ignored.
func parse(args []string) (options, error) {
	o := options{}
	for len(args) > 0 && args[0] != "--" {
		word := args[0]
		args = args[1:]
		if !looksLikeOption(word) {
			continue
		}
		flag, value, hasValue := strings.Cut(word, "=")
		name := strings.TrimPrefix(cmp.Or(shorthands[flag], flag)[1:], "-")
		i := slices.IndexFunc(known, func(k option) bool { return k.name == name })
		if i < 0 {
			return nil, usagef("%s is not a recognized option", name)
		}
		takes, optional := known[i].value != "", strings.HasPrefix(known[i].value, "[")
		switch {
		case takes && hasValue:
			o[name] = append(o[name], value)
		case takes && len(args) > 0 && (!optional || !looksLikeOption(args[0])):
			o[name], args = append(o[name], args[0]), args[1:]
		case takes && !optional:
			return nil, usagef("Option --%s requires an argument", name)
		case !o.has(name):
			o[name] = nil
		}
	}
	return o, nil
}

func looksLikeOption(word string) bool { return len(word) > 1 && word[0] == '-' }

func (o options) has(name string) bool {
	_, ok := o[name]
	return ok
}

func (o options) count(names ...string) (n int) {
	for _, name := range names {
		if o.has(name) {
			n++
		}
	}
	return n
}

// first returns a flag's first value, or "".
func (o options) first(name string) string {
	if len(o[name]) == 0 {
		return ""
	}
	return o[name][0]
}

// number returns the first value of a flag that connection has checked.
func (o options) number(name string) int64 {
	n, _ := strconv.ParseInt(o.first(name), 10, 64)
	return n
}

// check refuses the combinations that Kafka's tool refuses before it connects.
func (o options) check() error {
	describe, list, reset := o.has("describe"), o.has("list"), o.has("reset-offsets")
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{!o.has("bootstrap-server") && !o.has("validate-regex"), `Missing required argument "[bootstrap-server]"`},
		{o.count(actions...) != 1, "Command must include exactly one action: " + dashed(actions)},
		{o.count("members", "offsets", "verbose") > 0 && !describe, "Options --members, --offsets and --verbose go only with --describe"},
		{o.has("state") && !describe && !list, "Option --state goes only with --describe or --list"},
		{o.has("type") && !list, "Option --type goes only with --list"},
		{o.count("members", "offsets", "state") > 1, "Option --describe takes at most one of --members, --offsets, --state"},
		{describe && len(o["state"]) > 0, "Option --describe does not take a value for --state"},
		{o.count("describe", "delete", "reset-offsets") > 0 && o.count("group", "all-groups") == 0, "Name the groups with --group or --all-groups"},
		{o.count("group", "all-groups") > 1, "Option --group can't be used with --all-groups"},
		{o.has("group") && list, "Option --group can't be used with --list"},
		{o.has("topic") && (list || describe), "Option --topic can't be used with --list or --describe"},
		{o.has("topic") && o.has("delete"), "Option --topic can't be used with --delete; --delete-offsets removes one topic's offsets"},
		{o.has("delete-offsets") && o.count("group", "topic") < 2, "Option --delete-offsets takes both --group and --topic"},
		{reset && o.count("execute", "dry-run") > 1, "Option --reset-offsets only accepts one of --execute and --dry-run"},
		{reset && o.count(resetModes...) > 1, "Option --reset-offsets takes only one of " + dashed(resetModes)},
		{len(o["validate-regex"]) > 1, "Option --validate-regex takes one pattern"},
	} {
		if rule.broken {
			return usagef("%s", rule.message)
		}
	}
	return nil
}

func dashed(names []string) string { return "--" + strings.Join(names, ", --") }

// connection also checks the values that Kafka's tool checks only as it
// connects, and so reports on standard output.
func (o options) connection() (Connection, error) {
	err := cmp.Or(
		o.single("command-config"), o.single("bootstrap-server"), o.numeric("to-offset"), o.single("by-duration"),
		o.numeric("shift-by"), o.single("shift-by"), o.numeric("timeout"), o.single("timeout"),
		o.single("type"), o.single("state"),
	)
	if o.has("delete-offsets") {
		err = cmp.Or(err, o.single("group"))
	}
	c := Connection{
		Bootstrap: o.first("bootstrap-server"), ConfigFile: o.first("command-config"), Properties: o["property"],
		Timeout: 30 * time.Second,
		Writes:  o.count("delete", "delete-offsets") > 0 || o.count("reset-offsets", "execute") == 2,
	}
	if o.has("timeout") {
		c.Timeout = time.Duration(min(max(o.number("timeout"), 0), math.MaxInt32)) * time.Millisecond
	}
	// Most likely an unset variable, which must not lead to some default cluster.
	if err == nil && strings.Trim(c.Bootstrap, ", \t") == "" {
		err = &javaError{"Failed to create new KafkaAdminClient", errors.New("--bootstrap-server is empty")}
	}
	return c, err
}

func (o options) single(name string) error {
	if len(o[name]) > 1 {
		return javaErrorf("Found multiple arguments for option %s, but you asked for only one", name)
	}
	return nil
}

func (o options) numeric(name string) error {
	for _, value := range o[name] {
		if _, err := strconv.ParseInt(value, 10, 64); err != nil {
			return javaErrorf("Cannot parse argument '%s' of option %s", value, name)
		}
	}
	return nil
}

// splitList splits as Java does, which drops empty items at the end.
func splitList(s, separator string) []string {
	if s = strings.TrimRight(s, separator); s == "" {
		return nil
	}
	return strings.Split(s, separator)
}
