package settings

import (
	"fmt"
	"strings"
	"testing"
)

func listeners(b *Broker) string {
	var all []string
	for _, l := range b.Listeners {
		all = append(all, fmt.Sprintf("%s %s as %s tls=%t sasl=%t", l.Name, l.Bind, l.Advertised, l.TLS, l.SASL))
	}
	return strings.Join(all, "; ")
}

func TestListenersOfCommonComposeFiles(t *testing.T) {
	for environ, want := range map[string]string{
		"": "PLAINTEXT 127.0.0.1:9092 as 127.0.0.1:0 tls=false sasl=false",
		"KAFKA_LISTENERS=INSIDE://:9093,OUTSIDE://0.0.0.0:9092 KAFKA_ADVERTISED_LISTENERS=INSIDE://kafka:9093,OUTSIDE://localhost:9092 " +
			"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=INSIDE:PLAINTEXT,OUTSIDE:SASL_SSL": "INSIDE :9093 as kafka:9093 tls=false sasl=false; " +
			"OUTSIDE 0.0.0.0:9092 as localhost:9092 tls=true sasl=true",
		"KAFKA_CFG_LISTENERS=CONTROLLER://:9093,PLAINTEXT://[::]:9092 KAFKA_CFG_CONTROLLER_LISTENER_NAMES=CONTROLLER": "PLAINTEXT [::]:9092 as :0 tls=false sasl=false",
		"KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://kafka:29092":                                                          "PLAINTEXT 127.0.0.1:29092 as kafka:29092 tls=false sasl=false",
		"KAFKA_HOST_NAME=0.0.0.0 KAFKA_ADVERTISED_HOST_NAME=kafka":                                                    "PLAINTEXT 0.0.0.0:9092 as kafka:0 tls=false sasl=false",
	} {
		b, err := Load(Sources{Environ: strings.Fields(environ)})
		if err != nil {
			t.Fatalf("%s: %v", environ, err)
		}
		if got := listeners(b); got != want {
			t.Errorf("%s:\n got %s\nwant %s", environ, got, want)
		}
	}
}

func TestPrecedenceAndNotices(t *testing.T) {
	b, err := Load(Sources{
		File:     map[string]string{"num.partitions": "2", "log.retention.hours": "1", "node.id": "5", "log.retention.hour": "2"},
		Environ:  []string{"KAFKA_NUM_PARTITIONS=3", "KAFKA_LOG_RETENTION_MINUTES=2", "KAFKA_ZOOKEEPER_CONNECT=secret:2181", "KAFKA_CREATE_TOPICS=a:2:3,b:1:1:compact"},
		Explicit: map[string]string{"num.partitions": "4", "offsets.topic.replication.factor": "1"},
	})
	if err != nil {
		t.Fatal(err)
	}
	topic, _ := b.Store.TopicDefaults.Resolve(nil)
	got := fmt.Sprint(b.Server.DefaultPartitions, b.Server.NodeID, topic.RetentionMillis, b.Topics, "\n", strings.Join(b.Notices, "\n"))
	want := `4 5 120000 [{a 2 3 map[]} {b 1 1 map[cleanup.policy:compact]}]
Ignoring zookeeper.connect: there is no ZooKeeper to use
Ignoring log.retention.hour, offsets.topic.replication.factor: this broker has no such settings
Topic a gets 1 replica, not 3: this broker is one node`
	if got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAListenersOwnSettingComesFirst(t *testing.T) {
	b, err := Load(Sources{Environ: []string{"KAFKA_LISTENERS=SASL_SSL://:1,SSL://:2", "KAFKA_SSL_CLIENT_AUTH=none", "KAFKA_LISTENER_NAME_SASL_SSL_SSL_CLIENT_AUTH=required"}})
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"required", "none"} {
		if got, _ := b.Listeners[i].Get("ssl.client.auth"); got != want {
			t.Errorf("listener %d has %q, want %q", i, got, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for setting, want := range map[string]string{
		"num.partition=3":                               `there is no broker setting "num.partition"`,
		"retention.ms=5":                                "the broker's default for it is log.retention.ms",
		"log.retention.hours=1,5":                       `log.retention.hours is "1,5", and must be a whole number`,
		"auto.create.topics.enable=yes":                 "one of true, false",
		"log.cleanup.policy=compacted":                  "a list of compact, delete",
		"log.dirs=/a,/b":                                "a single directory",
		"create.topics=orders":                          "name:partitions:replicas",
		"listeners=localhost:9092":                      "not NAME://host:port",
		"listeners=A://:1,a://:2":                       "names A twice",
		"listeners=INSIDE://:1":                         "must give listener INSIDE one of PLAINTEXT",
		"advertised.listeners=PLAINTEXT://0.0.0.0:9092": "no client can connect",
		"authorizer.class.name=StandardAuthorizer":      "is not supported",
		"group.min.session.timeout.ms=9999999":          "above group.max.session.timeout.ms",
	} {
		key, value, _ := strings.Cut(setting, "=")
		if _, err := Load(Sources{Explicit: map[string]string{key: value}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}

// Whatever loads must be fit to run with.
func FuzzLoad(f *testing.F) {
	f.Add("KAFKA_LISTENERS=A://:1,B://h:2\nKAFKA_LISTENER_SECURITY_PROTOCOL_MAP=A:SSL,B:PLAINTEXT\nKAFKA_ADVERTISED_LISTENERS=A://x:3", "")
	f.Add("KAFKA_CREATE_TOPICS=a:1:1:compact\nKAFKA_LOG_RETENTION_HOURS=9\nKAFKA_LOG_CLEANER_BACKOFF_MS=0\nKAFKA_NODE_ID=-1", "[::1]:0")
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, environ, listen string) {
		b, err := Load(Sources{Environ: strings.Split(environ, "\n"), Listen: listen, Root: root})
		if err != nil {
			return
		}
		if _, err := b.Store.TopicDefaults.Resolve(nil); err != nil || len(b.Listeners) == 0 || b.Server.NodeID < 0 ||
			b.Store.RetentionCheck <= 0 || b.Store.CompactionCheck <= 0 || b.Transactions.TimeoutCheck <= 0 || b.Groups.OffsetsRetention <= 0 {
			t.Fatalf("loaded %+v: %v", b, err)
		}
		for _, l := range b.Listeners {
			if l.Advertised.Host != "" && (l.Advertised.isWildcard() || !isHost(l.Advertised.Host)) {
				t.Fatalf("%s is advertised", l.Advertised)
			}
		}
	})
}
