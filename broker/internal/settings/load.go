package settings

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
)

// Sources are where settings come from, weakest first.
type Sources struct {
	// File and Environ may have been written for Apache Kafka, so what is unknown in them is ignored with a notice.
	File    map[string]string
	Environ []string // as os.Environ returns it
	// Explicit was written for this broker, so what is unknown in it is a mistake.
	Explicit map[string]string
	// Listen, if set, is the address of a single listener, which replaces those that the settings name.
	Listen string
}

var (
	// foreign matches settings of Kafka that mean nothing to one node of this broker.
	foreign = regexp.MustCompile(`^(zookeeper|controller|controlled|process|metadata|replica|replication|inter\.broker|security\.inter` +
		`|share|group\.(share|streams|coordinator)|remote|metrics?|confluent|log\.(flush|index|cleaner)|ssl|sasl|listener\.name)\.` +
		`|^(num\..*(threads|fetchers)|socket\.(send|receive)\.buffer\.bytes|background\.threads|queued\.max\.requests|broker\.rack` +
		`|.*\.replication\.factor|.*\.min\.isr|min\.insync\.replicas|(auto\.leader\.rebalance|unclean\.leader\.election)\.enable` +
		`|group\.consumer\.(min|max)\..*\.ms|log\.initial\.task\.delay\.ms|log\.segment\.delete\.delay\.ms)`)
	// guarding matches settings that restrict clients. To ignore one would leave the broker more open than was meant.
	guarding = regexp.MustCompile(`(^authorizer\.class\.name|\.policy\.class\.name|sasl\.server\.callback\.handler\.class|ssl\.cipher\.suites)$`)
	// security matches the settings of TLS and login that are read, for all listeners or for one.
	security = regexp.MustCompile(`^(listener\.name\..+\.)?(sasl\.(enabled\.mechanisms|jaas\.config)|ssl\.(client\.auth|enabled\.protocols|key\.password` +
		`|keystore\.(type|location|password|key|certificate\.chain)|truststore\.(type|location|password|certificates)))$`)
)

// Load merges and checks the settings.
func Load(sources Sources) (*Broker, error) {
	b := &Broker{Groups: groupDefaults, given: map[string]string{}} // some of its fields have no setting
	maps.Copy(b.given, sources.File)
	maps.Copy(b.given, fromEnviron(sources.Environ))
	maps.Copy(b.given, sources.Explicit)
	if err := b.sortOut(sources.Explicit); err != nil {
		return nil, err
	}
	for _, d := range brokerDefs {
		value, ok := b.given[d.name]
		if !ok {
			value = d.fallback
		}
		if err := d.set(b, d.name, value); err != nil {
			return nil, err
		}
	}
	if err := b.reconcile(); err != nil {
		return nil, err
	}
	var err error
	b.Listeners, err = parseListeners(b.given, sources.Listen)
	return b, err
}

// fromEnviron reads KAFKA_* variables as Kafka's container images do.
func fromEnviron(environ []string) map[string]string {
	punctuation := strings.NewReplacer("___", "-", "__", "_", "_", ".")
	found := map[string]string{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if name, ok := strings.CutPrefix(name, "KAFKA_"); ok && value != "" {
			found[punctuation.Replace(strings.ToLower(strings.TrimPrefix(name, "CFG_")))] = value
		}
	}
	return found
}

// sortOut picks out the topics' defaults, and deals with the settings that have no def.
func (b *Broker) sortOut(explicit map[string]string) error {
	b.Store.TopicDefaults = TopicDefaults{}
	var zooKeeper, ignored []string
	for _, name := range sortedKeys(b.given) {
		value := b.given[name]
		_, isOwn := find(brokerDefs, name)
		_, isExplicit := explicit[name]
		switch d, s, isInherited := inherited(name); {
		case isInherited:
			if err := d.apply(&Topic{}, strings.TrimSpace(s.convert(value))); err != nil {
				return fmt.Errorf("%s is %q, and must be %w", name, value, err)
			}
			b.Store.TopicDefaults[name] = value
		case isOwn || security.MatchString(name):
		case guarding.MatchString(name) && value != "":
			return fmt.Errorf("%s is not supported, and ignoring it would let in more than was meant: remove it", name)
		case strings.HasPrefix(name, "zookeeper."):
			zooKeeper = append(zooKeeper, name)
		case isExplicit && !foreign.MatchString(name):
			return unknownSetting(name)
		default:
			ignored = append(ignored, name)
		}
	}
	b.noticeIgnored("there is no ZooKeeper to use", zooKeeper)
	b.noticeIgnored("this broker has no such settings", ignored)
	return nil
}

func (b *Broker) noticeIgnored(why string, names []string) {
	if len(names) > 0 {
		b.Notices = append(b.Notices, fmt.Sprintf("Ignoring %s: %s", strings.Join(names, ", "), why))
	}
}

func unknownSetting(name string) error {
	if d, ok := find(topicDefs, name); ok && len(d.synonyms) > 0 {
		return fmt.Errorf("%s is a topic's setting: the broker's default for it is %s", name, d.synonyms[0].name)
	}
	return fmt.Errorf("there is no broker setting %q", name)
}

// reconcile checks the settings that depend on each other.
func (b *Broker) reconcile() error {
	switch g := b.Groups; {
	case g.MinSessionTimeout > g.MaxSessionTimeout:
		return errors.New("group.min.session.timeout.ms is above group.max.session.timeout.ms")
	case g.ConsumerHeartbeatInterval >= g.ConsumerSessionTimeout:
		return errors.New("group.consumer.heartbeat.interval.ms must be below group.consumer.session.timeout.ms")
	}
	b.Store.CompactionCheck = max(b.Store.CompactionCheck, 10*millis)
	for _, t := range b.Topics {
		if t.Replicas > 1 {
			b.Notices = append(b.Notices, fmt.Sprintf("Topic %s gets 1 replica, not %d: this broker is one node", t.Name, t.Replicas))
		}
	}
	_, err := b.Store.TopicDefaults.Resolve(nil)
	return err
}

// NewTopic is a topic to create at the start, if it does not exist.
type NewTopic struct {
	Name                 string
	Partitions, Replicas int32
	Overrides            map[string]string
}

func parseNewTopics(text string) ([]NewTopic, error) {
	malformed := errors.New("a list of name:partitions:replicas, each with an optional :cleanup.policy")
	var topics []NewTopic
	for _, item := range SplitList(strings.ReplaceAll(text, "\n", ",")) {
		fields := strings.Split(item, ":")
		if len(fields) < 2 || len(fields) > 4 {
			return nil, malformed
		}
		counts := [2]int32{1, 1}
		for i, field := range fields[1:min(len(fields), 3)] {
			n, err := strconv.ParseInt(field, 10, 32)
			if counts[i] = int32(n); err != nil || n < 1 {
				return nil, malformed
			}
		}
		topic := NewTopic{Name: fields[0], Partitions: counts[0], Replicas: counts[1]}
		if len(fields) == 4 {
			topic.Overrides = map[string]string{"cleanup.policy": fields[3]}
		}
		topics = append(topics, topic)
	}
	return topics, nil
}

func parseOneDir(text string) (string, error) {
	if strings.Contains(text, ",") {
		return "", errors.New("a single directory")
	}
	return text, nil
}
