package settings

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"sync"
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
	// Root, if set, is put in front of the paths of the files that Environ refers to. It is for tests.
	Root string
}

var (
	// foreign matches settings of Kafka that mean nothing to one node of this broker.
	foreign = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(zookeeper|controller|controlled|process|metadata|replica|replication|inter\.broker|security\.inter` +
			`|share|group\.(share|streams|coordinator)|remote|metrics?|confluent|log\.(flush|index|cleaner)|ssl|sasl|listener\.name)\.` +
			`|^(num\..*(threads|fetchers)|socket\.(send|receive)\.buffer\.bytes|background\.threads|queued\.max\.requests|broker\.rack` +
			`|.*\.replication\.factor|.*\.min\.isr|min\.insync\.replicas|(auto\.leader\.rebalance|unclean\.leader\.election)\.enable` +
			`|group\.consumer\.(min|max)\..*\.ms|log\.initial\.task\.delay\.ms|log\.segment\.delete\.delay\.ms)`)
	})
	// guarding matches settings that restrict clients. To ignore one would leave the broker more open than was meant.
	guarding = regexp.MustCompile(`(^authorizer\.class\.name|\.policy\.class\.name|sasl\.server\.callback\.handler\.class|ssl\.cipher\.suites|^(advertised\.)?protocol\.name)$`)
	// aclAuthorizer matches Kafka's own authorizers, which deny nothing but by ACLs and by default.
	aclAuthorizer = regexp.MustCompile(`^(kafka\.security\.(auth\.SimpleAcl|authorizer\.Acl)|org\.apache\.kafka\.metadata\.authorizer\.Standard)Authorizer$`)
	// security matches the settings of TLS and login that are read, for all listeners or for one.
	security = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(listener\.name\..+\.)?(sasl\.(enabled\.mechanisms|jaas\.config)|ssl\.(client\.auth|enabled\.protocols|key\.password` +
			`|keystore\.(type|location|password|key|certificate\.chain)|truststore\.(type|location|password|certificates)))$`)
	})
)

// Load merges and checks the settings.
func Load(sources Sources) (*Broker, error) {
	b := &Broker{Groups: groupDefaults, given: map[string]string{}} // some of its fields have no setting
	env, err := readEnviron(sources.Environ, sources.Root)
	if err != nil {
		return nil, err
	}
	maps.Copy(b.given, sources.File)
	maps.Copy(b.given, env.settings())
	maps.Copy(b.given, sources.Explicit)
	if err := env.refuseCommands(b.given); err != nil {
		return nil, err
	}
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
	if b.Listeners, err = parseListeners(b.given, sources.Listen); err != nil {
		return nil, err
	}
	if err := b.addAccess(env); err != nil {
		return nil, err
	}
	b.noticeIgnored("no listener or setting needs these variables", env.unused())
	return b, nil
}

// addAccess gives the listeners their stores and users.
func (b *Broker) addAccess(env *environ) (err error) {
	for i, l := range b.Listeners {
		if !l.SASL {
			continue
		}
		if b.Listeners[i].Users, err = env.usersOf(l); err != nil {
			return fmt.Errorf("listener %s: %w", l.Name, err)
		}
	}
	return env.addTLS(b.given, b.Listeners)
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
		case isOwn || security().MatchString(name):
		case name == "authorizer.class.name" && value != "":
			if err := b.checkAuthorizer(); err != nil {
				return err
			}
		case name == allowWithoutACLs && b.given["authorizer.class.name"] != "":
		case guarding.MatchString(name) && value != "":
			return fmt.Errorf("%s is not supported, and ignoring it would let in more than was meant: remove it", name)
		case strings.HasPrefix(name, "zookeeper."):
			zooKeeper = append(zooKeeper, name)
		case isExplicit && !foreign().MatchString(name):
			return unknownSetting(name)
		default:
			ignored = append(ignored, name)
		}
	}
	b.noticeIgnored("there is no ZooKeeper to use", zooKeeper)
	b.noticeIgnored("this broker has no such settings", ignored)
	return nil
}

const allowWithoutACLs = "allow.everyone.if.no.acl.found"

// checkAuthorizer accepts an authorizer only if it would allow everything, as it does while there are no ACLs.
func (b *Broker) checkAuthorizer() error {
	if !aclAuthorizer.MatchString(strings.TrimSpace(b.given["authorizer.class.name"])) || !strings.EqualFold(strings.TrimSpace(b.given[allowWithoutACLs]), "true") {
		return errors.New("authorizer.class.name is not supported, and ignoring it would let in more than was meant: " +
			"remove it, or use one of Kafka's own with " + allowWithoutACLs + "=true")
	}
	b.noticeIgnored("the broker takes no ACLs, and "+allowWithoutACLs+" is true, so no rule can deny anything", []string{"authorizer.class.name"})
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
	case strings.TrimSpace(b.given["process.roles"]) == "controller":
		return errors.New("process.roles is controller, and the broker needs none: remove this node")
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
		if last := len(topics) - 1; last >= 0 && topics[last].Overrides != nil && (item == "compact" || item == "delete") {
			topics[last].Overrides["cleanup.policy"] += "," + item // the policy is itself a list
			continue
		}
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
