package settings

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/tidemark/internal/kafkaconf/properties"
)

// imageVariable matches the variables that are not Kafka's settings, and that the start scripts of
// the apache/kafka, cp-kafka, bitnami and wurstmeister images act on.
var imageVariable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(KAFKA_SSL_(KEYSTORE|TRUSTSTORE)_FILENAME|KAFKA_SSL_(KEYSTORE|KEY|TRUSTSTORE)_CREDENTIALS` +
		`|KAFKA_(OPTS|CERTIFICATE_PASSWORD|MOUNTED_CONF_DIR|CREATE_TOPICS_SEPARATOR|TLS_\w+|CLIENT_(USER|PASSWORD)S?|INTER_BROKER_(USER|PASSWORD))` +
		`|(KAFKA_\w+|HOSTNAME|PORT|BROKER_ID|RACK)_COMMAND|CUSTOM_INIT_SCRIPT)$`)
})

// fromFile are the variables whose value, in the bitnami image, may be in the file that NAME_FILE gives.
var fromFile = []string{
	"KAFKA_CLIENT_USERS", "KAFKA_CLIENT_PASSWORDS", "KAFKA_INTER_BROKER_USER", "KAFKA_INTER_BROKER_PASSWORD", "KAFKA_OPTS",
	"KAFKA_CERTIFICATE_PASSWORD", "KAFKA_TLS_TYPE", "KAFKA_TLS_CLIENT_AUTH", "KAFKA_TLS_TRUSTSTORE_FILE", "KAFKA_MOUNTED_CONF_DIR",
	"KAFKA_CFG_SASL_ENABLED_MECHANISMS",
}

// environ is the variables that are set and not empty.
type environ struct {
	values map[string]string
	used   map[string]bool
	root   string
}

func readEnviron(variables []string, root string) (*environ, error) {
	e := &environ{values: map[string]string{}, used: map[string]bool{}, root: root}
	for _, variable := range variables {
		if name, value, _ := strings.Cut(variable, "="); value != "" {
			e.values[name] = value
		}
	}
	for _, name := range fromFile {
		if file := e.values[name+"_FILE"]; file != "" {
			value, err := e.readValue(name+"_FILE", file)
			if err != nil {
				return nil, err
			}
			e.values[name] = value
			delete(e.values, name+"_FILE")
		}
	}
	// Kubernetes and Docker's links set this to a URL for a service called kafka.
	if strings.Contains(e.values["KAFKA_PORT"], "://") {
		delete(e.values, "KAFKA_PORT")
	}
	return e, nil
}

// use returns a variable, and notes that it had an effect.
func (e *environ) use(name string) string {
	e.used[name] = true
	return e.values[name]
}

// unused lists the images' variables that had no effect.
func (e *environ) unused() []string {
	return slices.DeleteFunc(sortedKeys(e.values), func(name string) bool { return e.used[name] || !imageVariable().MatchString(name) })
}

// path returns where a file of the container is.
func (e *environ) path(name string) string {
	if e.root == "" {
		return name
	}
	return filepath.Join(e.root, name)
}

// readValue returns a file that holds one value, without the line end that an editor adds.
func (e *environ) readValue(variable, file string) (string, error) {
	text, err := properties.ReadText(e.path(file))
	if err != nil {
		return "", fmt.Errorf("%s: %w", variable, err)
	}
	return strings.TrimRight(text, "\r\n"), nil
}

// settings returns Kafka's settings among the variables. bitnami's KAFKA_CFG_NAME overrules KAFKA_NAME.
func (e *environ) settings() map[string]string {
	punctuation := strings.NewReplacer("___", "-", "__", "_", "_", ".")
	found := map[string]string{}
	for _, variable := range sortedKeys(e.values) {
		name, isSetting := strings.CutPrefix(variable, "KAFKA_")
		if !isSetting || imageVariable().MatchString(variable) {
			continue
		}
		name = strings.TrimPrefix(name, "CFG_")
		found[punctuation.Replace(strings.ToLower(name))] = cmp.Or(e.values["KAFKA_CFG_"+name], e.values[variable])
	}
	if topics, ok := found["create.topics"]; ok {
		found["create.topics"] = strings.Join(splitAtAny(topics, e.topicSeparators()), ",")
	}
	return found
}

// topicSeparators reads wurstmeister's variable, which may be in bash's quoting: $'\n'.
func (e *environ) topicSeparators() string {
	separators := e.use("KAFKA_CREATE_TOPICS_SEPARATOR")
	if quoted, ok := strings.CutPrefix(strings.TrimLeft(separators, "$"), "'"); ok {
		return strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\r`, "\r").Replace(strings.TrimSuffix(quoted, "'"))
	}
	return separators
}

func splitAtAny(text, separators string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

var commandPlaceholder = regexp.MustCompile(`_\{(\w+_COMMAND)\}`)

// refuseCommands fails if an image would have taken one of the settings from a shell command.
func (e *environ) refuseCommands(given map[string]string) error {
	for _, name := range sortedKeys(given) {
		if match := commandPlaceholder.FindStringSubmatch(given[name]); match != nil {
			return fmt.Errorf("%s needs the output of %s, and the broker runs no commands: write the value itself", name, match[1])
		}
	}
	hasHost, hasID := given["advertised.listeners"]+given["advertised.host.name"] != "", given["node.id"]+given["broker.id"] != ""
	for _, command := range []struct {
		variable, instead string
		overruled         bool
	}{
		{"HOSTNAME_COMMAND", "set KAFKA_ADVERTISED_LISTENERS", hasHost},
		{"BROKER_ID_COMMAND", "set KAFKA_BROKER_ID", hasID},
		{"KAFKA_BROKER_ID_COMMAND", "set KAFKA_BROKER_ID", hasID},
		{"KAFKA_NODE_ID_COMMAND", "set KAFKA_NODE_ID", hasID},
		{"CUSTOM_INIT_SCRIPT", "do its work before the start", false},
	} {
		if e.values[command.variable] != "" && !command.overruled {
			return fmt.Errorf("%s is not supported, because the broker runs no commands: remove it, and %s", command.variable, command.instead)
		}
	}
	return nil
}
