package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/tidemark/internal/text"
)

// otherWords are what other tools call our commands. A command that has the name already wins.
var otherWords = map[string]string{
	"lag": "status", "search": "find", "grep": "find", "cat": "consume", "tail": "consume", "read": "consume", "send": "produce",
	"console-consumer": "consume", "console-producer": "produce", "dashboard": "monitor", "serve": "monitor",
	"ls": "list", "show": "describe", "get": "describe", "rm": "delete", "remove": "delete", "add": "create", "update": "alter", "edit": "alter",
	"reset-offsets": "reset", "seek": "reset", "rewind": "reset", "rename": "copy",
}

// nearCommands returns what a word after parent may have meant: a subcommand, or else a command elsewhere.
func nearCommands(parent *cobra.Command, word string) []string {
	word = strings.TrimPrefix(strings.TrimSuffix(word, ".sh"), "kafka-")
	var names, elsewhere []string
	for _, child := range parent.Commands() {
		if child.IsAvailableCommand() {
			names = append(names, child.Name())
		}
	}
	if slices.Contains(names, word) {
		return []string{word}
	}
	if meant := otherWords[word]; meant != "" {
		if word = meant; slices.Contains(names, word) {
			return []string{word}
		}
	}
	if near, ok := text.Nearest(word, names); ok {
		return []string{near}
	}
	for _, top := range parent.Root().Commands() {
		for _, cmd := range append([]*cobra.Command{top}, top.Commands()...) {
			if _, near := text.Nearest(word, []string{cmd.Name()}); (near || cmd.Name() == word) && cmd.IsAvailableCommand() {
				elsewhere = append(elsewhere, fmt.Sprintf("%q", cmd.CommandPath()))
			}
		}
	}
	if len(elsewhere) > 0 {
		return elsewhere
	}
	return parent.SuggestionsFor(word)
}

const (
	asArgument = "the topic is an argument, as in %s orders"
	inJSON     = "-o json shows each record's key, headers, partition, offset and time"
)

// kafkaFlags says what to use for the flags of Kafka's console tools: by command, or for
// any command that has the flag which the advice starts with. A %s is the command.
var kafkaFlags = map[string]map[string]string{
	"": {
		"bootstrap-servers": "--bootstrap-server", "broker-list": "--bootstrap-server", "brokers": "--bootstrap-server",
		"zookeeper":       "--bootstrap-server, with a broker's address",
		"consumer.config": "--command-config", "producer.config": "--command-config",
		"consumer-property": "--property (-X)", "producer-property": "--property (-X)", "command-property": "--property (-X)",
		"max-messages": "--max", "offset": "--from-offset", "compression-codec": "--compression", "topic": "--to-topic for the target; the source is an argument",
		"add-config": "--set", "delete-config": "--unset",
	},
	"consume": {
		"topic": asArgument, "include": asArgument, "whitelist": asArgument, "partition": "partitions follow the topic, as in %s orders:0,1",
		"isolation-level": "use -X isolation.level=read_uncommitted; the default is read_committed",
		"timeout-ms":      "--until-eof ends at the end of the log", "formatter": inJSON, "formatter-property": inJSON, "formatter-config": inJSON,
		"key-deserializer": "--schema-registry decodes records", "value-deserializer": "--schema-registry decodes records",
	},
	"find":    {"topic": asArgument, "partition": "partitions follow the topic, as in %s orders:0,1", "from-beginning": "that is the default"},
	"replay":  {"partition": "partitions follow the topic, as in %s orders:0,1", "from-beginning": "that is the default"},
	"produce": {"topic": asArgument, "reader-property": "use --key-separator or --header", "request-required-acks": "every record waits for all in-sync replicas"},
}

// explainFlag adds a suggestion to the error for a flag that cmd does not have.
func explainFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	if advice := flagAdvice(cmd, unknown.GetSpecifiedName()); advice != "" {
		return fmt.Errorf("%w; %s", err, strings.ReplaceAll(advice, "%s", cmd.CommandPath()))
	}
	return err
}

func flagAdvice(cmd *cobra.Command, name string) string {
	if advice := kafkaFlags[cmd.Name()][name]; advice != "" {
		return advice
	}
	if advice := kafkaFlags[""][name]; advice != "" {
		ours, _, _ := strings.Cut(strings.ReplaceAll(advice[len("--"):], ",", " "), " ")
		if cmd.Flags().Lookup(ours) != nil {
			return "use " + advice
		}
	}
	if cmd.HasSubCommands() {
		return "name a command first" + actionIn(cmd, name)
	}
	if cmd.HasParent() && cmd.Parent().HasParent() && name == cmd.Parent().Name() && strings.Contains(cmd.Use, " ") {
		return "the " + name + " is an argument, as in %s NAME"
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	if near, ok := text.Nearest(name, names); ok {
		return "did you mean --" + near + "?"
	}
	return ""
}

// actionIn turns an action of kafka-topics.sh or kafka-consumer-groups.sh, such as --list, into our subcommand.
func actionIn(parent *cobra.Command, flag string) string {
	if meant := otherWords[flag]; meant != "" {
		flag = meant
	}
	for _, child := range parent.Commands() {
		if child.Name() == flag {
			return ", as in " + child.CommandPath()
		}
	}
	if parent.Name() == "group" || !parent.HasParent() {
		return `; "tidemark consumer-groups" takes the flags of kafka-consumer-groups.sh`
	}
	return ""
}
